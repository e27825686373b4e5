from pathlib import Path

import numpy as np
import pytest
from scipy import stats

from qafeatures.evaluation.intervals import ArticleScores, judge
from qafeatures.study.statistics.analysis import analyse
from qafeatures.study.statistics.ladder import ContrastScores, Ladder, StopReason
from qafeatures.study.statistics.standing import Standing
from qafeatures.study.storage.folder import StudyFolder
from qafeatures.study.storage.manifest import StudyRow, Variant
from tests.study.invented import LADDER, Invented

ROOT = Path(__file__).parents[3]

#: Sixteen seeds' luck. Each rung's first seeds have a mean of zero.
LUCK = np.array([-1, 0, 1, -1, 1, -1, 1, -1, 1, 0, -1, 1, -1, 1, -1, 1])


def scores(runs):
    return ArticleScores(np.repeat(np.array(runs, float)[:, None], 4, axis=1), np.full(4, 0.25))


def climb(reference, *variants, ready=16, paired=False, margin=1, sound=None, **limits):
    theirs = scores(reference[:ready])
    duels = [
        ContrastScores(
            (n, 0), (scores(runs[:ready]), theirs), paired, ((sound or {}).get(n, 16), 16)
        )
        for n, runs in enumerate(variants, 1)
    ]
    return Ladder(duels, range(len(variants) + 1), margin, len(variants), **limits)


def test_a_clear_gain_stops_on_the_first_rung_with_banerjees_interval():
    ladder = climb(0.1 * LUCK, 10 + 0.2 * LUCK, 20 + 0.1 * LUCK)
    assert (ladder.runs, ladder.stops) == (9, {0: StopReason.DECIDED, 1: StopReason.DECIDED})
    half = stats.t.ppf(1 - 0.05 / (4 * 2) / 2, 2) * np.hypot(0.1, 0.2) / np.sqrt(3)
    assert ladder.looks[0].interval == pytest.approx((10 - half, 10 + half))


def test_runs_go_to_the_noisy_side():
    assert climb(3 * LUCK, 5 + 0.1 * LUCK).rungs == {0: 9, 1: 3}
    assert climb(0.1 * LUCK, 5 + 3 * LUCK).rungs == {0: 3, 1: 9}


def test_a_decided_contrast_narrows_while_its_reference_climbs_and_asks_for_nothing():
    sides = LUCK, 30 + 0.1 * LUCK, 2.6 + 0.1 * LUCK
    first, last = climb(*sides, ready=3), climb(*sides)
    assert first.stops == {0: StopReason.DECIDED}
    assert (last.rungs[1], last.looks[0].seeds) == (3, (3, last.rungs[0]))
    assert np.ptp(last.looks[0].interval) < np.ptp(first.looks[0].interval) / 2


def test_a_verdict_stays_when_its_interval_shrinks_into_the_margin():
    look = climb(0.04 * LUCK, 0.8 + 0.04 * LUCK, precision=0.1).looks[0]
    assert (look.verdict, judge(*look.interval, 1)) == ("helps", "negligible")


def test_a_precision_is_climbed_to_unless_it_is_out_of_reach():
    sides = 0.5 * LUCK, 20 + 0.5 * LUCK
    assert climb(*sides).runs == 6
    reached, hopeless = climb(*sides, precision=1), climb(*sides, precision=0.1)
    assert (reached.stops, reached.looks[0].is_within(1)) == ({0: StopReason.DECIDED}, True)
    assert not climb(*sides, precision=1, budget=reached.runs - 1).looks[0].is_within(1)
    assert (hopeless.rungs[1], hopeless.stops) == (5, {0: StopReason.BEYOND_POWER})
    assert hopeless.looks[0].verdict == "helps"


def test_a_stored_ladder_replays_to_its_own_runs():
    results = analyse(StudyFolder(ROOT / "results/wu").read())
    assert results.standing.asked().keys() == results.study.records.keys()
    wu = results.contrast_of("wu")
    assert (wu.seeds, wu.verdict, wu.stopped) == ((16, 3), "helps", "decided")
    ours, theirs = (results.variants[n].scores["test"]["f1"] for n in (3, 0))
    assert wu.difference == pytest.approx(ours.mean - theirs.mean)


def test_an_uncorrected_interval_is_that_of_a_lone_contrast_with_fixed_seeds():
    (fixed,), (climbed,) = (
        analyse(Invented(lambda run, _: 30 * int(run.variant[1]), **seeds).finished()).contrasts
        for seeds in ({}, LADDER)
    )
    assert (climbed.alone_low, climbed.alone_high) == (fixed.low, fixed.high)


def test_it_stops_at_the_first_step_that_does_not_fit():
    ladder = climb(3 * LUCK, 5 + 0.1 * LUCK, budget=11)
    assert (ladder.rungs, ladder.stops) == ({0: 5, 1: 3}, {0: StopReason.OUT_OF_BUDGET})


