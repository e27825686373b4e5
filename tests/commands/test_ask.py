import io
import json
import subprocess
import sys
from pathlib import Path

import pytest

from qafeatures.commands import main
from qafeatures.corpus import limits
from qafeatures.corpus.requests import read_requests

ROOT = Path(__file__).parents[2]
FIXTURE = ROOT / "fixtures" / "export-v1"
MODEL = ["--model", str(FIXTURE / "reader")]
PASSAGE = "The choir sang in Tarn in 1976 and in Holm in 1980. Its leader was Rafe Odum."
WHO = "Who led the choir?"


@pytest.fixture
def ask(capsys, monkeypatch):
    def run(*arguments, stdin=b"", status=0):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin)))
        assert main(["ask", *map(str, arguments), *MODEL]) == status
        out, err = capsys.readouterr()
        assert not (out if status else err) or "could not be read" in err or "Skipped" in err
        return err if status else out

    return run


def test_the_answer_and_nothing_else_from_each_source(ask, tmp_path):
    saved = b"\xef\xbb\xbf" + PASSAGE.replace("Rafe ", "Rafe\r\n").encode()
    (tmp_path / "notes.txt").write_bytes(saved)
    assert ask(WHO, "--passage", PASSAGE) == "Rafe Odum\n"
    assert ask(WHO, "--file", tmp_path / "notes.txt") == "Rafe Odum\n"
    assert ask(WHO, stdin=saved) == "Rafe Odum\n"
    line = json.loads(ask(WHO, "--json", stdin=saved))
    assert (
        saved.decode("utf-8-sig")[line["start"] : line["end"]] == line["answer"] == "Rafe\r\nOdum"
    )


def test_runners_up_and_abstaining(ask):
    rows = ask(WHO, "--passage", PASSAGE, "--top-k", 2).splitlines()
    assert len(rows) == 2 and rows[0].endswith("  Rafe Odum") and float(rows[0][:5]) > 0.5
    assert ask(WHO, "--passage", PASSAGE, "--threshold", 0) == "(no answer)\n"


def test_several_files_and_a_folder_give_the_answers_place(ask, tmp_path, capsys):
    (tmp_path / "more").mkdir()
    (tmp_path / "a.txt").write_text(f"Notes\n\n{PASSAGE}")
    (tmp_path / "more" / "b.txt").write_text("It rained on the quay.")
    (tmp_path / "more" / "c.png").write_bytes(b"\0")
    files = ["--file", tmp_path / "a.txt", "--file", tmp_path / "more"]
    place = f"{tmp_path / 'a.txt'}, line 3: Its leader was Rafe Odum."
    assert main(["ask", WHO, *map(str, files), *MODEL]) == 0
    out, err = capsys.readouterr()
    assert (
        out == f"Rafe Odum\n  {place}\n" and err.startswith("warning: Skipped") and "c.png" in err
    )
    line = json.loads(ask(WHO, *files, "--json", "--top-k", 2))
    assert (line["source"], len(line["top_answers"])) == (str(tmp_path / "a.txt"), 2)
    assert "passage 1, line 1" in ask(WHO, "--passage", PASSAGE, "--passage", "It rained.")


def test_a_person_is_shown_whole_words_a_paragraph_and_what_was_not_read(ask, tmp_path, capsys):
    assert ask(WHO, "--passage", PASSAGE.replace("Odum", "Od-\num")) == "Rafe Odum\n"
    (tmp_path / "a.html").write_text(f"<h1>Notes</h1><p>{PASSAGE}<iframe>")
    assert main(["ask", WHO, "--file", str(tmp_path), *MODEL]) == 0
    out, err = capsys.readouterr()
    assert "a.html, paragraph 2: Its leader" in out and "a.html: its frames" in err


def test_a_terminal_is_sent_no_commands(ask):
    assert ask(WHO, "--passage", "\x1bc", "--threshold", 1) == "\ufffdc\n"


