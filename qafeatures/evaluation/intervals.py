"""An interval for a difference in mean score, which covers both the seeds and the questions.

A run's score on an article is modelled as the variant's mean, plus an effect of the seed, an
effect of the article, and noise that belongs to that pair. The half-width is

    sqrt(t(seed df)² · V_seed + t(article df)² · max(0, V_article - V_noise))

V_seed is Welch's variance of the difference, from the runs' overall scores. V_article is the
jackknife variance of the difference on leaving out one article at a time. Both contain the noise,
so V_noise, the same jackknife on what is left after seed and article effects, is taken off once.

Each part keeps its own t quantile. Pooling them under Satterthwaite's degrees of freedom would let
three seeds that agree by luck borrow the articles' many degrees, which is too bold in the tails.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import hypot, sqrt

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import stdtrit

Floats = NDArray[np.float64]

#: Scores run from 0 to 100, so no two of them differ by more.
LARGEST_DIFFERENCE = 100.0


@dataclass(frozen=True)
class ArticleScores:
    #: Each run's mean score on each article: (seeds, articles).
    means: Floats
    #: Each article's share of the questions.
    weights: Floats

    @property
    def runs(self) -> Floats:
        return self.means @ self.weights


@dataclass(frozen=True)
class Difference:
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
        total = sum(variance / count for variance, count in groups)
        seed_part = 0.0
        if total > 0:
            df = 1 / sum((var / count / total) ** 2 / (count - 1) for var, count in groups)
            seed_part = stdtrit(df, 1 - alpha / 2) * sqrt(total)
        article_part = stdtrit(self.article_df, 1 - alpha / 2) * sqrt(self.article_variance)
        return hypot(seed_part, article_part)

    def interval(self, alpha: float) -> tuple[float, float]:
        half_width = self.half_width(alpha)
        low, high = self.estimate - half_width, self.estimate + half_width
        return max(low, -LARGEST_DIFFERENCE), min(high, LARGEST_DIFFERENCE)


def by_article(scores: ArrayLike, documents: ArrayLike) -> ArticleScores:
    """Average (seeds, questions) scores within each question's document.

    One document is no sample of documents, so then each question counts as its own.
    """
    _, articles = np.unique(documents, return_inverse=True)
    if not articles.any():
        articles = np.arange(len(articles))
    sizes = np.bincount(articles)
    sums = np.array([np.bincount(articles, weights=row) for row in np.atleast_2d(scores)])
    return ArticleScores(sums / sizes, sizes / sizes.sum())


def independent_difference(variant: ArticleScores, reference: ArticleScores) -> Difference:
    """For separately trained models, with two seeds or more on each side.

    Runs that have the same seed share little but the order of their data, so they are not paired.
    Whatever they do share makes this interval wider than it need be, not narrower.
    """
    return _difference([variant.means, -reference.means], variant.weights)


def paired_difference(variant: ArticleScores, reference: ArticleScores) -> Difference:
    """For the same two or more trained models, row for row, decoded in two ways."""
    return _difference([variant.means - reference.means], variant.weights)


def fixed_difference(variant: ArticleScores, reference: ArticleScores) -> Difference:
    """For these very predictions: the interval covers the sample of questions alone."""
    weights = variant.weights
    gaps = variant.means.mean(axis=0) - reference.means.mean(axis=0)
    return Difference(float(gaps @ weights), (), _jackknife(gaps, weights), _article_df(weights))


def _difference(groups: Sequence[Floats], weights: Floats) -> Difference:
    """The sum of the groups' means. Each group is (seeds, articles)."""
    if min(map(len, groups)) < 2:
        raise ValueError("the spread between seeds needs two runs or more")
    gaps = np.sum([group.mean(axis=0) for group in groups], axis=0)
    noise = sum(
        _jackknife(group - group.mean(axis=0), weights) / (len(group) * (len(group) - 1))
        for group in groups
    )
    return Difference(
        estimate=float(gaps @ weights),
        seed_groups=tuple((float((group @ weights).var(ddof=1)), len(group)) for group in groups),
        article_variance=max(0.0, _jackknife(gaps, weights) - noise),
        article_df=_article_df(weights),
    )


def _jackknife(values: Floats, weights: Floats) -> float:
    """The variance of a weighted mean over the last axis, summed over any rows."""
    if len(weights) < 2:
        raise ValueError("the spread between questions needs two of them or more")
    shifts = (values - (values @ weights)[..., None]) * weights / (1 - weights)
    return float((shifts**2).sum()) * (len(weights) - 1) / len(weights)


def _article_df(weights: Floats) -> float:
    """Articles of unequal size are worth fewer equal ones: Kish's effective number, less one."""
    return max(1.0, 1 / float(weights @ weights) - 1)
