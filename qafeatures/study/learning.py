"""Learning curves over seeds, and what it costs to reach a target score."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import inf
from statistics import median, median_low

import numpy as np

from qafeatures.evaluation.intervals import Floats
from qafeatures.study.records import Record


@dataclass(frozen=True)
class Arrival:
    """A run's first validation at or above the target. The costs are None if there was none."""

    seed: int
    examples: int | None
    minutes: float | None


@dataclass(frozen=True)
class Pace:
    runs: list[Arrival]
    reached: int
    #: Medians over all the runs, so None unless more than half of them reached the target.
    examples: float | None
    minutes: float | None


@dataclass(frozen=True)
class Race:
    #: In F1 on the selection set.
    target: float
    variant: Pace
    reference: Pace


@dataclass(frozen=True)
class Band:
    """The mean, lowest and highest score over the seeds, at each validation."""

    examples: Floats
    minutes: Floats
    mean: Floats
    low: Floats
    high: Floats


def race(
    variant: Sequence[Record], reference: Sequence[Record], target: float | None
) -> Race | None:
    """The target defaults to the reference's F1 at its last validation.

    That is the median over its seeds, not the mean, so that most of its own runs reach it.
    """
    if not all(record.curve for record in [*variant, *reference]):
        return None
    if target is None:
        target = median_low(record.curve[-1].f1 for record in reference)
    return Race(target, _pace(variant, target), _pace(reference, target))


def _pace(records: Sequence[Record], target: float) -> Pace:
    runs = [_arrival(record, target) for record in records]
    return Pace(
        runs,
        reached=sum(run.examples is not None for run in runs),
        examples=_median([run.examples for run in runs]),
        minutes=_median([run.minutes for run in runs]),
    )


def _arrival(record: Record, target: float) -> Arrival:
    for point in record.curve:
        if point.f1 >= target:
            return Arrival(record.run.seed, point.examples, point.minutes)
    return Arrival(record.run.seed, None, None)


def _median(costs: Sequence[float | None]) -> float | None:
    """Leaving out the runs that never arrived would flatter a variant, so they count as slowest."""
    middle = median(inf if cost is None else cost for cost in costs)
    return None if middle == inf else middle


def band(records: Sequence[Record], measure: str) -> Band | None:
    """Runs are lined up by examples seen. Each counts from its first validation to its last."""
    curves = [record.curve for record in records if record.curve]
    if not curves:
        return None
    grid = np.unique([float(point.examples) for curve in curves for point in curve])

    def resample(name: str) -> Floats:
        columns = ([(point.examples, getattr(point, name)) for point in curve] for curve in curves)
        return np.array(
            [np.interp(grid, x, y, np.nan, np.nan) for x, y in map(np.transpose, columns)]
        )

    scores = resample(measure)
    return Band(
        examples=grid,
        minutes=np.nanmean(resample("minutes"), axis=0),
        mean=np.nanmean(scores, axis=0),
        low=np.nanmin(scores, axis=0),
        high=np.nanmax(scores, axis=0),
    )