def test_each_line_gives_one_line(ask, tmp_path):
    good = (FIXTURE / "questions.jsonl").read_text(encoding="utf-8").splitlines()
    content = "\r\n".join(["\ufeff" + good[0], "", '{"id": 7, "question":', *good[1:]]).encode()
    (tmp_path / "lines.jsonl").write_bytes(content)
    out = ask("--lines", tmp_path / "lines.jsonl")
    assert ask("--lines", "-", stdin=content) == out
    first, bad, *rest = map(json.loads, out.splitlines())
    assert bad.keys() == {"id", "error"} and bad["id"] == 7
    expected = map(json.loads, (FIXTURE / "answers.jsonl").read_text().splitlines())
    assert [first, *rest] == [pytest.approx(x | {"confidence": None}, abs=1e-4) for x in expected]


def test_a_stray_byte_spoils_only_its_line(ask):
    line = json.dumps({"id": "a", "question": WHO, "passage": f"Zoë {PASSAGE}"}, ensure_ascii=False)
    out = ask("--lines", "-", stdin=b"\n".join([line.encode(), line.encode("cp1252")] * 2))
    lines = [json.loads(each) for each in out.splitlines()]
    assert ["answer" in each for each in lines] == [True, False] * 2
    assert lines[3]["id"] == "a" and lines[3]["error"].startswith("line 4 is not UTF-8")


def test_a_line_over_the_limit_is_refused_without_being_held(monkeypatch):
    monkeypatch.setattr(limits, "MAX_LINE_CHARACTERS", 200)
    line = json.dumps({"id": 1, "question": WHO, "passage": PASSAGE}).encode()
    stream = io.BytesIO(line[:-2] + b"a" * 3_000_000 + b"\n" + line)
    requests = read_requests(stream, "lines")
    assert "over the limit of 200" in next(requests).error and stream.tell() < 100_000
    assert [each.error for each in requests] == [None]


def test_a_data_files_answers_can_be_scored(ask, tmp_path, capsys):
    gold = ROOT / "fixtures" / "questions.json"
    (tmp_path / "answers.jsonl").write_text(ask("--data", gold))
    assert main(["score", str(gold), str(tmp_path / "answers.jsonl")]) == 0
    assert json.loads(capsys.readouterr().out)["f1"] > 90


@pytest.mark.parametrize(
    ("arguments", "stdin", "message"),
    [
        ([WHO], b"", "is empty"),
        ([WHO], PASSAGE.encode("utf-16"), "UTF-8"),
        ([WHO], "Zoë sang.".encode("cp1252"), "UTF-8"),
        ([WHO], b"%PDF-1.7 and so on", "plain text"),
        pytest.param([WHO], b"a" * 8_000_004, "over the limit", id="huge"),
        ([" ", "--passage", PASSAGE], b"", "question is blank"),
        ([WHO, "--file", "absent.txt"], b"", "absent.txt is missing"),
        ([WHO, "--file", ""], b"", "--file is empty"),
        ([WHO, "--passage", PASSAGE, "--top-k", 0], b"", "at least 1"),
        (["--lines", "-"], b"\n", "holds no questions"),
        (["--lines", "-"], b"question,context\nWho?,Ivo.", "2 of 2 questions could not be read"),
        (["--lines", "-", "--passage", PASSAGE], b"", "Leave out --passage"),
        (["--lines", "-"], '{"question": "Who?"}'.encode("utf-16"), "not UTF-8"),
    ],
)
def test_a_fault_is_one_line(ask, arguments, stdin, message):
    error = ask(*arguments, stdin=stdin, status=1)
    assert message in error and error.count("\n") == 1


def test_a_pipe_gets_each_answer_before_the_next_question_with_no_training_stack():
    script = (
        "import sys; sys.modules.update(torch=None, allennlp=None, transformers=None, onnx=None);"
        "from qafeatures.commands import main; sys.exit(main())"
    )
    command = [sys.executable, "-c", script, "ask", "--lines", "-", *MODEL]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(command, cwd=ROOT, text=True, **pipes) as process:
        for number in range(2):
            request = {"id": number, "question": WHO, "passage": PASSAGE}
            print(json.dumps(request), file=process.stdin, flush=True)
            assert json.loads(process.stdout.readline())["answer"] == "Rafe Odum"
        process.stdout.close()  # as `head` does
        print(json.dumps(request), file=process.stdin, flush=True)
        assert process.stderr.read() == ""
    assert process.returncode == 141
