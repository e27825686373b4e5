"""From an interval to a plain verdict, and what it would take to get one."""

from bisect import bisect_left
from collections.abc import Iterable
from enum import StrEnum

from qafeatures.evaluation.intervals import Difference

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
