import csv
import json
import subprocess
import sys

import pandas
import pytest

import qafeatures
from qafeatures.errors import UserError
from qafeatures.study.report import paper
from qafeatures.study.storage.manifest import Variant
from tests.study.synthetic import make_study


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("QAFEATURES_CACHE", str(tmp_path / "cache"))
    variants = [Variant(name="baseline"), Variant(name="<b>", reference="baseline")]
    return make_study(tmp_path, variants).path


def test_reading_gives_rows_and_a_table_and_plot_and_writes_nothing(folder, capsys):
    before = set(folder.rglob("*"))
    result = qafeatures.read_study(folder)
    frame = pandas.DataFrame(result.rows)
    assert list(frame.variant) == ["baseline", "<b>"] and frame.verdict[1] == "helps"
    assert frame.difference[1] == pytest.approx(frame.f1_mean[1] - frame.f1_mean[0])
    assert json.loads(json.dumps(result.rows)) == result.rows
    assert "against baseline: HELPS" in repr(result)
    shown = result._repr_html_()
    assert "<td>&lt;b&gt;</td>" in shown and '<img src="data:image/svg+xml' in shown
    assert (set(folder.rglob("*")), tuple(capsys.readouterr())) == (before, ("", ""))


def test_a_report_is_saved_elsewhere_but_never_over_another_file(folder, tmp_path):
    result, target = qafeatures.read_study(folder), tmp_path / "paper"
    result.save(target)
    saved = list(csv.DictReader((target / "table.csv").read_text().splitlines()))
    assert [list(row) for row in saved] == [list(row) for row in result.rows]
    (target / "results.json").write_text("mine")
    with pytest.raises(UserError, match="would overwrite"):
        result.save(target)
    assert (target / "results.json").read_text() == "mine"


def test_an_edited_table_is_kept_with_the_current_one_beside_it(folder):
    (folder / "table.tex").write_text("mine")
    result = qafeatures.read_study(folder)
    result.save(folder)
    assert (folder / "table.tex").read_text() == "mine"
    assert r"\toprule" in (folder / "table.new.tex").read_text()
    assert "may be out of date: table.tex." in result.notes[-1]


def test_a_path_may_start_at_the_home_folder(folder, monkeypatch):
    monkeypatch.setenv("HOME", str(folder))
    assert qafeatures.read_study("~").save_changes("~/changes.jsonl")
    assert (folder / "changes.jsonl").exists()


def test_the_methods_name_the_releases_that_trained_the_runs(tmp_path):
    folder = make_study(tmp_path)
    for run, record in folder.read().records.items():
        release = {"qafeatures": "0.0.1" if run.seed == 1 else "0.0.2"}
        folder.write_record(record.model_copy(update={"versions": release}))
    paragraph = paper.methods(qafeatures.read_study(folder.path).analysis)
    assert paragraph.startswith("We trained 2 variants with qafeatures 0.0.1 and 0.0.2.")


def test_reading_a_study_loads_no_plotting_library(tmp_path):
    code = "import sys, qafeatures; repr(qafeatures.read_study(sys.argv[1])); print(*sys.modules)"
    command = [sys.executable, "-c", code, make_study(tmp_path).path]
    loaded = subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()
    assert "qafeatures.study.reading" in loaded and "matplotlib" not in loaded
