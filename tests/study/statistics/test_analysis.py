import numpy as np
import pytest

from qafeatures.evaluation.scoring import score
from qafeatures.study.report.notes import caveats
from qafeatures.study.report.phrases import explanation
from qafeatures.study.statistics.analysis import analyse
from qafeatures.study.statistics.comparisons import break_down
from qafeatures.study.statistics.learning import band, costs_to_target, early_lead, point_at
from qafeatures.study.statistics.standing import Standing
from qafeatures.study.statistics.variants import describe_changes, looks_far_from_normal
from qafeatures.study.storage.manifest import Design, StudyRun, Variant
from qafeatures.study.storage.records import CurvePoint, RunRecord
from tests.study.invented import Invented
from tests.study.synthetic import PASSAGE, VARIANTS, make_study


def drop(folder, variant, seeds):
    for run in folder.read_manifest().runs:
        if run.variant == variant and run.seed in seeds:
            folder.record_path(run).unlink()


def records_of(study, variant):
    return [record for run, record in study.records.items() if run.variant == variant]


def with_curve(*scores, step=100):
    curve = [
        CurvePoint(examples=step * number, minutes=number, em=0, f1=f1, avna=0)
        for number, f1 in enumerate(scores, start=1)
    ]
    return RunRecord.model_construct(run=StudyRun(variant="a", seed=1, key="0" * 64), curve=curve)


def test_scores_are_the_scorers_and_verdicts_come_from_the_held_out_set(tmp_path):
    study = make_study(tmp_path).read()
    results = analyse(study)
    baseline, match = (variant.scores["test"] for variant in results.variants)
    answers = records_of(study, "match")[0].answers["test"]
    spans = zip(study.questions["test"].ids, answers.starts, answers.lengths, strict=True)
    given = {key: PASSAGE[start : start + length] for key, start, length in spans}
    official = score(tmp_path / "test.jsonl", given).measures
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
    design = Design(name="", variants=VARIANTS, seeds=[], margin=0)
    assert "Only more test data" in explanation(hopeless, design)
    assert close.stopped == "the seeds were fixed"
    assert "A new study would need about 4 seeds" in explanation(close, design)


def test_a_rescored_variant_is_paired_by_seed(tmp_path):
    variants = [VARIANTS[0], Variant(name="beam", reference="baseline", rescores="baseline")]
    folder = make_study(tmp_path, variants, seeds=(1, 2, 3, 4))
    study = folder.read()
    for trained, rescored in zip(
        records_of(study, "baseline"), records_of(study, "beam"), strict=True
    ):
        folder.write_record(rescored.model_copy(update={"answers": trained.answers}))
    drop(folder, "beam", {2})
    (contrast,) = analyse(folder.read()).contrasts
    assert (contrast.seeds, contrast.difference, contrast.paired) == ((3, 3), 0, True)
    assert (contrast.low, contrast.learning) == (-contrast.high, None)
    assert contrast.needs_more_test_data  # the seeds add nothing to the interval


def test_the_race_to_the_references_final_score():
    reference = [with_curve(10, 40, final) for final in (49, 50, 60)]
    variant = [with_curve(50, 40, 60), with_curve(20, 55, 60), with_curve(20, 30, 49)]
    found = costs_to_target(variant, reference, None)
    assert found.target == 50
    assert [run.examples for run in found.variant.runs] == [100, 200, None]
    assert (found.variant.reached, found.variant.examples, found.variant.minutes) == (2, 300, 3)
    assert (found.reference.reached, found.reference.examples) == (2, 300)
    assert costs_to_target(variant, reference, 55).reference.examples is None
    assert costs_to_target(variant, reference, 40).reference.examples == 200
    assert costs_to_target([with_curve()], reference, None) is None


def test_a_run_that_ends_early_keeps_its_last_score_and_time():
    found = band([with_curve(10, 20, 30, 40), with_curve(40, step=200)], "f1")
    assert found.examples.tolist() == [200, 300, 400]
    assert found.median.tolist() == [30, 35, 40]
    assert (found.low[0], found.high[0]) == (20, 40)


def test_validations_a_batch_apart_are_one_point_and_the_race_is_read_from_the_line():
    slow = with_curve(10, 20, 30, step=20_008)
    slow.curve[:] = [p.model_copy(update={"minutes": 9 * p.minutes}) for p in slow.curve]
    runs = [with_curve(30, 40, 50, step=20_000), slow]
    found = band(runs, "f1")
    assert found.median == pytest.approx([20, 30, 40], abs=0.01)
    assert found.minutes == pytest.approx([5, 10, 15], abs=0.01)
    pace = costs_to_target(runs, runs, 29).variant
    assert (pace.examples, pace.minutes) == (found.examples[1], found.minutes[1])


def test_what_a_variant_changes_is_read_from_its_records():
    def run(seed, reader, model, encoder):
        config = {"dataset_reader": reader, "validation_dataset_reader": reader, "seed": seed}
        return RunRecord.model_construct(
            run=StudyRun(variant="a", seed=seed, key="0" * 64),
            config=config | {"model": model},
            data_hashes={"train": "t", "encoder/a": encoder, "encoder/b": encoder},
        )

    theirs = [run(seed, {"lower": True}, {"pair_features": {"w": {}}}, "x") for seed in (1, 2)]
    reader = {"lower": False, "token_indexers": {"pos": {"type": "pos"}}}
    ours = run(2, reader, {"token_embedders": {"pos": {"size": 3}}, "size": 8}, "y")
    assert describe_changes([ours], theirs) == [
        "dataset_reader.lower: true → false",
        "adds the feature pos",
        "removes the feature w",
        "model.size: not set → 8",
        "has another input: encoder",
    ]


