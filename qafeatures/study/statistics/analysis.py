"""A study's results: each variant's scores, and a verdict on each contrast with a reference."""

from dataclasses import dataclass, field, replace

from qafeatures.evaluation.intervals import Difference, Floats, difference
from qafeatures.evaluation.verdicts import ALPHA, Verdict, judge
from qafeatures.study.statistics.abstaining import always_abstaining, is_clear_of_abstaining
from qafeatures.study.statistics.changes import describe_changes
from qafeatures.study.statistics.comparisons import (
    SPEEDS,
    Comparison,
    level,
    needs,
    secondary_comparisons,
)
from qafeatures.study.statistics.ladder import Interval, Stop
from qafeatures.study.statistics.learning import Race, race
from qafeatures.study.statistics.normality import looks_far_from_normal
from qafeatures.study.statistics.scores import ANSWERABLE, MEASURES, article_scores, question_scores
from qafeatures.study.statistics.standing import Standing
from qafeatures.study.statistics.starting import Start, starting_model
from qafeatures.study.storage.folder import Study
from qafeatures.study.storage.keys import run_key
from qafeatures.study.storage.manifest import Row


@dataclass(frozen=True)
class Spread:
    mean: float
    #: The standard deviation between seeds, or None with one seed.
    sd: float | None
    runs: list[float]


@dataclass(frozen=True)
class VariantResult:
    name: str
    reference: str | None
    description: str
    #: The seeds that finished and count.
    seeds: list[int]
    planned: int
    parameters: int | None
    #: By evaluation set, then by measure. Empty until a run finishes.
    scores: dict[str, dict[str, Spread]]
    size: int | None = None
    #: The distinct questions that a run trained on, and the examples over all its passes.
    training_questions: int | None = None
    training_examples: int | None = None
    #: What tuning chose.
    setting: dict[str, object] | None = None
    #: How its config and input files differ from its reference's.
    changes: list[str] = field(default_factory=list)
    #: For a question, from raw text. The reference was timed beside it, in the same process.
    prediction_ms: float | None = None
    reference_prediction_ms: float | None = None
    prediction_ratio: float | None = None
    far_from_normal: bool = False
    #: Each seed's, where the selection set chose them.
    thresholds: list[float] = field(default_factory=list)
    #: On the verdict set. None if that has no unanswerable question.
    clear_of_abstaining: bool | None = None

    @property
    def row(self) -> Row:
        return Row(self.name, self.size)


@dataclass(frozen=True)
class Contrast:
    """A variant's F1 minus its reference's. What the finished runs cannot support is None."""

    variant: str
    reference: str
    #: How many runs of the variant and of the reference were used.
    seeds: tuple[int, int]
    #: Whether both sides share each seed's model, its sample of the data or its first weights.
    paired: bool
    difference: float | None = None
    low: float | None = None
    high: float | None = None
    verdict: Verdict | None = None
    #: For "cannot tell": the seeds that each side needs, or else that only more test data helps.
    seeds_needed: int | None = None
    needs_more_test_data: bool = False
    learning: Race | None = None
    size: int | None = None
    #: The plain 95% interval, which allows for neither the other rows nor the ladder's looks.
    alone_low: float | None = None
    alone_high: float | None = None
    #: Why the row asks for no more runs, or None while it does.
    stopped: Stop | None = None
    #: Whether two of the ladder's looks had nothing in common.
    inconsistent: bool = False
    #: Whether the half-width is within the study's `precision`, if it has one.
    precise: bool | None = None

    @property
    def row(self) -> Row:
        return Row(self.variant, self.size)


@dataclass(frozen=True)
class Results:
    study: Study
    #: At the largest size.
    variants: list[VariantResult]
    contrasts: list[Contrast]
    #: At every size, from the smallest.
    all_variants: list[VariantResult]
    all_contrasts: list[Contrast]
    #: On every test set and metric, the contrasts themselves included.
    comparisons: list[Comparison]
    standing: Standing
    starting_model: Start | None

    @property
    def always_abstaining(self) -> dict[str, float]:
        return always_abstaining(self.study)

    def contrast_of(self, variant: str, size: int | None = None) -> Contrast | None:
        row = Row(variant, size or self.study.manifest.largest_size)
        return next((found for found in self.all_contrasts if found.row == row), None)

    def comparisons_of(self, row: Row) -> list[Comparison]:
        return [found for found in self.comparisons if (found.variant, found.size) == row]

    def comparison(self, row: Row, set_name: str, metric: str) -> Comparison | None:
        found = (c for c in self.comparisons_of(row) if (c.set, c.metric) == (set_name, metric))
        return next(found, None)

    def main_comparison(self, row: Row, metric: str = "f1") -> Comparison | None:
        """On the verdict set, or for learning speed on the selection set."""
        manifest = self.study.manifest
        judged = manifest.selection_set if metric in SPEEDS else manifest.verdict_set
        return self.comparison(row, judged.name, metric)

    def opposed(self, row: Row) -> list[Comparison]:
        """A final score on which the row helps and one on which it hurts, if it has both."""
        final = [c for c in reversed(self.comparisons_of(row)) if c.metric not in SPEEDS]
        firsts = {found.verdict: found for found in final}
        both = [firsts[verdict] for verdict in (Verdict.HELPS, Verdict.HURTS) if verdict in firsts]
        return both if len(both) == 2 else []


