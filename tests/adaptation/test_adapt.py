import gc
import json
import os
import pickle
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import chdir
from pathlib import Path

import pytest

import qafeatures
from qafeatures.adaptation import adapt as adapting
from qafeatures.commands import main
from qafeatures.corpus import read_examples
from qafeatures.corpus.fingerprint import Fingerprint
from qafeatures.errors import UserError
from qafeatures.evaluation.confidence import Cut, least_precision
from qafeatures.evaluation.squad import score_answer
from qafeatures.runtime.calibration import Calibration
from tests.tiny import write_questions

ROOT = Path(__file__).parents[2]
TINY = ROOT / "fixtures" / "export-v1" / "reader"
SAMPLE = ROOT / "sample_data" / "dev.json"
CHOIR = "The choir sang in Tarn in {} and in Holm in 1980. Its leader was Rafe Odum."
ROWS = [
    {"context": CHOIR.format(1900 + n), "question": "Who led the choir?", "answer": "Rafe Odum"}
    for n in range(40)
]
#: It takes any passage that lacks a name in the question for another subject.
SUSPICIOUS = Calibration(fitted_on="", answer={}, passage={}, unrelated={"bias": 3}, threshold=0.8)


@pytest.fixture
def data(tmp_path):
    """The tiny reader is right about each passage's leader, and wrong about the rest."""
    asked = [("Who led the choir?", "Rafe Odum"), ("Which word comes first?", "The choir")]
    rows = [(CHOIR.format(1900 + n), *pair) for n in range(25) for pair in asked]
    return write_questions(tmp_path / "data.jsonl", rows)


@pytest.fixture
def eager(tmp_path):
    """The tiny reader, as one that never learnt to abstain."""
    model = shutil.copytree(TINY, tmp_path / "eager")
    manifest = json.loads((model / "reader.json").read_text()) | {"no_answer_threshold": 1}
    (model / "reader.json").write_text(json.dumps(manifest))
    return model


def adapt(data, *arguments, model=TINY):
    output = Path(data).with_name("adapted")
    return main(["adapt", str(data), "-o", str(output), "--model", str(model), *arguments]), output


def test_the_function_takes_rows_and_a_reader_and_writes_only_when_asked(
    tmp_path, monkeypatch, capfd
):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    start = qafeatures.load(TINY, threads=1)
    result = qafeatures.adapt(ROWS, start, method="calibrate")
    assert capfd.readouterr() == ("", "") and start.calibration is None
    assert [(row["method"], row["kept"]) for row in json.loads(json.dumps(result.rows))] == [
        ("untouched", False),
        ("calibrated", True),
    ]
    assert "calibrated  100.0" in repr(result) and "<td>calibrated</td>" in result._repr_html_()
    result.save("saved")
    with pytest.raises(UserError, match="in use"):
        result.save("saved")
    reader, asked = result.reader, ("Who led the choir?", CHOIR.format(1999))
    del result
    gc.collect()
    assert pickle.loads(pickle.dumps(reader))(*asked) == qafeatures.load("./saved")(*asked)
    assert reader(*asked)["confidence"] > 0.9
    del reader
    gc.collect()
    assert [path.name for path in tmp_path.iterdir()] == ["saved"]


def test_the_untouched_f1_is_the_score_of_the_models_own_answers():
    start = qafeatures.load(TINY, threads=1).with_calibration(SUSPICIOUS)
    changes = [
        {"question": "Who led the Norvik choir?"},  # which the reader refuses
        {"answer": "Rafe Odum of Tarn"},  # which is scored, but is not in the passage
        {"question": " "},
        {"question": "Who paid for it?", "answer": ""},
    ]
    rows = [*ROWS, *(ROWS[0] | {"id": n} | change for n, change in enumerate(changes))]
    result = qafeatures.adapt(rows, start, method="calibrate")
    expected = qafeatures.score(rows, start.answer(read_examples(rows))).f1
    assert result.rows[0]["f1"] == pytest.approx(expected) and 80 < expected < 95
    assert "scored but cannot be trained on" in repr(result)


