import numpy as np
import pytest
from scipy import stats

from qafeatures.evaluation.intervals import (
    Difference,
    by_article,
    fixed_difference,
    independent_difference,
    judge,
    paired_difference,
    seeds_needed,
)

DOCUMENTS = [0, 0, 0, 1, 2, 2]
EASE = np.array([10, 30, 50, 0, 20, 5])


def runs(*levels):
    return by_article(np.array(levels)[:, None] + EASE, DOCUMENTS)


def test_with_seed_effects_alone_it_is_a_t_interval():
    first, second = [3, 5, 9], [1, 2, 2.5, 4]
    each = [stats.t.ppf(0.995, len(side) - 1) * stats.sem(side) for side in (first, second)]
    found = independent_difference(runs(*first), runs(*second))
    assert found.half_width(0.01) == pytest.approx(np.hypot(*each))
    paired = stats.ttest_rel(first, second[:3]).confidence_interval(0.95)
    found = paired_difference(runs(*first), runs(*second[:3]))
    assert found.interval(0.05) == pytest.approx(tuple(paired))


def test_the_jackknife_equals_leaving_out_each_article():
    rng = np.random.default_rng(0)
    documents = rng.integers(0, 7, 90)
    a, b = rng.uniform(0, 100, (2, 90))
    shifts = [(a - b)[documents != left].mean() - (a - b).mean() for left in range(7)]
    found = fixed_difference(by_article(a, documents), by_article(b, documents))
    assert found.estimate == pytest.approx((a - b).mean())
    assert found.article_variance == pytest.approx(6 / 7 * np.square(shifts).sum())


def test_in_one_article_the_questions_are_the_sample():
    a, b = [60, 0, 50, 100, 80], [0, 0, 100, 50, 80]
    found = fixed_difference(by_article(a, ["x"] * 5), by_article(b, ["x"] * 5))
    assert found.interval(0.05) == pytest.approx(tuple(stats.ttest_rel(a, b).confidence_interval()))


def test_an_interval_stops_at_the_largest_possible_difference():
    two_articles = fixed_difference(by_article([100, 0], [0, 1]), by_article([0, 50], [0, 1]))
    assert two_articles.interval(0.05) == (-100, 100)
    assert paired_difference(runs(89, 91), runs(0, 0)).interval(0.05) == pytest.approx(
        (90 - 12.7062, 100)
    )


def test_identical_runs_differ_by_nothing():
    found = independent_difference(runs(1, 1), runs(1, 1))
    assert (found.estimate, found.seed_groups) == (0, ((0, 2), (0, 2)))
    assert found.article_variance == pytest.approx((100 / len(DOCUMENTS)) ** 2)


def test_one_seed_is_refused():
    with pytest.raises(ValueError, match="two runs"):
        independent_difference(runs(1), runs(1, 2))


@pytest.mark.parametrize(
    ("low", "high", "verdict"),
    [
        (0.1, 3, "helps"),
        (-3, -0.1, "hurts"),
        (-0.9, 0.9, "negligible"),
        (0.1, 0.9, "negligible"),
        (-0.1, 1.1, "cannot tell"),
    ],
)
def test_verdicts(low, high, verdict):
    assert judge(low, high, margin=1) == verdict


@pytest.mark.parametrize("estimate", [0.1, 1.2, -1.2])
def test_the_seeds_needed_are_the_fewest_that_give_a_verdict(estimate):
    def verdict(seeds):
        return judge(*Difference(estimate, ((1, seeds), (2, seeds)), 0.04, 20).interval(0.05), 1)

    needed = seeds_needed(Difference(estimate, ((1, 3), (2, 3)), 0.04, 20), 1, 0.05)
    assert verdict(needed - 1) == "cannot tell" != verdict(needed)


def test_no_number_of_seeds_makes_up_for_few_articles():
    assert seeds_needed(Difference(1.2, ((1, 3), (2, 3)), 1.0, 20), 1, 0.05) is None


@pytest.mark.parametrize(("questions", "verdict"), [(60, "cannot tell"), (2000, "negligible")])
def test_few_questions_cannot_show_that_equal_scores_are_equal(questions, verdict):
    scores = by_article([np.arange(questions) % 3 * 50] * 3, np.arange(questions) % 5)
    assert judge(*paired_difference(scores, scores).interval(0.05), margin=1) == verdict


def test_changes_that_cancel_in_every_run_do_not_make_an_interval_of_no_width():
    ours, theirs = np.zeros((2, 3, 60))
    for seed in range(3):  # each breaks one question, and fixes one of another article
        theirs[seed, seed], ours[seed, (seed + 1) % 5] = 100, 100
    found = paired_difference(*(by_article(side, np.arange(60) % 5) for side in (ours, theirs)))
    assert found.estimate == pytest.approx(0)
    assert judge(*found.interval(0.05), margin=1) == "cannot tell"
