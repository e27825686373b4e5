"""Error rates and power in simulated studies.

`pytest -s` prints the figures in docs/reference/methods.md.
"""

from typing import NamedTuple

import numpy as np
import pytest

from qafeatures.evaluation.intervals import (
    ALPHA,
    ArticleScores,
    Verdict,
    by_article,
    corrected_alpha,
    fixed_difference,
    independent_difference,
    judge,
    paired_difference,
)


class Regime(NamedTuple):
    """Standard deviations, in F1. Each variant draws its own effects."""

    seed: float = 0.5
    #: The variant's seed effect, where it differs from the reference's.
    variant_seed: float | None = None
    #: A seed effect that all the variants share, as through the order of the data.
    shared_seed: float = 0.0
    article: float = 1.0
    #: Of one question's score between runs.
    noise: float = 25.0
    articles: int = 32
    #: Of the logarithm of an article's size.
    inequality: float = 0.5


REGIMES = {
    "mixed": Regime(),
    "noise only": Regime(seed=0, article=0),
    "seeds dominate": Regime(seed=2),
    "one unstable variant": Regime(seed=0.3, variant_seed=1.5),
    "shared seed effect": Regime(shared_seed=1),
    "16 articles dominate": Regime(seed=0.1, article=3, articles=16),
    "16 very unequal articles": Regime(article=3, articles=16, inequality=1),
}


def draw_study(rng, regime, seeds, effects):
    """A reference, then one variant for each effect, on a new sample of articles."""
    sizes = np.ceil(210 * rng.lognormal(0, regime.inequality, regime.articles))
    shared = rng.normal(60, 6, regime.articles) + rng.normal(0, regime.shared_seed, (seeds, 1))
    spreads = [regime.seed] + [regime.variant_seed or regime.seed] * len(effects)
    return [
        ArticleScores(
            shared
            + effect
            + rng.normal(0, spread, (seeds, 1))
            + rng.normal(0, regime.article, regime.articles)
            + rng.normal(0, regime.noise, shared.shape) / np.sqrt(sizes),
            sizes / sizes.sum(),
        )
        for effect, spread in zip([0, *effects], spreads, strict=True)
    ]


def covers(difference, truth):
    low, high = difference.interval(ALPHA)
    return low <= truth <= high


@pytest.mark.parametrize("seeds", [3, 5])
@pytest.mark.parametrize("name", REGIMES)
def test_coverage_and_false_verdicts(name, seeds):
    rng = np.random.default_rng(seeds)
    covered, fooled = [], []
    for _ in range(500):
        reference, *variants = draw_study(rng, REGIMES[name], seeds, [0] * 6)
        differences = [independent_difference(variant, reference) for variant in variants]
        covered += [covers(difference, 0) for difference in differences[:3]]
        # With no margin, "negligible" hides no false verdict.
        verdicts = {judge(*found.interval(corrected_alpha(6)), margin=0) for found in differences}
        fooled.append(verdicts != {Verdict.CANNOT_TELL})
    print(f"\n{name}, {seeds} seeds: covers {np.mean(covered):.1%}, false {np.mean(fooled):.1%}")
    assert np.mean(covered) >= 0.93
    assert np.mean(fooled) <= 0.07


@pytest.mark.parametrize(("seeds", "floors"), [(3, (0.98, 0.3)), (5, (0.99, 0.99))])
def test_power(seeds, floors):
    rng = np.random.default_rng(seeds)
    effects, found = [1, 2, 3, 4], []
    for _ in range(400):
        reference, *variants = draw_study(rng, REGIMES["mixed"], seeds, effects)
        differences = [independent_difference(variant, reference) for variant in variants]
        found.append(
            [
                [judge(*one.interval(corrected_alpha(count)), 1) == "helps" for one in differences]
                for count in (1, 6)
            ]
        )
    power = np.mean(found, axis=0)
    print(f"\npower for {effects} F1, {seeds} seeds: 1 contrast {power[0]}, 6 {power[1]}")
    assert (power[:, -1] >= floors).all()


def test_right_or_wrong_answers_and_unequal_numbers_of_seeds():
    """Scores of 0 or 100 are far from normal. Both sides are alike, so the truth is 0."""
    rng = np.random.default_rng(0)
    covered = {"study": [], "rescored": [], "compare": []}
    for _ in range(800):
        documents = np.repeat(np.arange(16), rng.integers(10, 70, 16))
        ease = rng.normal(0.5, 1.5, len(documents))

        def side(seeds, documents=documents, ease=ease):
            skill = ease + rng.normal(0, 0.2, 16)[documents]
            return skill + rng.normal(0, 1, (seeds, len(documents)))

        def scored(skill, documents=documents):
            return by_article(100 * (skill > 0), documents)

        three, five = (side(seeds) + rng.normal(0, 0.1, (seeds, 1)) for seeds in (3, 5))
        trained = rng.normal(0, 0.5, (3, 1))
        rescored = paired_difference(scored(side(3) + trained), scored(side(3) + trained))
        covered["study"].append(covers(independent_difference(scored(three), scored(five)), 0))
        covered["rescored"].append(covers(rescored, 0))
        covered["compare"].append(covers(fixed_difference(scored(side(1)), scored(side(1))), 0))
    rates = {name: float(np.mean(hits)) for name, hits in covered.items()}
    print(f"\nright-or-wrong answers: covers {rates}")
    assert min(rates.values()) >= 0.93
