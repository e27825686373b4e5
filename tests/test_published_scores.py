"""The manual's first results table, from made-up runs of Smith's two variants."""

import json
from dataclasses import replace

import numpy as np
import pytest

from qafeatures.evaluation.intervals import ALPHA, mean_difference
from qafeatures.study.storage.manifest import TrainingData, Variant
from scripts import published_scores
from tests.study.synthetic import make_study

PAPER = replace(published_scores.SMITH, sets=["dev"], epochs=4)
VARIANTS = [Variant(name="baseline"), Variant(name="exact_match", reference="baseline")]


@pytest.fixture
def folder(tmp_path):
    used = TrainingData(questions=100, used=100, left_out={})
    training = {variant.name: used for variant in VARIANTS}
    return make_study(tmp_path, VARIANTS, seeds=(1,), training=training)


def interrupt(folder, variant, validations):
    """Put a run folder in the record's place. Each validation is the F1 of two equal articles."""
    run = next(run for run in folder.read().manifest.runs if run.variant == variant)
    folder.record_path(run).unlink()
    folder.run_path(run).mkdir()
    points, sums = [], []
    for number, f1s in enumerate(validations, 1):
        cost = {"examples": 50 * number, "minutes": number}
        points.append(cost | {"em": 10, "f1": np.mean(f1s), "avna": 50, "questions": 20, "loss": 1})
        sums.append({"examples": 50 * number, "f1_sums": [10 * f1 for f1 in f1s]})
        sums[-1]["questions"] = [10, 10]
    for name, lines in (("curve.jsonl", points), ("curve_by_article.jsonl", sums)):
        (folder.run_path(run) / name).write_text("".join(json.dumps(x) + "\n" for x in lines))


def copied(folder):
    target = folder.path.parent / "committed"
    published_scores.copy_progress(folder.path, target)
    return published_scores.describe(PAPER, target)


def test_finished_runs_give_their_contrast_on_the_papers_articles_and_on_the_others(folder):
    rows, sentences = copied(folder)
    study = folder.read()
    baseline, match = (record.answers for record in study.records.values())
    assert [row["Epochs"] for row in rows] == ["4", "4"]
    assert [row["Published EM / F1"] for row in rows] == ["57.64 / 61.26", "60.41 / 63.70"]
    assert rows[1]["Our EM / F1"].endswith(f"/ {np.mean(match['dev'].f1):.1f}")
    for name, sentence in zip(("dev", "test"), sentences, strict=True):
        articles = study.questions[name].documents
        gain = mean_difference(match[name].f1, baseline[name].f1, articles, ALPHA)
        assert f"{gain.value:+.1f} [{gain.low:+.1f}, {gain.high:+.1f}]" in sentence
    assert sentences[0].startswith("At the end") and sentences[0].endswith("ends at +2.4.")


def test_unfinished_runs_are_shown_at_the_last_epoch_that_both_have_finished(folder):
    interrupt(folder, "baseline", [(20, 22), (40, 42), (60, 62), (90, 92)])
    interrupt(folder, "exact_match", [(30, 32), (44, 47), (70, 72)])
    rows, sentences = copied(folder)
    assert [row["Epochs"] for row in rows] == ["1 of 4"] * 2
    assert [row["Our EM / F1"] for row in rows] == ["10.0 / 41.0", "10.0 / 45.5"]
    # The articles gain 4 and 5, and Student's t with one degree of freedom is 12.7.
    assert "`exact_match` minus `baseline` is +4.5 [-1.9, +10.9]" in sentences[-1]
    assert "Always abstaining scores 33.3" in sentences[1]
    published_scores.copy_progress(folder.path, folder.path)  # as when it runs in results/
    assert published_scores.describe(PAPER, folder.path) == (rows, sentences)


def test_the_contrast_has_a_row_for_each_epoch_that_both_have_finished(folder):
    interrupt(folder, "baseline", [(0, 0), (40, 42), (0, 0), (50, 52), (0, 0), (60, 62)])
    interrupt(folder, "exact_match", [(0, 0), (44, 47), (0, 0), (50, 53), (0, 0)])
    published_scores.copy_progress(folder.path, folder.path)
    rows = published_scores.contrast_by_epoch(PAPER.contrast, folder.path)
    assert list(rows[0]) == ["Epoch", "`baseline`", "`exact_match`", "Difference in F1"]
    assert [list(row.values()) for row in rows] == [
        ["1", "41.0", "45.5", "+4.5 [-1.9, +10.9]"],
        ["2", "51.0", "51.5", "+0.5 [-5.9, +6.9]"],
    ]


@pytest.mark.parametrize(("validations", "epochs"), [([], "4"), ([(1, 2), (3, 4)], "1 of 4")])
def test_a_run_that_was_never_validated_has_no_row(folder, validations, epochs):
    interrupt(folder, "exact_match", [])
    if validations:
        interrupt(folder, "baseline", validations)
    rows, sentences = copied(folder)
    assert [(row["Model"], row["Epochs"]) for row in rows] == [("Smith, `baseline`", epochs)]
    assert not any("minus" in sentence for sentence in sentences)
