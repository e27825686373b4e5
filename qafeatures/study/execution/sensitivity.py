"""The smallest gain that a study's design could detect, worked out before it has any run.

With n runs a side whose F1 has the standard deviation s, a verdict needs a difference over
t(n - 1) · sqrt((s₁² + s₂²) / n). The ratio of the two follows a noncentral t with 2n - 2 degrees of
freedom. What the sample of articles adds is unknown until there are runs, so this is a lower bound.
"""

from collections.abc import Iterator
from math import sqrt

from scipy.special import nctdtrinc, stdtrit

from qafeatures.study.statistics.comparisons import level
from qafeatures.study.statistics.ladder import RUNGS
from qafeatures.study.storage.manifest import Design

POWER = 0.8
#: In F1. Few features add more to a model that already reads.
LIKELY_GAIN = 5


def detectable_gain(spread: float, seeds: int, alpha: float) -> float:
    critical = stdtrit(seeds - 1, 1 - alpha / 2)
    return float(nctdtrinc(2 * seeds - 2, 1 - POWER, critical)) * spread * sqrt(2 / seeds)


def describe_sensitivity(design: Design, spread: float) -> Iterator[str]:
    if not design.family:
        return
    seeds = _most_seeds(design)
    if seeds < 2:
        yield "warning: one seed gives no interval, and so no verdict. Give the study more."
        return
    gain = detectable_gain(spread, seeds, level(design, design.family))
    yield (
        f"If runs differ by {spread:g} F1 (--spread), {seeds} seeds a side detect a gain of "
        f"{gain:.1f} F1 or more, {POWER:.0%} of the time."
    )
    if gain > LIKELY_GAIN:
        more = "Raise max_runs" if design.ladder else "Add seeds"
        advice = "Compare" if design.ladder and seeds == RUNGS[-1] else f"{more}, or compare"
        yield (
            f'warning: few changes gain over {LIKELY_GAIN} F1, so expect "cannot tell". '
            f"{advice} fewer variants."
        )


def _most_seeds(design: Design) -> int:
    """On the ladder, the highest rung that the budget has room for in every row."""
    if not (design.ladder and design.max_runs):
        return len(design.seeds)
    each = (design.max_runs - design.tuning_runs) // len(design.trained_rows)
    return max(rung for rung in RUNGS if rung <= each)