def test_breakdowns_add_up_to_the_whole(tmp_path):
    study = make_study(tmp_path).read()
    word, length, answerability, overlap = break_down(Standing(study))
    assert word.groups == {"who": 48, "what": 48, "why": 48}
    assert length.groups == {"1 word": 48, "2 words": 48}
    assert overlap.groups == {"under 50%": 48, "50 to 74%": 48, "100%": 48}
    assert answerability.f1["match"]["unanswerable"] == word.f1["match"]["why"]
    whole = analyse(study).variants[1].scores["test"]["f1"].mean
    assert np.mean(list(word.f1["match"].values())) == pytest.approx(whole)


def test_a_slices_interval_is_that_of_its_own_questions(tmp_path):
    study = make_study(tmp_path).read()
    word = break_down(Standing(study))[0]
    gap = word.differences["match"]["who"]
    assert gap.difference == pytest.approx(word.f1["match"]["who"] - word.f1["baseline"]["who"])
    assert 0 < gap.low < gap.difference < gap.high


def test_a_variant_that_equals_an_earlier_one_has_its_curves(tmp_path):
    twin = Variant(name="twin", reference="baseline", rescores="match")
    folder = make_study(tmp_path, [*VARIANTS, twin], skills=(0.4, 0.9, 0.9))
    for record in records_of(folder.read(), "twin"):
        folder.write_record(record.model_copy(update={"curve": []}))
    match, twin = analyse(folder.read()).contrasts
    assert twin.learning == match.learning is not None


def test_leaving_rows_out_does_not_narrow_the_rest(tmp_path):
    (alone,) = analyse(make_study(tmp_path).read()).contrasts
    (part,) = analyse(make_study(tmp_path, contrasts=6).read()).contrasts
    assert part.low < alone.low
    assert (part.alone_low, part.alone_high) == (alone.low, alone.high)


def test_the_primary_set_gives_the_verdict_and_opposite_ones_are_flagged():
    def results(**design):
        gains = {"adversarial": 8, "squad": -8}
        world = Invented(
            lambda run, name: gains.get(name, 0) * (run.variant == "v1"), sets=[*gains], **design
        )
        return analyse(world.finished())

    unnamed, named = results(), results(primary="squad")
    assert (unnamed.contrasts[0].verdict, named.contrasts[0].verdict) == ("helps", "hurts")
    assert caveats(unnamed)[0].startswith("No primary set")
    assert (
        caveats(named)[0] == "Opposite verdicts: v1 helps F1 on adversarial, but hurts F1 on squad."
    )
    cells = [(each.set, each.metric, each.primary) for each in named.comparisons]
    assert cells == [
        ("squad", "f1", True),
        ("squad", "em", False),
        ("adversarial", "f1", False),
        ("adversarial", "em", False),
    ]
    # As one of three secondary comparisons, the same scores get a wider interval.
    assert named.comparisons[2].low < unnamed.contrasts[0].low


@pytest.mark.parametrize(
    ("at", "expected"), [(99, None), (100, 104), (199, 104), (200, 200), (249, 200), (250, 250)]
)
def test_a_validation_counts_from_when_it_was_due(at, expected):
    curve = [CurvePoint(examples=n, minutes=0, em=0, f1=0, avna=0) for n in (104, 200, 250)]
    record = RunRecord.model_construct(config={"trainer": {"validate_every": 100}}, curve=curve)
    assert getattr(point_at(record, at), "examples", None) == expected


def test_learning_speed_covers_the_articles_only_where_every_curve_has_their_sums():
    def run(sums, kept=True):
        articles = {"f1_sums": sums, "questions": [2, 2, 2]} if kept else None
        point = CurvePoint(examples=9, minutes=0, em=0, f1=sum(sums) / 6, avna=0, articles=articles)
        return RunRecord.model_construct(config={}, curve=[point])

    theirs = [run([10, 10, 10]), run([12, 12, 12])]
    full = early_lead([run([20, 60, 130]), run([22, 62, 132])], theirs, 9, paired=False)
    older = early_lead([run([20, 60, 130]), run([22, 62, 132], False)], theirs, 9, paired=False)
    assert (full.covers_articles, older.covers_articles) == (True, False)
    assert full.difference.estimate == pytest.approx(30) == older.difference.estimate
    assert full.difference.article_variance > 0 == older.difference.article_variance
    assert early_lead(theirs, theirs, 8, paired=False) is None


@pytest.mark.parametrize(
    ("scores", "expected"),
    [
        ([62, 63.5, 20], True),
        ([60, 61, 60.5, 59.6, 52], True),
        ([57.1, 64, 65.8], False),
        ([45.0, 45.01, 46.2], False),
        ([60, 20], False),
    ],
)
def test_a_seed_that_failed_to_learn_is_noticed(scores, expected):
    assert looks_far_from_normal(scores) == expected