def analyse(study: Study) -> Results:
    manifest, standing = study.manifest, Standing(study)
    variants = [_summarize(standing, row) for row in standing.rows]
    contrasts = [contrast(standing, row) for row in standing.contrasts]
    comparisons = []
    for each in contrasts:
        cell = each.variant, each.reference, manifest.verdict_set.name, "f1", each.size
        outcome = each.difference, each.low, each.high, each.verdict
        primary = Comparison(*cell, *outcome, primary=True, seeds_needed=each.seeds_needed)
        comparisons.append(replace(primary, needs_more_test_data=each.needs_more_test_data))
        comparisons += secondary_comparisons(standing, each.row)
    return Results(
        study,
        variants=[each for each in variants if each.size == manifest.largest_size],
        contrasts=[each for each in contrasts if each.size == manifest.largest_size],
        all_variants=variants,
        all_contrasts=contrasts,
        comparisons=comparisons,
        standing=standing,
        starting_model=starting_model(standing),
    )


def timing_key(standing: Standing, row: Row) -> str:
    """Changes with the config or the code of the row or of its reference."""
    runs = (run for each in (row, standing.reference(row)) for run in standing.runs(each)[:1])
    return run_key({}, {run.variant: run.key for run in runs})


def _summarize(standing: Standing, row: Row) -> VariantResult:
    study, manifest = standing.study, standing.study.manifest
    variant, records = manifest.variant(row.variant), standing.records(row)

    def spread(runs: Floats) -> Spread:
        sd = float(runs.std(ddof=1)) if len(runs) > 1 else None
        return Spread(float(runs.mean()), sd, runs.tolist())

    scores = {
        name: {each: spread(question_scores(records, name, each).mean(axis=1)) for each in MEASURES}
        for name in study.questions
        if records
    }
    for name in scores:
        if len(answerable := article_scores(study, records, name, ANSWERABLE).runs):
            scores[name][ANSWERABLE] = spread(answerable)
    trained = standing.records(standing.side(row))
    tuning = standing.tunings.get(standing.side(row))
    timing = study.timings.get(row.variant)
    timing = timing if timing and timing.key == timing_key(standing, row) else None
    against = timing.reference_milliseconds if timing else None
    return VariantResult(
        name=variant.name,
        reference=variant.reference,
        description=variant.description,
        seeds=[record.run.seed for record in records],
        planned=len(standing.runs(row)),
        parameters=max((record.parameters for record in records), default=None),
        scores=scores,
        size=row.size,
        training_questions=max((each.training_questions or 0 for each in trained), default=0)
        or None,
        training_examples=max((each.examples for each in trained), default=None),
        setting=manifest.grid[tuning.chosen] if tuning and tuning.chosen is not None else None,
        changes=describe_changes(records, standing.records(standing.reference(row))),
        prediction_ms=timing.milliseconds if timing else None,
        reference_prediction_ms=against,
        prediction_ratio=timing.milliseconds / against if timing and against else None,
        far_from_normal=bool(scores)
        and looks_far_from_normal(scores[manifest.verdict_set.name]["f1"].runs),
        thresholds=[r.chosen_threshold for r in records if r.chosen_threshold is not None],
        clear_of_abstaining=is_clear_of_abstaining(study, records),
    )


def contrast(standing: Standing, row: Row) -> Contrast:
    study, manifest = standing.study, standing.study.manifest
    ours, theirs = standing.compared(row)
    found = Contrast(
        row.variant,
        standing.reference(row).variant,
        seeds=(len(ours), len(theirs)),
        paired=standing.is_paired(row),
        size=row.size,
        stopped=standing.stop(row),
    )
    if not ours or not theirs:
        return found if manifest.ladder else replace(found, stopped=_fixed_stop(standing, found))
    first, second = (article_scores(study, s, manifest.verdict_set.name) for s in (ours, theirs))
    same_models = standing.side(row) == standing.side(standing.reference(row))
    curves = standing.records(row), standing.records(standing.reference(row))
    found = replace(
        found,
        difference=float(first.runs.mean() - second.runs.mean()),
        learning=None if same_models else race(*curves, manifest.target),
    )
    alpha = level(manifest, manifest.family)
    if look := standing.look(row):
        found = _judged(found, look.difference, look.interval, look.verdict)
        if (found.verdict, found.stopped) == (Verdict.CANNOT_TELL, Stop.BEYOND_POWER):
            found = replace(found, **needs(look.difference, manifest.margin, alpha))
        precise = None if manifest.precision is None else look.is_within(manifest.precision)
        return replace(found, inconsistent=look.inconsistent, precise=precise)
    if manifest.ladder:
        return found

    if min(*found.seeds, len(first.weights)) > 1:
        estimate = difference(first, second, found.paired)
        interval = estimate.interval(alpha)
        found = _judged(found, estimate, interval, judge(*interval, manifest.margin))
        if found.verdict == Verdict.CANNOT_TELL:
            found = replace(found, **needs(estimate, manifest.margin, alpha))
    return replace(found, stopped=_fixed_stop(standing, found))


def _fixed_stop(standing: Standing, found: Contrast) -> Stop | None:
    runs = [*standing.runs(found.row), *standing.runs(standing.reference(found.row))]
    if not all(map(standing.has_ended, runs)) or not runs:  # none while tuning
        return None
    if found.verdict not in (None, Verdict.CANNOT_TELL):
        return Stop.DECIDED
    if any(run in standing.study.failures for run in runs):
        return Stop.FAILED
    return Stop.BEYOND_POWER if found.needs_more_test_data else Stop.FIXED


def _judged(found: Contrast, last: Difference, interval: Interval, verdict: Verdict) -> Contrast:
    (low, high), (alone_low, alone_high) = interval, last.interval(ALPHA)
    return replace(
        found, low=low, high=high, verdict=verdict, alone_low=alone_low, alone_high=alone_high
    )