def test_it_gives_up_on_the_hopeless_but_not_while_the_reference_has_three_seeds():
    ladder = climb(0.01 * LUCK, 3 * LUCK)
    assert ladder.stops == {0: StopReason.BEYOND_POWER}
    assert ladder.rungs[0] == 5
    assert climb(3 * LUCK, 3 * LUCK).runs == 8


def test_paired_sides_rise_together_and_their_shared_luck_cancels():
    ladder = climb(9 * LUCK, 2 + 9.5 * LUCK, paired=True)
    assert (ladder.rungs, ladder.stops) == ({0: 5, 1: 5}, {0: StopReason.DECIDED})


def test_an_interval_never_widens():
    later = np.where(np.arange(16) < 3, 0.1, 4) * LUCK
    first, last = (climb(later, 0.5 + later, ready=n).looks[0] for n in (3, 16))
    assert (first.seeds != last.seeds, first.interval) == (True, last.interval)


def test_looks_with_nothing_in_common_give_the_latest_and_a_warning():
    reference = np.r_[0, 0.01, -0.01, [8, 8.1] * 6, 8]
    look = climb(reference, 0.01 * LUCK, margin=0).looks[0]
    assert look.inconsistent
    assert look.interval[1] < -0.5


def test_it_waits_for_a_steps_runs_and_forecasts_the_next():
    ladder = climb(3 * LUCK, 5 + 0.1 * LUCK, ready=3)
    assert (ladder.waiting.rungs, ladder.waiting.narrows, ladder.stops) == ({0: 5}, [0], {})
    assert [step.rungs for step in ladder.forecast()] == [{0: 9}]
    assert ladder.rungs == {0: 3, 1: 3}


def test_a_failed_seed_stops_its_own_row_and_is_not_replaced():
    ladder = climb(0.1 * LUCK, 5 + 3 * LUCK, 5 + 3 * LUCK, sound={1: 3})
    assert (ladder.rungs[1], ladder.stops) == (3, {0: StopReason.FAILED, 1: StopReason.DECIDED})


def test_a_failed_rescoring_stops_no_other_row():
    names = [("v0", None, None), ("v1", "v0", None), ("v2", "v0", "v0")]
    variants = [Variant(name=a, reference=b, rescores=c) for a, b, c in names]
    study = Invented(
        lambda run, _: 40 * (run.variant == "v1"), variants=variants, **LADDER
    ).complete()
    (run,) = (run for run in study.records if (run.variant, run.seed) == ("v2", 3))
    del study.records[run]
    study.failures[run] = "it broke"
    results = analyse(study)
    assert [each.stopped for each in results.contrasts] == [StopReason.DECIDED, StopReason.FAILED]
    assert {each.verdict for each in results.comparisons_of(StudyRow("v2"))} == {None}


def test_a_row_that_is_given_up_says_whether_seeds_or_data_would_settle_it():
    (found,) = analyse(
        Invented(lambda run, _: 2 * int(run.variant[1]), (6, 6), **LADDER).finished()
    ).contrasts
    assert (found.stopped, found.needs_more_test_data) == (StopReason.BEYOND_POWER, False)
    assert found.seeds_needed > 16


def test_records_off_the_path_change_nothing():
    world = Invented(lambda run, _: 3 * int(run.variant[1]), (3, 0.3, 0.5), **LADDER)
    needed, everything = world.finished(), world.complete()
    assert len(needed.records) < len(everything.records)
    assert analyse(needed).comparisons == analyse(everything).comparisons
    assert analyse(needed).variants == analyse(everything).variants


def test_a_rescored_variant_shares_its_sources_rung_and_tuning():
    variants = [Variant(name="v0"), Variant(name="v1", reference="v0", rescores="v0")]
    tune = {"lr": [1, 2, 3]}
    world = Invented(lambda run, _: 20 * (run.setting == 1), variants=variants, tune=tune, **LADDER)
    results = analyse(world.finished())
    assert [variant.setting for variant in results.variants] == [{"lr": 2}] * 2
    assert results.contrasts[0].paired
    assert results.standing.ladder.rungs.keys() == {StudyRow("v0")}


def test_tuning_comes_first_counts_against_the_budget_and_passes_over_a_failed_setting():
    world = Invented(
        lambda run, _: 9 * run.setting, (3, 3), tune={"lr": [1, 2]}, max_runs=11, **LADDER
    )
    study = world.started()
    trials = list(Standing(study).wanted())
    assert [run.seed for run in trials] == [99] * 4
    study.records.update({run: world.record(run) for run in trials[:3]})
    study.failures[trials[3]] = "it diverged"
    assert {(run.variant, run.setting) for run in Standing(study).wanted()} == {
        ("v0", 1),
        ("v1", 0),
    }
    finished = world.finished()
    assert (len(finished.records), analyse(finished).contrasts[0].stopped) == (10, "out of budget")
