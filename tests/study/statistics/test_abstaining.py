import json

import pytest

from qafeatures.study.report.notes import caveats
from qafeatures.study.report.rendering import write_report
from qafeatures.study.report.tables import terminal_summary
from qafeatures.study.statistics.analysis import analyse
from qafeatures.study.storage.folder import StudyFolder
from qafeatures.study.storage.manifest import EvaluationSet
from qafeatures.study.storage.records import ArticleSums
from scripts import write_results
from tests.study.running import ROOT
from tests.study.synthetic import make_study

#: Each variant's F1 on an answerable question when it may not abstain.
READING = {"baseline": 50, "match": 80}


def add_forced_scores(folder, variants=READING):
    """Every third question is unanswerable, and its forced score must not count."""
    for run, record in folder.read().records.items():
        if run.variant in variants:
            f1 = READING[run.variant] + run.seed
            forced = {"forced_f1": [f1, f1, 0] * 48}
            sums = {"answerable": ArticleSums(f1_sums=[f1, f1], questions=[2, 2])}
            changes = {
                "answers": {k: v.model_copy(update=forced) for k, v in record.answers.items()},
                "curve": [point.model_copy(update=sums) for point in record.curve],
                "chosen_threshold": run.seed / 10,
            }
            folder.write_record(record.model_copy(update=changes))
    return folder


def by_metric(folder):
    return {found.metric: found for found in analyse(folder.read()).comparisons}


def test_the_further_verdicts_join_their_families_only_where_records_hold_them(tmp_path):
    folder = make_study(tmp_path, learning_at=200)
    before = by_metric(folder)
    assert list(before) == ["f1", "em", "early_f1"]
    after = by_metric(add_forced_scores(folder))
    assert list(after) == ["f1", "em", "answerable_f1", "avna", "early_f1", "early_answerable_f1"]
    assert after["f1"] == before["f1"]
    assert after["em"].low < before["em"].low
    assert after["answerable_f1"].difference == pytest.approx(30)
    # Three seeds a side with an SD of 1, and t(2) at 5% over a family of three.
    assert after["answerable_f1"].low == pytest.approx(30 - 7.6488 * (2 / 3) ** 0.5, abs=1e-3)
    # The curves' scores are half as large, and their family has two.
    assert after["early_answerable_f1"].low == pytest.approx(15 - 6.2053 / 6**0.5, abs=1e-3)
    baseline, match = (each.scores["test"] for each in analyse(folder.read()).variants)
    assert baseline["answerable_f1"].runs == pytest.approx([51, 52, 53])
    assert after["avna"].difference == pytest.approx(match["avna"].mean - baseline["avna"].mean)


def test_older_records_beside_newer_ones_leave_a_blank_and_a_note(tmp_path):
    folder = add_forced_scores(make_study(tmp_path, learning_at=200), ["match"])
    found = by_metric(folder)
    assert found["answerable_f1"].difference is found["early_answerable_f1"].difference is None
    assert found["avna"].low < found["avna"].difference
    assert "Answerable F1 is missing" in " ".join(caveats(analyse(folder.read())))


@pytest.mark.parametrize("seeds", [(1,), (1, 2, 3)])
def test_a_variant_that_is_not_clear_of_abstaining_is_named(tmp_path, seeds):
    results = analyse(make_study(tmp_path, skills=(0.35, 0.9), seeds=seeds).read())
    assert [each.clear_of_abstaining for each in results.variants] == [False, True]
    assert "scores 33.33 F1 on test, and baseline is not clear" in caveats(results)[-1]


def test_verdicts_from_the_set_that_chose_the_thresholds_are_called_flattered(tmp_path):
    only = [EvaluationSet(name="dev", path="dev", sha256="a" * 64, role="selection")]
    folder = make_study(tmp_path, choose_threshold=True, evaluation_sets=only)
    assert "the no-answer thresholds, which may flatter" in caveats(analyse(folder.read()))[0]


def test_a_stored_study_with_chosen_thresholds_opens_whole():
    results = analyse(StudyFolder(ROOT / "fixtures/study-v2-thresholds").read())
    assert results.variants[0].thresholds == pytest.approx([0, 0.528], abs=1e-3)
    assert results.variants[0].scores["test"]["answerable_f1"].runs == pytest.approx([50, 50])
    assert sum(each.verdict is not None for each in results.comparisons) == 6


def test_every_output_has_the_figures(tmp_path, monkeypatch):
    folder = add_forced_scores(make_study(tmp_path, learning_at=200, choose_threshold=True))
    results = analyse(folder.read())
    write_report(results, folder.path)
    monkeypatch.setattr(write_results, "read", lambda _: results)
    page = (folder.path / "report.html").read_text("utf-8")
    for text in (page, terminal_summary(results), write_results.table("figs")):
        for figure in ("0.1 to 0.3", "82.00 ± 1.00", "[+23.75, +36.25]", "[+12.47, +17.53]"):
            assert figure in text
        assert "Always abstaining scores 33.33" in text
    assert "threshold (0.1 to 0.3)" in (folder.path / "methods.txt").read_text("utf-8")
    assert (folder.path / "plots/answerable-f1-by-examples.svg").exists()
    content = json.loads((folder.path / "results.json").read_text("utf-8"))
    assert content["variants"][1]["thresholds"] == [0.1, 0.2, 0.3]
    assert content["always_abstaining"] == pytest.approx({"dev": 100 / 3, "test": 100 / 3})
