"""A report says only what follows from its records."""

import re

import pytest

from qafeatures.study.reading import StudyResult
from qafeatures.study.report import notes, paper, phrases, plots, tables
from qafeatures.study.report.rendering import page
from qafeatures.study.report.samples import find_changes
from qafeatures.study.statistics.analysis import analyse
from qafeatures.study.storage.manifest import TrainingData, Variant
from tests.study.invented import ARTICLES, Invented


def scored(f1):
    """A study in which `f1(run, article)` is each score."""
    study = Invented(lambda *_: 0).finished()
    for run, record in study.records.items():
        record.answers["test"].f1[:] = [f1(run, article) for article in range(ARTICLES)]
    return analyse(study)


def whole_report(results):
    """All that a user reads, as plain text."""
    shown = page(results, [], {}, find_changes(results, None)).partition("<main>")[2]
    texts = shown, repr(StudyResult(results)), paper.scores(results), tables.markdown(results)
    return " ".join(re.sub("<[^>]*>", "", " ".join([*texts, paper.by_set(results)])).split())


@pytest.mark.parametrize(
    ("f1", "said", "unsaid"),
    [
        (lambda run, n: 4 * n, "same F1 on every question.*too few questions", "varies"),
        (lambda run, n: 50 + 0.5 * int(run.variant[1]), "^Only more.*too few questions", "varies"),
        (lambda run, n: 50 + (-1) ** n * 30 * int(run.variant[1]), "varies too much", "same F1"),
        (lambda run, n: 40 * (run.seed - 1) + 0.1 * int(run.variant[1]), "over 1,000", "test data"),
    ],
)
def test_an_unsettled_contrast_is_blamed_on_its_real_cause(f1, said, unsaid):
    results = scored(f1)
    (contrast,) = results.contrasts
    explanation = phrases.explanation(contrast, results.study.manifest)
    assert re.search(said, explanation) and unsaid not in explanation


def test_one_seed_promises_no_spread_or_interval():
    text = whole_report(analyse(Invented(lambda *_: 0, seeds=[1]).finished()))
    assert "One seed cannot show" in text and "from one seed" in text
    assert not re.search(
        "standard deviation|95% interval|[Ii]ntervals cover|corrected|median", text
    )


def test_one_variant_shows_its_score_and_speaks_of_no_difference():
    world = Invented(lambda *_: 0, [1], seeds=[1], variants=[Variant(name="alone")])
    text = whole_report(analyse(world.finished()))
    assert re.match(r"alone scores [\d.]+ F1", text)
    assert not re.search("Difference|Delta|[Mm]argin|reference|interval", text)


def test_times_are_compared_only_between_runs_on_one_kind_of_processor():
    study = Invented(lambda *_: 0).finished()
    assert "f1-by-minutes" in plots.drawings(analyse(study))
    for run, record in study.records.items():
        study.records[run] = record.model_copy(update={"device": f"processor of {run.variant}"})
    assert "f1-by-minutes" not in plots.drawings(analyse(study))


def test_a_reason_for_leaving_questions_out_is_set_apart_from_its_count():
    data = TrainingData(questions=9, used=7, left_out={"the answer has no words": 2})
    manifest = Invented(lambda *_: 0).manifest.model_copy(update={"training": {"v0": data}})
    (note,) = notes.left_out(manifest)
    assert note.endswith('Left out: 2 for "the answer has no words".')


def test_a_tie_in_tuning_is_not_blamed_on_the_grid():
    study = Invented(lambda *_: 0, [0, 0], tune={"lr": [1, 2]}).finished()
    assert not [note for note in notes.caveats(analyse(study)) if "grid's edge" in note]


def test_a_missing_squad_file_comes_with_the_commands_that_make_it():
    assert "split data/dev-v2.0.json -o data/squad2`" in phrases.squad_commands(
        "data/squad2/test.json"
    )
    assert phrases.squad_commands("mine.csv") == ""
