"""The study of what features are worth, in scripts/worth."""

from dataclasses import replace
from pathlib import Path

import pytest
import spacy

import qafeatures
from scripts.worth import plan, report
from scripts.worth.plan import Run
from scripts.worth.questions import read_questions
from scripts.worth.records import FOLDER, Record, read_records
from scripts.worth.running import Runner

SAMPLE = Path(__file__).parents[1] / "sample_data"


def test_the_manuals_tables_and_plot_are_those_of_the_committed_records():
    results, page = report.Results(read_records(FOLDER)), report.PAGE.read_text("utf-8")
    fix = "run python -m scripts.worth --report-only"
    assert all(table(results) in page for table in report.TABLES.values()), fix
    assert report.with_current_tables(page, results) == page, fix
    assert report.PLOT.read_text("utf-8").endswith(report.plot_stamp(results)), fix


def test_every_cell_has_a_record_and_every_record_is_planned():
    planned, done = set(plan.planned_runs()), {record.run for record in read_records(FOLDER)}
    assert set(plan.first_runs()) <= done <= planned


def test_labels_come_from_other_documents_than_the_held_out_questions():
    questions = read_questions("chats", SAMPLE)
    small, large, other = (questions.labels(*each) for each in [(20, 1), (80, 1), (80, 2)])
    assert (len(small), len(large)) == (20, 80)
    assert all(each in large for each in small) and large != other
    held_out = {each.document for each in questions.held_out}
    assert len(held_out) > 10 and held_out.isdisjoint(each.document for each in questions.pool)


def record(method, draw, f1_sums):
    return Record(Run("chats", "squad1", method, 50, draw), 0, {}, "ids", [1, 1, 2], f1_sums)


def test_a_gain_counts_questions_and_pairs_the_draws_that_both_sides_have():
    after = {1: record("a", 1, [100, 0, 100]), 2: record("a", 2, [100, 100, 200])}
    before = {1: record("b", 1, [0, 0, 100])}
    assert report.mean_f1(after).value == 75
    assert report.gain(after, before).value == 25


def test_records_of_other_questions_are_not_pooled():
    first, second = record("a", 1, [0, 0, 0]), record("a", 2, [0, 0, 0])
    with pytest.raises(ValueError, match="other questions"):
        report.Results([first, replace(second, held_out="other ids")])


@pytest.fixture(scope="module")
def runner():
    if not spacy.util.is_package("en_core_web_lg"):
        pytest.skip("needs setup --reader")
    return Runner(read_questions("chats", SAMPLE), {"squad1": qafeatures.load(threads=1)})


def test_the_features_help_on_sample_chats_that_no_fit_has_seen(runner, tmp_path):
    methods = plan.UNTOUCHED, plan.CORRECTED, plan.CORRECTED + plan.WITH_FEATURES
    untouched, without, with_features = (
        runner.run(Run("chats", "squad1", method, 100, 1)) for method in methods
    )
    assert with_features.f1 > max(untouched.f1, without.f1) + 15
    with_features.write(tmp_path)
    assert read_records(tmp_path) == [with_features]


@pytest.mark.slow
@pytest.mark.parametrize("method", ["fine-tuned+features", "adapt-correct", "rival"])
def test_the_slower_methods_run(runner, method):
    untouched = runner.run(Run("chats", "squad1", plan.UNTOUCHED))
    assert runner.run(Run("chats", "squad1", method, 50, 1)).f1 > untouched.f1
