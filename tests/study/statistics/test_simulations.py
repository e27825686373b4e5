"""Whole studies, simulated. `pytest -s -m slow` prints the figures in docs/reference/methods.md."""

from itertools import product

import numpy as np
import pytest
from scipy.special import stdtrit

from qafeatures.evaluation.intervals import (
    ArticleScores,
    Verdict,
    corrected_alpha,
    independent_difference,
    judge,
)
from qafeatures.study.statistics.comparisons import contrast
from qafeatures.study.statistics.ladder import LOOKS, RUNGS, ContrastScores, Ladder
from qafeatures.study.statistics.standing import Standing
from qafeatures.study.storage.manifest import Variant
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
    (0, 1, 0),
]
_FINE_TUNED = [
    Variant(name=f"v{n}", reference="v0" if n else None, starts_from="a" * 64) for n in range(3)
]
#: Tuning often picks by luck, and samples differ a lot. Fine-tuned runs are paired, whether their
#: seed gives them much in common or nothing.
DESIGNS = {
    "tuning": {"tune": {"lr": [1, 2, 3]}},
    "sizes": {"sizes": [2, 8], "sample": 3},
    "fine-tuning, shared luck": {"variants": _FINE_TUNED, "sample": 3},
    "fine-tuning, own luck": {"variants": _FINE_TUNED},
}


def repeats(quick, thorough):
    return pytest.mark.parametrize(
        "studies", [quick, pytest.param(thorough, marks=pytest.mark.slow)]
    )


def allowed(studies):
    """A simulation can only show that the rate is not clearly above 5%."""
    return 0.05 + 2 * np.sqrt(0.05 * 0.95 / studies)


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


def intervals(sides, seeds, precision=None):
    """Each contrast's interval, and the runs that they took."""
    reference, *variants = sides
    if seeds == "auto":
        contrasts = [
            ContrastScores((n, 0), (variant, reference)) for n, variant in enumerate(variants, 1)
        ]
        ladder = Ladder(contrasts, range(len(sides)), 1, len(variants), precision=precision)
        return [ladder.looks[place].interval for place in range(len(contrasts))], ladder.runs
    found = (independent_difference(v.first(seeds), reference.first(seeds)) for v in variants)
    return [each.interval(corrected_alpha(len(variants))) for each in found], seeds * len(sides)


def is_right(interval, gain):
    right = {Verdict.HELPS: gain > 0, Verdict.HURTS: gain < 0, Verdict.NEGLIGIBLE: abs(gain) <= 1}
    return right.get(judge(*interval, 1), False)


@repeats(100, 1000)
@pytest.mark.parametrize(
    ("name", "verdicts", "runs"), [("like smith", 2.1, 48), ("stable", 3.4, 50), ("clear", 3.9, 21)]
)
def test_the_ladder_reaches_verdicts_within_a_budget(name, verdicts, runs, studies):
    rng, (_, variants, _) = np.random.default_rng(0), STUDIES[name]
    outcomes = {seeds: [] for seeds in ("auto", 3, 5, 9)[: 1 if studies < 1000 else None]}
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


def looks(luck, articles, seeds, alpha):
    """The estimates and half-widths of many studies at once. The arrays are (studies, sides, n)."""
    ours, theirs = luck[:, 1:, : seeds[0]], luck[:, :1, : seeds[1]]
    gaps = articles[:, 1:] - articles[:, :1]
    squares = (
        stdtrit(each.shape[-1] - 1, 1 - alpha / 2) ** 2 * each.var(axis=-1, ddof=1) / each.shape[-1]
        for each in (ours, theirs, gaps)
    )
    return ours.mean(axis=-1) - theirs.mean(axis=-1) + gaps.mean(axis=-1), np.sqrt(sum(squares))


