"""An interval for a difference in mean score over both seeds and questions, and its verdict.

A run's score on an article is modelled as the variant's mean, plus an effect of the seed, an
effect of the article, and noise that belongs to that pair. The half-width is

    sqrt(Σ t(n - 1)² · s² / n  +  t(article df)² · max(0, V_article - V_noise))

The sum is over the sides, each with n runs whose overall scores have the variance s². V_article is
the jackknife variance of the difference on leaving out one article at a time. Both contain the
noise, so V_noise, the same jackknife on what is left after seed and article effects, is taken off.

Each part keeps its own t quantile, as Banerjee's interval does. Welch's estimated degrees of
freedom let a noisy side whose three seeds agree by luck borrow the other parts' degrees, which is
too bold in the tails where a corrected interval lies.
"""

from bisect import bisect_left
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import lru_cache
from math import inf, isfinite, sqrt

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import stdtrit

Floats = NDArray[np.float64]

#: Scores run from 0 to 100, so no two of them differ by more.
LARGEST_DIFFERENCE = 100.0
_NO_SPREAD = 1e-9


@dataclass(frozen=True)
class Estimate:
    """A score or a difference of scores, with its confidence interval.

    Where there is too little data for an interval, its ends are infinite.
    """

    value: float
    low: float = -inf
    high: float = inf

    @property
    def has_interval(self) -> bool:
        return isfinite(self.low) and isfinite(self.high)

    def to_json(self, name: str = "value") -> dict[str, float | None]:
        """The value under the key `name`, and `low` and `high`, which are None if unknown."""
        low, high = (self.low, self.high) if self.has_interval else (None, None)
        return {name: self.value, "low": low, "high": high}


@dataclass(frozen=True)
class ArticleScores:
    """Some runs' scores, averaged within each article."""

    #: Each run's mean score on each article: (seeds, articles).
    means: Floats
    #: Each article's share of the questions.
    weights: Floats
    #: How many questions there are, where that is known.
    questions: float = inf

    @property
    def runs(self) -> Floats:
        """Each run's mean score over all the questions."""
        return self.means @ self.weights

    def first(self, seeds: int) -> "ArticleScores":
        """The scores of only the first `seeds` runs."""
        return replace(self, means=self.means[:seeds])


@dataclass(frozen=True)
class Difference:
    """A difference in mean score, with the variances from which its interval is computed."""

    estimate: float
    #: (variance of one run's score, number of runs) for each independent group of runs. Empty when
    #: the runs are taken as given.
    seed_groups: tuple[tuple[float, int], ...]
    #: The variance that no number of seeds would remove.
    article_variance: float
    article_df: float

    def half_width(self, alpha: float, seeds: int | None = None) -> float:
        """With `seeds`, the half-width to expect from that many runs of each variant."""
        groups = [(variance, seeds or count) for variance, count in self.seed_groups]
        seed_part = sum(_t(count - 1, alpha) ** 2 * variance / count for variance, count in groups)
        return sqrt(seed_part + _t(self.article_df, alpha) ** 2 * self.article_variance)

    def with_seeds(self, *counts: int) -> "Difference":
        """The same estimates, as if each group had that many runs."""
        groups = zip((variance for variance, _ in self.seed_groups), counts, strict=True)
        return Difference(self.estimate, tuple(groups), self.article_variance, self.article_df)

    def interval(self, alpha: float, largest: float = LARGEST_DIFFERENCE) -> tuple[float, float]:
        """The ends of the interval that misses with probability `alpha`, within ± `largest`."""
        half_width = self.half_width(alpha)
        low, high = self.estimate - half_width, self.estimate + half_width
        return max(low, -largest), min(high, largest)

    def with_interval(self, alpha: float, largest: float = LARGEST_DIFFERENCE) -> Estimate:
        """The difference together with its `interval`."""
        return Estimate(self.estimate, *self.interval(alpha, largest))


def mean_difference(
    after: ArrayLike,
    before: ArrayLike,
    documents: ArrayLike,
    alpha: float,
    largest: float = LARGEST_DIFFERENCE,
) -> Estimate:
    """The mean of `after - before` over two or more questions, with an interval over documents.

    Args:
        after: Each question's score, from 0 to 100.
        before: Each question's score to compare with.
        documents: Each question's document, by name or number.
        alpha: The chance that the interval misses the true difference.
        largest: The interval is cut off at plus and minus this.
    """
    sides = (by_article(side, documents) for side in (after, before))
    return fixed_difference(*sides).with_interval(alpha, largest)


def mean_score(scores: ArrayLike, documents: ArrayLike, alpha: float) -> Estimate:
    """The mean of two or more questions' scores, with an interval over their documents."""
    mean = mean_difference(scores, np.zeros(np.shape(scores)), documents, alpha)
    return replace(mean, low=max(0.0, mean.low))


def by_article(scores: ArrayLike, documents: ArrayLike) -> ArticleScores:
    """Average (seeds, questions) scores within each question's document.

    One document is no sample of documents, so then each question counts as its own.
    """
    _, articles = np.unique(documents, return_inverse=True)
    if not articles.any():
        articles = np.arange(len(articles))
    sizes = np.bincount(articles)
    sums = np.array([np.bincount(articles, weights=row) for row in np.atleast_2d(scores)])
    return ArticleScores(sums / sizes, sizes / sizes.sum(), len(articles))


def independent_difference(variant: ArticleScores, reference: ArticleScores) -> Difference:
    """For separately trained models, with two seeds or more on each side.

    Runs that have the same seed share little but the order of their data, so they are not paired.
    Whatever they do share makes this interval wider than it need be, not narrower.
    """
    return _difference([variant.means, -reference.means], variant)


