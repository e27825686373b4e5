import json
import sys
from dataclasses import replace

import pytest

from qafeatures.commands import main
from qafeatures.screening import models
from tests.screening.invented import invent, write_files

IDEAS = """
def asked(passage, question):
    '<b>Also</b> in the question.'
    return [word in question.words for word in passage.words]

def long_word(text):
    return [len(word) > 4 for word in text.words]
"""
SCREEN = [
    "screen",
    "gold.jsonl",
    "--predictions",
    "nbest.json",
    "--features",
    "ideas.py",
    "-o",
    "out",
]


@pytest.fixture
def folder(tmp_path, monkeypatch):
    examples, found = invent(120)
    hostile = [replace(e, question=f"{e.question} <script>alert(1)</script>") for e in examples]
    write_files(tmp_path, hostile, found)
    (tmp_path / "ideas.py").write_text(IDEAS)
    monkeypatch.chdir(tmp_path)
    yield tmp_path
    sys.modules.pop("ideas", None)


def test_from_a_file_of_functions_to_a_table_a_page_and_a_study(folder, capsys):
    assert main(SCREEN) == 0
    printed = capsys.readouterr().out
    assert printed.splitlines()[2].split()[::5] == ["asked", "promising"]
    assert "an early gain may vanish" in printed
    results = json.loads((folder / "out/screen.json").read_text())
    verdicts = {each["feature"]: each["verdict"] for each in results["features"]}
    nothing = dict.fromkeys(["long_word", "noise", "shuffled_match"], "nothing found")
    assert verdicts == {"asked": "promising"} | nothing
    assert results["chosen"][0]["features"] == ["asked"]
    page = (folder / "out/report.html").read_text()
    assert "&lt;script&gt;" in page and "<script" not in page and "<b>Also" not in page
    assert "long word &" in (folder / "out/table.tex").read_text()
    assert 'features.own("ideas:asked")' in (folder / "out/study.jsonnet").read_text()


def test_a_second_screen_keeps_the_candidates_and_an_edited_study(folder, capsys, monkeypatch):
    assert main(SCREEN) == 0
    study = folder / "out/study.jsonnet"
    study.write_text(edited := study.read_text().replace("seeds: 3", "seeds: 5"))
    monkeypatch.setattr(models, "read_ranked", lambda *_: pytest.fail("read again"))
    assert main(SCREEN) == 0
    assert "study.jsonnet was not written" in capsys.readouterr().err
    assert study.read_text() == edited


@pytest.mark.parametrize("name", ["report.html", "table.tex", "screen.json"])
def test_anothers_file_is_not_overwritten(folder, capsys, name):
    (folder / "out").mkdir()
    (folder / "out" / name).write_text("{}")
    assert main(SCREEN) == 1
    assert "would overwrite" in capsys.readouterr().err


def test_a_mistake_is_refused_before_any_model_is_asked(folder, capsys):
    (folder / "ideas.py").write_text("def short(text):\n    return text.words[1:]\n")
    assert main(SCREEN) == 1
    assert "The feature short gave 12 values" in capsys.readouterr().err
    assert not (folder / "out").exists()