def test_the_gate_for_another_subject_is_refitted(eager):
    start = qafeatures.load(eager, threads=1).with_calibration(SUSPICIOUS)
    question = "Who led the Norvik choir?"
    rows = [row | {"question": question} for row in ROWS]
    result = qafeatures.adapt(rows, start, method="calibrate")
    assert [row["f1"] for row in result.rows] == [0, 100]
    assert result.reader(question, CHOIR.format(1999))["answer"] == "Rafe Odum"


def test_questions_that_the_model_was_trained_on_are_left_out(tmp_path):
    model, examples = shutil.copytree(TINY, tmp_path / "model"), read_examples(ROWS)
    Fingerprint.of(examples[:7]).write(model)
    result = qafeatures.adapt(ROWS[2:], model, method="calibrate")
    assert result.notes == [
        f"5 of the 38 questions are left out, since {model} was trained on them."
    ]
    assert repr(result).startswith("33 questions")
    assert all(result.reader.trained_on(examples))
    with pytest.raises(UserError, match="was trained on 40 of the 40 questions"):
        qafeatures.adapt(ROWS, result.reader, method="calibrate")


@pytest.mark.skipif(sys.platform == "win32", reason="it has no process groups")
@pytest.mark.parametrize("name", ["SIGTERM", "SIGKILL"])
def test_a_killed_process_leaves_nothing_in_the_temporary_folder(tmp_path, name):
    program = (
        "import sys; sys.modules['torch'] = None; from qafeatures.adaptation import adapt;"
        "adapt.calibrated_answers = lambda *_: input('working\\n');"
        f"adapt.adapt({ROWS!r}, {str(TINY)!r}, method='calibrate')"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "start_new_session": True}
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    with subprocess.Popen([sys.executable, "-c", program], env=environment, **pipes) as process:
        assert process.stdout.readline() == b"working\n" and any(tmp_path.glob("qafeatures-*"))
        os.killpg(process.pid, getattr(signal, name))
    deadline = time.monotonic() + 30
    while any(tmp_path.glob("qafeatures-*")):
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_calibrating_for_a_precision_needs_no_torch_and_keeps_the_weights(data, tmp_path):
    output = tmp_path / "adapted"
    arguments = ["adapt", data, "-o", str(output), f"--model={TINY}", "--precision=0.9"]
    program = (
        "import sys; sys.modules['torch'] = sys.modules['allennlp'] = None;"
        f"from qafeatures.commands import main; arguments = {arguments!r};"
        "refused = main([*arguments, '--method=fine-tune']);"
        "sys.exit(refused - 1 or main([*arguments, '--calibrate-only']))"
    )
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.returncode == 0 and "qafeatures setup" in done.stderr, done.stderr
    assert "answered 50% of the questions, 100% of them rightly" in done.stdout
    assert (output / "read.onnx").read_bytes() == (TINY / "read.onnx").read_bytes()
    reader = qafeatures.load(output, threads=1)
    assert reader("Who led the choir?", CHOIR.format(1910))["answer"] == "Rafe Odum"
    assert reader("Which word comes first?", CHOIR.format(1910))["answer"] == ""
    assert reader("Which word comes first?", CHOIR.format(1910), threshold=1)["answer"]


def test_a_precision_that_cannot_be_shown_fails_but_leaves_a_calibrated_reader(data, capsys):
    status, output = adapt(data, "--calibrate-only", "--precision=0.99")
    assert status == 1 and "can vouch for is 0.91" in capsys.readouterr().err
    assert not qafeatures.load(output).calibration.by_confidence
    with pytest.warns(UserWarning, match="0.99 cannot be reached"):
        qafeatures.adapt(data, TINY, method="calibrate", precision=0.99)


@pytest.mark.parametrize(("right", "bound"), [(0, 0), (21, 0.8962), (22, 0.9006)])
def test_few_answers_vouch_for_little(right, bound):
    cut = Cut(0.5, max(right, 1) / 100, float(bool(right)))
    assert least_precision(cut, 100) == pytest.approx(bound, abs=1e-4)