def paired_difference(variant: ArticleScores, reference: ArticleScores) -> Difference:
    """For two or more runs that belong together row for row: the same trained models decoded in
    two ways, or models trained on the same samples of the data or from the same weights."""
    return _difference([variant.means - reference.means], variant)


def difference(variant: ArticleScores, reference: ArticleScores, paired: bool) -> Difference:
    """Whichever of `paired_difference` and `independent_difference` fits the runs."""
    return (paired_difference if paired else independent_difference)(variant, reference)


def fixed_difference(variant: ArticleScores, reference: ArticleScores) -> Difference:
    """For two fixed sets of predictions. The interval covers the sample of questions alone."""
    weights = variant.weights
    gaps = variant.means.mean(axis=0) - reference.means.mean(axis=0)
    variance = _jackknife(gaps, weights)
    if variance < _NO_SPREAD:
        variance = _one_question(variant)
    return Difference(float(gaps @ weights), (), variance, _article_df(weights))


def lead_over(runs: ArticleScores, given: ArticleScores) -> Difference:
    """The lead of `runs` over one fixed set of predictions, such as a starting model's.

    With a single run, the interval covers the articles alone.
    """
    return (paired_difference if len(runs.means) > 1 else fixed_difference)(runs, given)


def seed_difference(variant: Floats, reference: Floats, paired: bool) -> Difference:
    """From each run's overall score. The interval covers the seeds alone, not the questions."""
    groups = [variant - reference] if paired else [variant, reference]
    spreads = tuple((float(group.var(ddof=1)), len(group)) for group in groups)
    return Difference(float(variant.mean() - reference.mean()), spreads, 0.0, 1.0)


@lru_cache(maxsize=1024)
def _t(df: float, alpha: float) -> float:
    return float(stdtrit(df, 1 - alpha / 2))


def _difference(groups: Sequence[Floats], scores: ArticleScores) -> Difference:
    """The sum of the groups' means. Each group is (seeds, articles)."""
    if min(map(len, groups)) < 2:
        raise ValueError("the spread between seeds needs two runs or more")
    weights, gaps = scores.weights, np.sum([group.mean(axis=0) for group in groups], axis=0)
    noise = sum(
        _jackknife(group - group.mean(axis=0), weights) / (len(group) * (len(group) - 1))
        for group in groups
    )
    seeds = tuple((float((group @ weights).var(ddof=1)), len(group)) for group in groups)
    articles = max(0.0, _jackknife(gaps, weights) - noise)
    if not gaps.any() or articles + sum(variance for variance, _ in seeds) < _NO_SPREAD:
        articles = _one_question(scores)
    return Difference(float(gaps @ weights), seeds, articles, _article_df(weights))


def _one_question(scores: ArticleScores) -> float:
    """The variance to take where none is seen, since one more question might show some."""
    return (LARGEST_DIFFERENCE / scores.questions) ** 2


def _jackknife(values: Floats, weights: Floats) -> float:
    """The variance of a weighted mean over the last axis, summed over any rows."""
    if len(weights) < 2:
        raise ValueError("the spread between questions needs two of them or more")
    shifts = (values - (values @ weights)[..., None]) * weights / (1 - weights)
    return float((shifts**2).sum()) * (len(weights) - 1) / len(weights)


def _article_df(weights: Floats) -> float:
    """Articles of unequal size are worth fewer equal ones: Kish's effective number, less one."""
    return max(1.0, 1 / float(weights @ weights) - 1)


#: The chance that any of a study's intervals misses its true difference.
ALPHA = 0.05
#: Needing more seeds than this is reported as needing more test data.
MOST_SEEDS = 1000
#: With fewer articles than this, an interval comes with a warning.
FEW_ARTICLES = 10


class Verdict(StrEnum):
    """What an interval shows about a change."""

    HELPS = "helps"
    HURTS = "hurts"
    NEGLIGIBLE = "negligible"
    CANNOT_TELL = "cannot tell"


def few_articles_note(documents: Iterable[object]) -> str | None:
    """A warning to show beside intervals, given each question's document, if they are too few."""
    articles = len(set(documents))
    if articles == 1:
        return "the questions are all on one article, so the intervals hold for that one alone."
    if articles < FEW_ARTICLES:
        return f"the questions are on only {articles} articles, so the intervals are rough."
    return None


def corrected_alpha(contrasts: int) -> float:
    """Bonferroni's correction, which holds however the contrasts depend on one another."""
    return ALPHA / max(1, contrasts)


def judge(low: float, high: float, margin: float) -> Verdict:
    """A difference that is surely inside the margin is negligible, even if it is surely not 0."""
    if -margin <= low and high <= margin:
        return Verdict.NEGLIGIBLE
    if low > 0:
        return Verdict.HELPS
    return Verdict.HURTS if high < 0 else Verdict.CANNOT_TELL


def seeds_needed(difference: Difference, margin: float, alpha: float) -> int | None:
    """The fewest seeds for each variant that give a verdict, if the estimates stay as they are.

    None means that the spread between articles is too large, which only more test data reduces.
    """

    def settles(seeds: int) -> bool:
        half_width = difference.half_width(alpha, seeds)
        low, high = difference.estimate - half_width, difference.estimate + half_width
        return judge(low, high, margin) != Verdict.CANNOT_TELL

    counts = range(min(count for _, count in difference.seed_groups) + 1, MOST_SEEDS + 1)
    position = bisect_left(counts, True, key=settles)
    return counts[position] if position < len(counts) else None
