"""A study's results: each variant's scores, and a verdict on each contrast with a reference."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from qafeatures.evaluation import intervals
from qafeatures.evaluation.intervals import Floats
from qafeatures.evaluation.verdicts import Verdict, corrected_alpha, judge, seeds_needed
from qafeatures.study.folder import Study
from qafeatures.study.learning import Race, race
from qafeatures.study.records import Record, Variant

MEASURES = {"em": "EM", "f1": "F1", "avna": "AvNA"}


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
    #: The seeds that finished.
    seeds: list[int]
    planned: int
    parameters: int | None
    #: By evaluation set, then by measure. Empty until a run finishes.
    scores: dict[str, dict[str, Spread]]


@dataclass(frozen=True)
class Contrast:
    """A variant's F1 minus its reference's. What the finished runs cannot support is None."""

    variant: str
    reference: str
    #: How many runs of the variant and of the reference were used.
    seeds: tuple[int, int]
    #: Whether both sides decode the same trained models.
    paired: bool
    difference: float | None = None
    low: float | None = None
    high: float | None = None
    verdict: Verdict | None = None
    #: For "cannot tell": the seeds that each side needs, or else that only more test data can tell.
    seeds_needed: int | None = None
    needs_more_test_data: bool = False
    learning: Race | None = None


@dataclass(frozen=True)
class Results:
    study: Study
    variants: list[VariantResult]
    contrasts: list[Contrast]

    def contrast_of(self, variant: str) -> Contrast | None:
        return next((found for found in self.contrasts if found.variant == variant), None)


def analyse(study: Study) -> Results:
    variants = study.manifest.variants
    # Planned contrasts count, finished or not, so that no interval widens as other runs come in.
    alpha = corrected_alpha(sum(variant.reference is not None for variant in variants))
    by_name = {variant.name: variant for variant in variants}
    return Results(
        study,
        variants=[_summarize(study, variant) for variant in variants],
        contrasts=[
            _contrast(study, variant, by_name[variant.reference], alpha)
            for variant in variants
            if variant.reference is not None
        ],
    )


def question_scores(records: Sequence[Record], set_name: str, measure: str = "f1") -> Floats:
    """(runs, questions), from 0 to 100."""
    rows = [getattr(record.answers[set_name], measure) for record in records]
    if measure == "f1":
        return np.array(rows, dtype=float)
    return 100.0 * (np.array([list(row) for row in rows]) == "1")


def _summarize(study: Study, variant: Variant) -> VariantResult:
    records = study.records_of(variant.name)

    def spread(set_name: str, measure: str) -> Spread:
        runs = question_scores(records, set_name, measure).mean(axis=1)
        sd = float(runs.std(ddof=1)) if len(runs) > 1 else None
        return Spread(float(runs.mean()), sd, runs.tolist())

    return VariantResult(
        name=variant.name,
        reference=variant.reference,
        description=variant.description,
        seeds=[record.run.seed for record in records],
        planned=sum(run.variant == variant.name for run in study.manifest.runs),
        parameters=max((record.parameters for record in records), default=None),
        scores={
            name: {measure: spread(name, measure) for measure in MEASURES}
            for name in study.questions
            if records
        },
    )


def _contrast(study: Study, variant: Variant, reference: Variant, alpha: float) -> Contrast:
    manifest = study.manifest
    ours, theirs = study.records_of(variant.name), study.records_of(reference.name)
    paired = (variant.rescores or variant.name) == (reference.rescores or reference.name)
    if paired:
        shared = {record.run.seed for record in ours} & {record.run.seed for record in theirs}
        ours = [record for record in ours if record.run.seed in shared]
        theirs = [record for record in theirs if record.run.seed in shared]
    contrast = Contrast(variant.name, reference.name, (len(ours), len(theirs)), paired)
    if not ours or not theirs:
        return contrast

    set_name = manifest.verdict_set.name
    documents = study.questions[set_name].documents
    first, second = (
        intervals.by_article(question_scores(records, set_name), documents)
        for records in (ours, theirs)
    )
    contrast = replace(
        contrast,
        difference=float(first.runs.mean() - second.runs.mean()),
        learning=None if variant.rescores else race(ours, theirs, manifest.target),
    )
    if min(*contrast.seeds, len(documents)) < 2:
        return contrast

    subtract = intervals.paired_difference if paired else intervals.independent_difference
    difference = subtract(first, second)
    low, high = difference.interval(alpha)
    contrast = replace(contrast, low=low, high=high, verdict=judge(low, high, manifest.margin))
    if contrast.verdict != Verdict.CANNOT_TELL:
        return contrast
    needed = seeds_needed(difference, manifest.margin, alpha)
    return replace(contrast, seeds_needed=needed, needs_more_test_data=needed is None)
