"""Learning curves over seeds, the score at an early budget, and the cost of reaching a target."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from qafeatures.evaluation import intervals
from qafeatures.evaluation.intervals import ArticleScores, Difference, Floats
from qafeatures.study.statistics.scores import ANSWERABLE
from qafeatures.study.storage.records import CurvePoint, RunRecord


@dataclass(frozen=True)
class RunToTarget:
    """What a run had cost when it first reached the target. Both costs are None if it never did."""

    seed: int
    examples: int | None
    minutes: float | None


@dataclass(frozen=True)
class CostToTarget:
    """What one side of a contrast took to reach the target F1."""

    runs: list[RunToTarget]
    reached: int
    #: Where the median curve, which the plots draw, first reaches the target, if it does.
    examples: float | None
    minutes: float | None


@dataclass(frozen=True)
class TargetCosts:
    """What a variant and its reference each took to reach the same F1."""

    #: An F1 on the selection set.
    target: float
    variant: CostToTarget
    reference: CostToTarget


@dataclass(frozen=True)
class CurveBand:
    """The median, lowest and highest score over the seeds, at each validation."""

    examples: Floats
    #: The median over the seeds.
    minutes: Floats
    median: Floats
    low: Floats
    high: Floats


@dataclass(frozen=True)
class EarlyLead:
    """A difference in F1 on the selection set, partway through training."""

    difference: Difference
    #: The most examples that any of the runs had seen.
    examples: int
    #: Whether the interval covers the sample of articles, and not the seeds alone.
    covers_articles: bool


def early_lead(
    variant: Sequence[RunRecord],
    reference: Sequence[RunRecord],
    examples: int,
    paired: bool,
    measure: str = "f1",
) -> EarlyLead | None:
    """Compare two sides after a number of training examples.

    Args:
        variant: The variant's runs, at least two.
        reference: The reference's runs, at least two.
        examples: The training budget at which to compare them.
        paired: Whether the runs are paired by seed.
        measure: "f1", or `ANSWERABLE`.

    Returns:
        The lead, or None if some run had no such score by then.
    """
    found = [point_at(record, examples) for record in (*variant, *reference)]
    points = [point for point in found if point and getattr(point, measure) is not None]
    if len(points) < len(found):
        return None
    return lead_between(points[: len(variant)], points[len(variant) :], paired, measure)


def lead_between(
    variant: Sequence[CurvePoint],
    reference: Sequence[CurvePoint],
    paired: bool,
    measure: str = "f1",
) -> EarlyLead:
    """Compare two sides, given one point from each run's curve. See `early_lead`."""
    points = [*variant, *reference]
    split, latest = len(variant), max(point.examples for point in points)
    kept = (point.answerable if measure == ANSWERABLE else point.articles for point in points)
    sums = [each for each in kept if each]
    sizes = {tuple(each.questions) for each in sums}
    if len(sums) < len(points) or len(sizes) > 1 or len(sums[0].questions) < 2:
        f1 = np.array([getattr(point, measure) for point in points])
        return EarlyLead(intervals.seed_difference(f1[:split], f1[split:], paired), latest, False)
    questions = np.array(sums[0].questions)
    means = np.array([each.f1_sums for each in sums]) / questions
    ours, theirs = (
        ArticleScores(each, questions / questions.sum()) for each in np.split(means, [split])
    )
    return EarlyLead(intervals.difference(ours, theirs, paired), latest, True)


def point_at(record: RunRecord, examples: int) -> CurvePoint | None:
    """Find a run's last validation at or before that many examples.

    A validation that was due at 10,000 comes when the batch ends, say at 10,016. It counts as at
    10,000.
    """
    every = record.config.get("trainer", {}).get("validate_every") or 1
    found, previous = None, 0
    for point in record.curve:
        due = point.examples // every * every
        if (due if due > previous else point.examples) <= examples:
            found = point
        previous = point.examples
    return found


def costs_to_target(
    variant: Sequence[RunRecord], reference: Sequence[RunRecord], target: float | None
) -> TargetCosts | None:
    """Find what each side took to reach `target`, by default the reference's final F1."""
    ours, theirs = band(variant, "f1"), band(reference, "f1")
    if not (ours and theirs and all(record.curve for record in [*variant, *reference])):
        return None
    target = float(theirs.median[-1]) if target is None else target
    return TargetCosts(
        target, _cost_to_target(variant, ours, target), _cost_to_target(reference, theirs, target)
    )


def _cost_to_target(records: Sequence[RunRecord], curve: CurveBand, target: float) -> CostToTarget:
    runs = [_run_to_target(record, target) for record in records]
    reached = sum(run.examples is not None for run in runs)
    for examples, minutes, f1 in zip(curve.examples, curve.minutes, curve.median, strict=True):
        if f1 >= target:
            return CostToTarget(runs, reached, float(examples), float(minutes))
    return CostToTarget(runs, reached, None, None)


def _run_to_target(record: RunRecord, target: float) -> RunToTarget:
    for point in record.curve:
        if point.f1 >= target:
            return RunToTarget(record.run.seed, point.examples, point.minutes)
    return RunToTarget(record.run.seed, None, None)


def band(records: Sequence[RunRecord], measure: str) -> CurveBand | None:
    """Combine the runs' learning curves, lined up by the number of examples seen.

    Every run counts at every point, since the band would jump wherever one dropped out. So the band
    starts once all runs have been validated, and a run that ended early keeps its last score and
    time.
    """
    scored = ([p for p in record.curve if getattr(p, measure) is not None] for record in records)
    curves = [curve for curve in scored if curve]
    if not curves:
        return None
    longest = max(curves, key=lambda curve: curve[-1].examples)
    first = max(curve[0].examples for curve in curves)
    grid = np.unique([float(max(first, point.examples)) for point in longest])

    def resample(name: str) -> Floats:
        columns = ([(point.examples, getattr(point, name)) for point in curve] for curve in curves)
        return np.array([np.interp(grid, x, y) for x, y in map(np.transpose, columns)])

    scores, minutes = resample(measure), np.median(resample("minutes"), axis=0)
    return CurveBand(
        grid, minutes, np.median(scores, axis=0), scores.min(axis=0), scores.max(axis=0)
    )
