"""The verdicts beside the primary one: other test sets, other measures, and learning speed.

None of them steers the ladder. Learning speed is corrected as one family, and the rest as another.
On the ladder their seed counts were chosen by a correlated score, so they pay for its looks too.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from qafeatures.evaluation.intervals import Difference, difference
from qafeatures.evaluation.verdicts import Verdict, corrected_alpha, judge, seeds_needed
from qafeatures.study.statistics.abstaining import further_metrics
from qafeatures.study.statistics.ladder import LOOKS
from qafeatures.study.statistics.learning import early_lead
from qafeatures.study.statistics.scores import ANSWERABLE, article_scores
from qafeatures.study.statistics.standing import Standing
from qafeatures.study.storage.folder import Study
from qafeatures.study.storage.manifest import Design, Row

METRICS = ("f1", "em")
EARLY, EARLY_ANSWERABLE = "early_f1", "early_answerable_f1"
#: Each metric of learning speed, and the measure that it reads from the curves.
SPEEDS = {EARLY: "f1", EARLY_ANSWERABLE: ANSWERABLE}


@dataclass(frozen=True)
class Comparison:
    """A variant's score minus its reference's. What the finished runs cannot support is None."""

    variant: str
    reference: str
    set: str
    metric: str
    size: int | None
    difference: float | None = None
    low: float | None = None
    high: float | None = None
    verdict: Verdict | None = None
    #: Whether this is the row's contrast, which steers the ladder.
    primary: bool = False
    #: For learning speed: where on the curve, and whether more than the seeds is covered.
    examples: int | None = None
    covers_articles: bool = True
    #: For "cannot tell": the seeds that each side needs, or else that only more test data helps.
    seeds_needed: int | None = None
    needs_more_test_data: bool = False


def level(design: Design, family: int) -> float:
    return corrected_alpha(family * (LOOKS if design.ladder else 1))


def needs(found: Difference, margin: float, alpha: float) -> dict[str, Any]:
    """What would settle a "cannot tell", as fields of a `Comparison` or a `Contrast`."""
    seeds = seeds_needed(found, margin, alpha)
    return {"seeds_needed": seeds, "needs_more_test_data": seeds is None}


def secondary_comparisons(standing: Standing, row: Row) -> Iterator[Comparison]:
    study, manifest = standing.study, standing.study.manifest
    ours, theirs = standing.compared(row)
    paired, seeds = standing.is_paired(row), min(len(ours), len(theirs))
    has_spread = bool(standing.look(row)) if manifest.ladder else seeds > 1
    names = row.variant, standing.reference(row).variant

    def judged(found: Difference, blank: Comparison, family: int) -> Comparison:
        alpha = level(manifest, family)
        low, high = found.interval(alpha)
        verdict = judge(low, high, manifest.margin)
        if verdict == Verdict.CANNOT_TELL:
            blank = replace(blank, **needs(found, manifest.margin, alpha))
        return replace(blank, difference=found.estimate, low=low, high=high, verdict=verdict)

    _primary, *cells = [
        (each.name, metric)
        for each in manifest.test_sets
        for metric in (*METRICS, *further_metrics(study, each.name))
    ]
    for set_name, metric in cells:
        blank = Comparison(*names, set_name, metric, row.size)
        first, second = (article_scores(study, side, set_name, metric) for side in (ours, theirs))
        if not (len(first.means) and len(second.means)):
            yield blank
        elif has_spread and len(first.weights) > 1:
            yield judged(difference(first, second, paired), blank, manifest.family * len(cells))
        else:
            yield replace(blank, difference=float(first.runs.mean() - second.runs.mean()))

    # A row that only decodes differently has no curve of its own.
    if manifest.learning_at and all(record.curve for record in (*ours, *theirs)):
        speeds, at = _speeds(study), manifest.learning_at
        for metric in speeds:
            early = Comparison(*names, manifest.selection_set.name, metric, row.size)
            if has_spread and (lead := early_lead(ours, theirs, at, paired, SPEEDS[metric])):
                early = replace(early, examples=lead.examples, covers_articles=lead.covers_articles)
                early = judged(lead.difference, early, manifest.family * len(speeds))
            yield early


def _speeds(study: Study) -> list[str]:
    points = (point for record in study.records.values() for point in record.curve)
    return [*SPEEDS] if any(point.answerable for point in points) else [EARLY]
