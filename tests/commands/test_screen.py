import json
from pathlib import Path

import pytest

from qafeatures.commands import main
from qafeatures.correcting import candidates
from tests.screening.invented import invent

FIXTURES = Path(__file__).parents[2] / "fixtures"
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
    rows, nbest = invent(120)
    hostile = [row | {"question": f"{row['question']} <script>alert(1)</script>"} for row in rows]
    (tmp_path / "gold.jsonl").write_text("".join(json.dumps(row) + "\n" for row in hostile))
    (tmp_path / "nbest.json").write_text(json.dumps(nbest))
    (tmp_path / "ideas.py").write_text(IDEAS)
    monkeypatch.chdir(tmp_path)
    return tmp_path


def test_from_a_file_of_functions_to_a_table_a_page_and_a_study(folder, capsys):
    assert main(SCREEN) == 0
    printed = capsys.readouterr().out
    assert printed.splitlines()[4].split()[::5] == ["asked", "promising"]
    assert "an early gain may vanish" in printed
    results = json.loads((folder / "out/screen.json").read_text())
    verdicts = {each["feature"]: each["verdict"] for each in results["features"]}
    nothing = dict.fromkeys(["long_word", "noise", "shuffled_match"], "nothing found")
    assert verdicts == {"asked": "promising"} | nothing
    assert results["chosen"][0]["features"] == ["asked"]
    page, table = ((folder / "out" / name).read_text() for name in ("report.html", "table.tex"))
    assert "&lt;script&gt;" in page and "<script" not in page and "<b>Also" not in page
    assert "long word &" in table
    (model,) = results["models"]
    for f1 in (model["screened_f1"], model["reference_f1"], results["features"][0]["f1"]):
        assert all(f"{f1:.1f}" in text for text in (printed, page, table))
    command = "qafeatures study out/study.jsonnet -s out/study"
    assert command in printed and command in page
    assert 'features.own("ideas:asked")' in (folder / "out/study.jsonnet").read_text()


def test_a_second_screen_runs_the_edited_file_and_replaces_its_own_outputs(folder, monkeypatch):
    assert main(SCREEN) == 0
    swapped = IDEAS.replace("def asked", "def was").replace("def long_word", "def asked")
    (folder / "ideas.py").write_text(swapped)
    monkeypatch.setattr(candidates, "read_ranked", lambda *_: pytest.fail("read again"))
    assert main(SCREEN) == 0
    study = (folder / "out/study.jsonnet").read_text()
    assert "ideas:was" in study and "ideas:asked" not in study
    assert "was &" in (folder / "out/table.tex").read_text()


@pytest.mark.parametrize("name", ["study.jsonnet", "table.tex"])
def test_an_edited_file_is_kept(folder, capsys, name):
    assert main(SCREEN) == 0
    path = folder / "out" / name
    path.write_text(edited := path.read_text() + "\n")
    assert main(SCREEN) == 0
    assert f"{name} was not written" in capsys.readouterr().err
    assert path.read_text() == edited


def test_candidates_in_lower_case_score_as_they_do_in_score(folder, capsys):
    assert main(SCREEN) == 0
    cased = capsys.readouterr().out
    (folder / "nbest.json").write_text((folder / "nbest.json").read_text().lower())
    assert main(SCREEN) == 0
    assert capsys.readouterr().out == cased


@pytest.mark.parametrize("version", [1, 2])
def test_a_stored_screen_is_known_as_ours_and_keeps_its_keys(folder, version):
    (folder / "out").mkdir()
    stored = (FIXTURES / f"screen-v{version}" / "screen.json").read_text()
    (folder / "out/screen.json").write_text(stored)
    assert main(SCREEN) == 0
    old, new = json.loads(stored), json.loads((folder / "out/screen.json").read_text())
    assert old["format_version"] == version and old.keys() <= new.keys()
    for part in ("features", "chosen", "models"):
        assert old[part][0].keys() <= new[part][0].keys()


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
