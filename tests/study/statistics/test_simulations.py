"""Whole studies, simulated. `pytest -s -m slow` prints the figures in docs/studies.md."""

import numpy as np
import pytest

from qafeatures.evaluation.intervals import ArticleScores, independent_difference
from qafeatures.evaluation.verdicts import Verdict, corrected_alpha, judge
from qafeatures.study.statistics.analysis import contrast
from qafeatures.study.statistics.ladder import RUNGS, Duel, Ladder
from qafeatures.study.statistics.standing import Standing
from tests.study.invented import ARTICLES, LADDER, Invented

#: The reference's seed SD, each variant's true gain and seed SD, and the article term's SD.
STUDIES = {
    "like smith": (
        4.6,
        [(4.2, 0.25), (6.6, 0.7), (6.7, 0.4), (2.5, 3), (0.9, 4), (3.5, 3.4)],
        0.35,
    ),
    "stable": (0.5, [(gain, 0.5) for gain in (3, 2, 1.5, 0, -2, 0.5)], 0.3),
    "clear": (0.6, [(9.5, 0.4), (8, 0.4), (4.7, 0.7), (-5.7, 0.6)], 0.4),
}
#: The SDs of the reference's seeds, of the variants' seeds, and of the article term.
NO_EFFECT = [
    (0.5, 0.5, 0.3),
    (4.6, 0.3, 0.3),
    (0.3, 4.6, 0.3),
    (3, 3, 0.1),
    (0.1, 0.1, 1),
    (1.5, 0.3, 0.05),
]


def repeats(quick, thorough):
    return pytest.mark.parametrize(
        "studies", [quick, pytest.param(thorough, marks=pytest.mark.slow)]
    )


def allowed(studies):
    """A quick run can only show that the rate is not clearly above 5%."""
    return 0.05 if studies > 1000 else 0.05 + 2 * np.sqrt(0.05 * 0.95 / studies)


def draw(rng, reference_sd, variants, article_sd):
    """Sixteen seeds of the reference and of each variant, on a new sample of articles."""
    each_article = article_sd * np.sqrt(ARTICLES / 2)  # so that a difference's mean has that SD
    return [
        ArticleScores(
            gain + rng.normal(0, sd, (RUNGS[-1], 1)) + rng.normal(0, each_article, ARTICLES),
            np.full(ARTICLES, 1 / ARTICLES),
        )
        for gain, sd in [(0, reference_sd), *variants]
    ]


def intervals(sides, seeds):
    """Each contrast's interval, and the runs that they took."""
    reference, *variants = sides
    if seeds == "auto":
        duels = [Duel((n, 0), (variant, reference)) for n, variant in enumerate(variants, 1)]
        ladder = Ladder(duels, range(len(sides)), 1, len(variants))
        return [ladder.looks[place].interval for place in range(len(duels))], ladder.runs
    found = (independent_difference(v.first(seeds), reference.first(seeds)) for v in variants)
    return [each.interval(corrected_alpha(len(variants))) for each in found], seeds * len(sides)


def is_right(interval, gain):
    right = {Verdict.HELPS: gain > 0, Verdict.HURTS: gain < 0, Verdict.NEGLIGIBLE: abs(gain) <= 1}
    return right.get(judge(*interval, 1), False)


@repeats(200, 2000)
@pytest.mark.parametrize(
    ("name", "verdicts", "runs"), [("like smith", 2.3, 47), ("stable", 3.5, 50), ("clear", 3.9, 21)]
)
def test_the_ladder_reaches_verdicts_within_a_budget(name, verdicts, runs, studies):
    rng, (_, variants, _) = np.random.default_rng(0), STUDIES[name]
    outcomes = {seeds: [] for seeds in ("auto", 3, 5, 7, 9)[: 1 if studies < 1000 else None]}
    for _ in range(studies):
        sides = draw(rng, *STUDIES[name])
        for seeds, found in outcomes.items():
            ends, used = intervals(sides, seeds)
            found.append((sum(map(is_right, ends, (gain for gain, _ in variants))), used))
    means = {seeds: np.mean(found, axis=0) for seeds, found in outcomes.items()}
    print(
        f"\n{name}:",
        {seeds: f"{right:.2f} in {used:.0f}" for seeds, (right, used) in means.items()},
    )
    assert means["auto"][0] >= verdicts
    assert means["auto"][1] <= runs


@repeats(150, 4000)
@pytest.mark.parametrize("regime", NO_EFFECT, ids=str)
def test_with_no_effect_an_interval_seldom_misses(regime, studies):
    rng, (reference_sd, variant_sd, article_sd) = np.random.default_rng(0), regime
    misses = {"auto": 0, 3: 0, 5: 0}
    for _ in range(studies):
        sides = draw(rng, reference_sd, [(0, variant_sd)] * 6, article_sd)
        for seeds in misses:
            misses[seeds] += any(not low <= 0 <= high for low, high in intervals(sides, seeds)[0])
    print(f"\n{regime}:", {seeds: f"{count / studies:.1%}" for seeds, count in misses.items()})
    assert max(misses.values()) / studies <= allowed(studies)


@repeats(40, 1500)
@pytest.mark.parametrize("seeds", [{"seeds": [1, 2, 3]}, LADDER], ids=["3 seeds", "ladder"])
@pytest.mark.parametrize("kind", ["tuning", "sizes"])
def test_tuning_and_sizes_keep_the_error_rate(kind, seeds, studies):
    """Each row's settings differ a little, so tuning often picks by luck. Samples differ a lot."""

    def truth(run, _=None):
        return 0.4 * (run.setting or 0) + (run.size or 0)

    options = {"tune": {"lr": [1, 2, 3]}} if kind == "tuning" else {"sizes": [2, 8], "sample": 3}
    misses = 0
    for number in range(studies):
        world = Invented(truth, (1.5, 0.5, 1.5), world=number, **options, **seeds)
        standing = Standing(world.complete())
        for row in standing.contrasts:
            ours, theirs = (truth(side[0].run) for side in standing.compared(row))
            found = contrast(standing, row)
            if not found.low <= ours - theirs <= found.high:
                misses += 1
                break
    print(f"\n{kind}, {len(seeds['seeds'])} seeds at most: {misses / studies:.1%}")
    assert misses / studies <= allowed(studies)
