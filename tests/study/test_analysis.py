import numpy as np
import pytest

from qafeatures.corpus import read_examples
from qafeatures.evaluation.predictions import Prediction
from qafeatures.evaluation.squad import score_predictions
from qafeatures.study.analysis import analyse
from qafeatures.study.breakdowns import break_down
from qafeatures.study.learning import band, race
from qafeatures.study.records import CurvePoint, Record, Run, Variant
from qafeatures.study.report.wording import explanation
from tests.study.synthetic import PASSAGE, VARIANTS, make_study


def drop(folder, variant, seeds):
    for run in folder.read_manifest().runs:
        if run.variant == variant and run.seed in seeds:
            folder.record_path(run).unlink()


def with_curve(*scores, step=100):
    curve = [
        CurvePoint(examples=step * number, minutes=number, em=0, f1=f1, avna=0)
        for number, f1 in enumerate(scores, start=1)
    ]
    return Record.model_construct(run=Run(variant="a", seed=1, key="0" * 64), curve=curve)


def test_scores_are_the_scorers_and_verdicts_come_from_the_held_out_set(tmp_path):
    study = make_study(tmp_path).read()
    results = analyse(study)
    baseline, match = (variant.scores["test"] for variant in results.variants)
    answers = study.records_of("match")[0].answers["test"]
    spans = zip(study.questions["test"].ids, answers.starts, answers.lengths, strict=True)
    given = {key: Prediction(PASSAGE[start : start + length]) for key, start, length in spans}
    official = score_predictions(read_examples(tmp_path / "test.jsonl"), given)
    assert [score.runs[0] for score in match.values()] == pytest.approx(
        [official["exact"], official["f1"], official["AvNA"]]
    )
    (contrast,) = results.contrasts
    assert contrast.difference == pytest.approx(match["f1"].mean - baseline["f1"].mean)
    assert 0 < contrast.low < contrast.difference < contrast.high
    assert contrast.verdict == "helps"


def test_every_planned_contrast_widens_the_intervals(tmp_path):
    (alone,) = analyse(make_study(tmp_path).read()).contrasts
    more = [*VARIANTS, Variant(name="late", reference="baseline")]
    folder = make_study(tmp_path, more, skills=(0.4, 0.9, 0.5))
    drop(folder, "late", {1, 2, 3})
    among, late = analyse(folder.read()).contrasts
    assert among.difference == alone.difference
    assert among.low < alone.low
    assert (late.seeds, late.difference, late.verdict) == ((0, 3), None, None)


def test_two_seeds_give_a_verdict_and_one_does_not(tmp_path):
    folder = make_study(tmp_path)
    drop(folder, "match", {1})
    (contrast,) = analyse(folder.read()).contrasts
    assert (contrast.seeds, contrast.verdict) == ((2, 3), "helps")
    drop(folder, "match", {2})
    (contrast,) = analyse(folder.read()).contrasts
    assert contrast.difference > 0
    assert (contrast.low, contrast.high, contrast.verdict) == (None, None, None)


def test_an_open_question_says_what_would_settle_it(tmp_path):
    def contrast_at(margin):
        return analyse(make_study(tmp_path, skills=(0.5, 0.5), margin=margin).read()).contrasts[0]

    hopeless = contrast_at(0)
    close = contrast_at(0.99 * max(-hopeless.low, hopeless.high))
    assert hopeless.verdict == close.verdict == "cannot tell"
    assert (hopeless.seeds_needed, hopeless.needs_more_test_data) == (None, True)
    assert (close.seeds_needed, close.needs_more_test_data) == (4, False)
    assert "Only more test data" in explanation(hopeless, 0)
    assert "About 4 seeds" in explanation(close, 0)


def test_a_rescored_variant_is_paired_by_seed(tmp_path):
    variants = [VARIANTS[0], Variant(name="beam", reference="baseline", rescores="baseline")]
    folder = make_study(tmp_path, variants, seeds=(1, 2, 3, 4))
    study = folder.read()
    for trained, rescored in zip(*map(study.records_of, ("baseline", "beam")), strict=True):
        folder.write_record(rescored.model_copy(update={"answers": trained.answers}))
    drop(folder, "beam", {2})
    (contrast,) = analyse(folder.read()).contrasts
    assert (contrast.seeds, contrast.low, contrast.high) == ((3, 3), 0, 0)
    assert (contrast.verdict, contrast.learning) == ("negligible", None)


def test_the_race_to_the_references_final_score():
    reference = [with_curve(10, 40, final) for final in (49, 50, 60)]
    variant = [with_curve(50, 40, 60), with_curve(20, 55, 60), with_curve(20, 30, 49)]
    found = race(variant, reference, None)
    assert found.target == 50
    assert [run.examples for run in found.variant.runs] == [100, 200, None]
    assert (found.variant.reached, found.variant.examples, found.variant.minutes) == (2, 200, 2)
    assert (found.reference.reached, found.reference.examples) == (2, 300)
    assert race(variant, reference, 55).reference.examples is None
    assert race(variant, reference, 40).reference.examples == 200
    assert race([with_curve()], reference, None) is None


def test_a_band_lines_up_curves_of_different_lengths():
    found = band([with_curve(10, 20, 30, 40), with_curve(40, step=200)], "f1")
    assert found.examples.tolist() == [100, 200, 300, 400]
    assert found.mean.tolist() == [10, 30, 30, 40]
    assert (found.low[1], found.high[1]) == (20, 40)


def test_breakdowns_add_up_to_the_whole(tmp_path):
    study = make_study(tmp_path).read()
    word, length, answerability, overlap = break_down(study)
    assert word.groups == {"who": 48, "what": 48, "why": 48}
    assert length.groups == {"1 word": 48, "2 words": 48}
    assert overlap.groups == {"under 50%": 48, "50 to 74%": 48, "100%": 48}
    assert answerability.f1["match"]["unanswerable"] == word.f1["match"]["why"]
    whole = analyse(study).variants[1].scores["test"]["f1"].mean
    assert np.mean(list(word.f1["match"].values())) == pytest.approx(whole)