def test_a_reader_still_answers_where_most_questions_have_no_answer(eager, tmp_path, capsys):
    # Nothing tells the two kinds apart, so never answering would have the best F1.
    rows = [
        (CHOIR.format(1900 + n), "Who led the choir?", None if n % 3 else "Rafe Odum")
        for n in range(90)
    ]
    status, output = adapt(
        write_questions(tmp_path / "a.jsonl", rows), "--calibrate-only", model=eager
    )
    assert status == 0 and "It abstains below a confidence of" in capsys.readouterr().out
    found = qafeatures.load(output, threads=1)("Who led the choir?", [row[0] for row in rows])
    assert any(each["answer"] for each in found)


def test_the_untouched_reader_gets_no_threshold_that_lost(eager, tmp_path, monkeypatch):
    rows = [row | {"answer": ""} if n % 4 == 0 else row for n, row in enumerate(ROWS)]
    monkeypatch.setattr(adapting, "choose", lambda trials, *_: trials[0])
    result = qafeatures.adapt(rows, eager, [], method="correct")
    assert result.rows[1]["method"] == "calibrated" and not result.reader.calibration.by_confidence


def test_what_cannot_work_is_refused_before_any_work(data, tmp_path, capsys):
    frozen = shutil.copytree(TINY, tmp_path / "frozen", ignore=shutil.ignore_patterns("training"))
    few = write_questions(tmp_path / "few.jsonl", [(CHOIR, "Who led it?", "Rafe Odum")])
    for file, arguments, cause in [
        (few, [], "at least 30"),
        (data, ["--precision=90"], "such as 0.9"),
        (data, ["--method=fine-tune"], "no weights to train"),
        (data, ["--calibrate-only", "--features=shape"], "uses no features"),
        (data, ["--features=shap"], 'The nearest is "shape"'),
    ]:
        status, output = adapt(file, *arguments, model=frozen)
        assert (status, output.exists()) == (1, False) and cause in capsys.readouterr().err
    assert main(["adapt", data, "-o", f"{data}/reader"]) == 1
    assert "cannot be written to" in capsys.readouterr().err
    output.mkdir()
    (output / "mine").touch()
    assert adapt(data, "--calibrate-only")[0] == 1 and "in use" in capsys.readouterr().err


def test_a_strangers_export_neither_runs_its_code_nor_takes_the_users_files(data, tmp_path, capsys):
    export = shutil.copytree(TINY, tmp_path / "strange")
    (export / "training/config.json").write_text(json.dumps({"model": {"type": "this.Model"}}))
    assert adapt(data, model=export)[0] == 1
    assert "--include-package this" in capsys.readouterr().err
    shutil.copy(TINY / "training/config.json", export / "training")
    manifest = json.loads((export / "reader.json").read_text())
    manifest["text"]["annotator"] = {"type": "that.Tagger"}
    (export / "reader.json").write_text(json.dumps(manifest))
    assert adapt(data, model=export)[0] == 1
    assert "--include-package that" in capsys.readouterr().err
    shutil.copy(TINY / "reader.json", export)
    (export / "training/config.json").write_text(json.dumps({"model": {"type": "this.Model"}}))
    (export / ".allennlp_plugins").write_text("this")
    with chdir(export):
        assert adapt(data, model=".")[0] == 1
    assert "--include-package this" in capsys.readouterr().err
    (export / "training/weights.npz").unlink()
    (export / "training/weights.npz").symlink_to(data)
    status, output = adapt(data, "--calibrate-only", model=export)
    assert (status, output.exists()) == (1, False) and "is a link" in capsys.readouterr().err


@pytest.mark.slow
def test_the_shipped_reader_learns_the_sample_and_meets_a_precision(tmp_path, capsys):
    main(["split", str(SAMPLE), "-o", str(tmp_path), "--shares", "40", "60"])
    status, output = adapt(tmp_path / "dev.json", "--precision=0.9", model="squad1")
    assert status == 0
    unseen = read_examples(tmp_path / "test.json")
    lines = zip(qafeatures.load(output).answer(unseen), unseen, strict=True)
    f1s = [score_answer(x["answer"], e.answer_texts).f1 for x, e in lines if x["answer"]]
    assert len(f1s) > len(unseen) / 2 and sum(f1 >= 0.5 for f1 in f1s) >= 0.87 * len(f1s)