@repeats(2000, 20_000)
@pytest.mark.parametrize("regime", NO_EFFECT, ids=str)
def test_no_rule_for_stopping_makes_the_intervals_miss_too_often(regime, studies):
    """A ladder's interval misses only if one of its looks does. So the chance of a miss at any
    pair of rungs is a bound, whatever the gains, the margin and the precision."""
    rng, (reference_sd, variant_sd, article_sd) = np.random.default_rng(0), regime
    luck = rng.normal(size=(studies, 7, RUNGS[-1])) * np.c_[[reference_sd, *[variant_sd] * 6]]
    articles = rng.normal(0, article_sd * np.sqrt(ARTICLES / 2), (studies, 7, ARTICLES))
    weights = np.full(ARTICLES, 1 / ARTICLES)
    theirs, ours = (ArticleScores(luck[0, n, :, None] + articles[0, n], weights) for n in (0, 1))
    real = independent_difference(ours.first(3), theirs.first(9))
    quick = [each.item() for each in looks(luck[:1, :2], articles[:1, :2], (3, 9), 0.01)]
    assert quick == pytest.approx([real.estimate, real.half_width(0.01)])

    def missed(contrasts, pairs, factor=1):
        sides, alpha = slice(contrasts + 1), corrected_alpha(contrasts * factor)
        found = (looks(luck[:, sides], articles[:, sides], seeds, alpha) for seeds in pairs)
        return np.any([abs(estimate) > half for estimate, half in found], axis=(0, 2)).mean()

    rates = {f"ladder, {m}": missed(m, product(RUNGS, RUNGS), LOOKS) for m in (1, 6)}
    rates |= {f"{seeds} seeds": missed(6, [(seeds, seeds)]) for seeds in (3, 5)}
    print(f"\n{regime}:", {name: f"{rate:.1%}" for name, rate in rates.items()})
    assert max(rates.values()) <= allowed(studies)


@repeats(30, 1000)
@pytest.mark.parametrize(
    ("regime", "contrasts"),
    [((0.5, 0.5, 0.2), 1), ((0.1, 1, 0.05), 1), ((0.5, 0.5, 0.2), 6)],
    ids=str,
)
def test_climbing_to_a_precision_keeps_the_error_rate(regime, contrasts, studies):
    """The gains are clear at once, so it is the widths that decide when to stop. That favours
    seeds which agree by luck."""
    rng, (reference_sd, variant_sd, article_sd) = np.random.default_rng(0), regime
    missed, precise, runs = np.zeros((3, studies))
    for number in range(studies):
        sides = draw(rng, reference_sd, [(20, variant_sd)] * contrasts, article_sd)
        ends, runs[number] = intervals(sides, "auto", precision=1)
        missed[number] = any(not low <= 20 <= high for low, high in ends)
        precise[number] = np.mean(np.ptp(ends, axis=1) <= 2)
    print(f"\n{regime}, {contrasts} contrasts: {missed.mean():.1%} missed,", end=" ")
    print(f"{precise.mean():.0%} within ±1, in {runs.mean():.0f} runs")
    assert missed.mean() <= allowed(studies)


@repeats(15, 1500)
@pytest.mark.parametrize("seeds", [{"seeds": [1, 2, 3]}, LADDER], ids=["3 seeds", "ladder"])
@pytest.mark.parametrize("kind", DESIGNS)
def test_tuning_and_pairing_keep_the_error_rate(kind, seeds, studies):
    def truth(run, _=None):
        return 0.4 * (run.setting or 0) + (run.size or 0)

    misses = 0
    for number in range(studies):
        world = Invented(truth, (1.5, 0.5, 1.5), world=number, **DESIGNS[kind], **seeds)
        standing = Standing(world.complete())
        for row in standing.contrasts:
            ours, theirs = (truth(side[0].run) for side in standing.compared(row))
            found = contrast(standing, row)
            if not found.low <= ours - theirs <= found.high:
                misses += 1
                break
    print(f"\n{kind}, {len(seeds['seeds'])} seeds at most: {misses / studies:.1%}")
    assert misses / studies <= allowed(studies)
