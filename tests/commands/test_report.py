import json
import subprocess
import sys

from qafeatures.commands import main
from qafeatures.study.storage.manifest import Variant
from tests.study.synthetic import make_study


def page(folder):
    return (folder.path / "report.html").read_text(encoding="utf-8")


def test_it_needs_neither_torch_nor_the_data(tmp_path):
    folder = make_study(tmp_path)
    (tmp_path / "test.jsonl").rename(tmp_path / "moved.jsonl")
    command = [sys.executable, "-X", "importtime", "-m", "qafeatures", "report", folder.path]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "jinja2" in imported
    assert not imported & {"torch", "spacy", "allennlp"}
    assert "against baseline: HELPS" in done.stdout
    assert "test.jsonl was not found" in page(folder)
    assert "harbour" not in page(folder)
    assert main(["report", str(folder.path), "--data", str(tmp_path / "moved.jsonl")]) == 0
    assert "harbour" in page(folder)


def test_a_changed_data_file_is_not_quoted(tmp_path, capsys):
    folder = make_study(tmp_path, seeds=[1])
    data = tmp_path / "test.jsonl"
    data.write_text(data.read_text().replace("harbour", "station"))
    assert main(["report", str(folder.path)]) == 0
    assert "NO VERDICT" in capsys.readouterr().out
    assert "its hash differs" in page(folder)
    assert "station" not in page(folder)
    assert main(["report", str(folder.path), "--data", str(data)]) == 1
    assert "its hash differs" in capsys.readouterr().err


def test_a_study_that_loses_its_runs(tmp_path, capsys):
    folder = make_study(tmp_path, seeds=[1])
    baseline, match = folder.read_manifest().runs
    folder.record_path(baseline).write_text("{")
    assert main(["report", str(folder.path)]) == 0
    assert "is damaged (it is not JSON), so its run counts as missing" in capsys.readouterr().out
    assert "No run of baseline has finished" in page(folder)
    assert (folder.path / "plots" / "f1-by-examples.svg").exists()

    folder.record_path(match).unlink()
    assert main(["report", str(folder.path)]) == 0
    assert "0 of 2 runs" in page(folder)
    assert not list((folder.path / "plots").iterdir())
    (contrast,) = json.loads((folder.path / "results.json").read_text())["contrasts"]
    assert [contrast[key] for key in ("difference", "low", "high", "verdict")] == [None] * 4


def test_a_study_of_one_variant(tmp_path):
    folder = make_study(tmp_path, [Variant(name="alone")], skills=[0.5])
    assert main(["report", str(folder.path)]) == 0
    assert "nothing to compare" in page(folder)


def test_a_folder_that_is_no_study(tmp_path, capsys):
    assert main(["report", str(tmp_path)]) == 1
    assert "not a study folder" in capsys.readouterr().err
    assert not list(tmp_path.iterdir())
