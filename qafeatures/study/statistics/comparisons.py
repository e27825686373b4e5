"""Each variant against its reference: the difference, its interval and its verdict.

A row's *contrast* is its difference in F1 on the verdict set, and only that steers the seed ladder.
Other test sets, other measures and learning speed give secondary *comparisons*. Learning speed is
corrected as one family, and the rest as another. On the ladder, a correlated score chose their
numbers of seeds, so they are corrected for the ladder's repeated looks too.

A *breakdown* gives F1 by kind of question. Its intervals are exploratory: uncorrected, and without
verdicts.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, fields, replace
from functools import partial
from typing import Any

import numpy as np

from qafeatures.evaluation.intervals import (
    ALPHA,
    Difference,
    Floats,
    Verdict,
    by_article,
    corrected_alpha,
    difference,
    judge,
    seeds_needed,
)
from qafeatures.evaluation.slices import Groups, as_masks, built_in
from qafeatures.study.statistics.ladder import LOOKS, StopReason
from qafeatures.study.statistics.learning import TargetCosts, costs_to_target, early_lead
from qafeatures.study.statistics.scores import (
    ANSWERABLE,
    article_scores,
    further_metrics,
    question_scores,
)
from qafeatures.study.statistics.standing import Standing
from qafeatures.study.storage.folder import Study
from qafeatures.study.storage.manifest import Design, StudyRow

METRICS = ("f1", "em")
EARLY, EARLY_ANSWERABLE = "early_f1", "early_answerable_f1"
#: Each metric of learning speed, and the measure that it reads from the curves.
SPEEDS = {EARLY: "f1", EARLY_ANSWERABLE: ANSWERABLE}


@dataclass(frozen=True, kw_only=True)
class RowDifference:
    """A row's score minus another score, with its interval.

    A figure is None until there are runs enough for it.
    """

    variant: str
    size: int | None = None
    difference: float | None = None
    low: float | None = None
    high: float | None = None

    @property
    def row(self) -> StudyRow:
        return StudyRow(self.variant, self.size)


@dataclass(frozen=True, kw_only=True)
class JudgedDifference(RowDifference):
    """A row's score minus its reference's, with the verdict on it."""

    reference: str
    verdict: Verdict | None = None
    #: For "cannot tell": the seeds that each side needs, if a feasible number would settle it,
    #: and whether the test set is too small for any number to.
    seeds_needed: int | None = None
    needs_more_test_data: bool = False


@dataclass(frozen=True, kw_only=True)
class Contrast(JudgedDifference):
    """A row's F1 on the verdict set minus its reference's."""

    #: How many runs of the variant and of the reference were used.
    seeds: tuple[int, int]
    #: Whether both sides share each seed's model, its sample of the data or its first weights.
    paired: bool
    learning: TargetCosts | None = None
    #: The plain 95% interval, which allows for neither the other rows nor the ladder's looks.
    alone_low: float | None = None
    alone_high: float | None = None
    #: Why the row asks for no more runs, or None while it does.
    stopped: StopReason | None = None
    #: Whether the intervals at two of the ladder's rungs did not overlap.
    inconsistent: bool = False
    #: Whether the half-width is within the study's `precision`, if it has one.
    precise: bool | None = None
    #: Whether the two sides' mean F1 is the same on every question.
    identical: bool = False
    #: Whether the difference is larger on some articles than on others.
    varies_by_article: bool = True


@dataclass(frozen=True, kw_only=True)
class Comparison(JudgedDifference):
    """A row's score minus its reference's, for one measure on one set."""

    set: str
    metric: str
    #: Whether this is the row's contrast, which steers the ladder.
    primary: bool = False
    #: For learning speed: the training examples at which it was measured, and whether the interval
    #: covers the sample of articles as well as the seeds.
    examples: int | None = None
    covers_articles: bool = True


def level(design: Design, family: int) -> float:
    """The significance level of each interval in a family of that many comparisons."""
    return corrected_alpha(family * (LOOKS if design.ladder else 1))


def _judged(found: Difference, margin: float, alpha: float) -> dict[str, Any]:
    """The interval and the verdict, as fields of a `JudgedDifference`."""
    low, high = found.interval(alpha)
    verdict = judge(low, high, margin)
    needs = _needs(found, margin, alpha) if verdict == Verdict.CANNOT_TELL else {}
    return {"low": low, "high": high, "verdict": verdict, **needs}


def _needs(found: Difference, margin: float, alpha: float) -> dict[str, Any]:
    """What would settle a "cannot tell", as fields of a `JudgedDifference`."""
    without_seed_noise = replace(found, seed_groups=()).interval(alpha)
    return {
        "seeds_needed": seeds_needed(found, margin, alpha),
        "needs_more_test_data": judge(*without_seed_noise, margin) == Verdict.CANNOT_TELL,
    }


def contrast(standing: Standing, row: StudyRow) -> Contrast:
    """Judge a row against its reference, by F1 on the verdict set."""
    found = _measured_contrast(standing, row)
    return found if standing.ladder else replace(found, stopped=_fixed_stop(standing, found))


def _measured_contrast(standing: Standing, row: StudyRow) -> Contrast:
    study, manifest = standing.study, standing.study.manifest
    ours, theirs = standing.compared(row)
    found = Contrast(
        variant=row.variant,
        size=row.size,
        reference=standing.reference(row).variant,
        seeds=(len(ours), len(theirs)),
        paired=standing.is_paired(row),
        stopped=standing.stop(row),
    )
    if not ours or not theirs:
        return found
    judged = manifest.verdict_set.name
    first, second = (article_scores(study, side, judged) for side in (ours, theirs))
    same_models = standing.side(row) == standing.side(standing.reference(row))
    curves = standing.records(row), standing.records(standing.reference(row))
    first_f1, second_f1 = (question_scores(s, judged).mean(axis=0) for s in (ours, theirs))
    by_article = first.means.mean(axis=0) - second.means.mean(axis=0)
    found = replace(
        found,
        identical=bool(np.allclose(first_f1, second_f1, rtol=0)),
        varies_by_article=not np.allclose(by_article, by_article[0], rtol=0),
        difference=float(first.runs.mean() - second.runs.mean()),
        learning=None if same_models else costs_to_target(*curves, manifest.target),
    )
    alpha = level(manifest, manifest.family)
    if look := standing.look(row):
        estimate, (low, high) = look.difference, look.interval
        precise = None if manifest.precision is None else look.is_within(manifest.precision)
        found = replace(found, low=low, high=high, verdict=look.verdict)
        found = replace(found, inconsistent=look.inconsistent, precise=precise)
        seeds_agree = all(np.isclose(variance, 0) for variance, _ in estimate.seed_groups)
        more_seeds_are_useless = seeds_agree or found.stopped == StopReason.BEYOND_POWER
        if found.verdict == Verdict.CANNOT_TELL and more_seeds_are_useless:
            found = replace(found, **_needs(estimate, manifest.margin, alpha))
    elif not manifest.ladder and min(*found.seeds, len(first.weights)) > 1:
        estimate = difference(first, second, found.paired)
        found = replace(found, **_judged(estimate, manifest.margin, alpha))
    else:
        return found
    alone_low, alone_high = estimate.interval(ALPHA)
    return replace(found, alone_low=alone_low, alone_high=alone_high)


def _fixed_stop(standing: Standing, found: Contrast) -> StopReason | None:
    """Why a contrast with fixed seeds asks for no more runs, or None while it does."""
    runs = [*standing.runs(found.row), *standing.runs(standing.reference(found.row))]
    if not all(map(standing.has_ended, runs)) or not runs:  # none while tuning
        return None
    if found.verdict not in (None, Verdict.CANNOT_TELL):
        return StopReason.DECIDED
    if any(run in standing.study.failures for run in runs):
        return StopReason.FAILED
    return StopReason.BEYOND_POWER if found.needs_more_test_data else StopReason.FIXED


def all_comparisons(standing: Standing, main: Contrast) -> Iterator[Comparison]:
    """Yield a row's contrast, and then judge the other test sets and measures, and its speed."""
    study, manifest, row = standing.study, standing.study.manifest, main.row
    shared = {each.name: getattr(main, each.name) for each in fields(JudgedDifference)}
    yield Comparison(**shared, set=manifest.verdict_set.name, metric="f1", primary=True)

    ours, theirs = standing.compared(row)
    paired, seeds = standing.is_paired(row), min(len(ours), len(theirs))
    has_spread = bool(standing.look(row)) if manifest.ladder else seeds > 1
    unjudged = partial(Comparison, variant=row.variant, size=row.size, reference=main.reference)
    family, margin = manifest.family, manifest.margin

    _primary, *cells = [
        (each.name, metric)
        for each in manifest.test_sets
        for metric in (*METRICS, *further_metrics(study, each.name))
    ]
    for set_name, metric in cells:
        blank = unjudged(set=set_name, metric=metric)
        first, second = (article_scores(study, side, set_name, metric) for side in (ours, theirs))
        if not (len(first.means) and len(second.means)):
            yield blank
        elif has_spread and len(first.weights) > 1:
            found, alpha = difference(first, second, paired), level(manifest, family * len(cells))
            yield replace(blank, difference=found.estimate, **_judged(found, margin, alpha))
        else:
            yield replace(blank, difference=float(first.runs.mean() - second.runs.mean()))

    # A row that only decodes differently has no curve of its own.
    if manifest.learning_at and all(record.curve for record in (*ours, *theirs)):
        speeds, at = _speeds(study), manifest.learning_at
        for metric in speeds:
            early = unjudged(set=manifest.selection_set.name, metric=metric)
            if has_spread and (lead := early_lead(ours, theirs, at, paired, SPEEDS[metric])):
                early = replace(early, examples=lead.examples, covers_articles=lead.covers_articles)
                found, alpha = lead.difference, level(manifest, family * len(speeds))
                early = replace(early, difference=found.estimate, **_judged(found, margin, alpha))
            yield early


def _speeds(study: Study) -> list[str]:
    points = (point for record in study.records.values() for point in record.curve)
    return [*SPEEDS] if any(point.answerable for point in points) else [EARLY]


@dataclass(frozen=True)
class GroupDifference:
    """A variant's F1 minus its reference's, within one group."""

    difference: float
    low: float | None = None
    high: float | None = None


@dataclass(frozen=True)
class Breakdown:
    """One grouping of the questions, with each variant's F1 in each group."""

    title: str
    #: The number of questions in each group that has any.
    groups: dict[str, int]
    #: By variant, then by group: the mean over seeds.
    f1: dict[str, dict[str, float]]
    #: By variant, then by group, from the runs that the variant's contrast rests on.
    differences: dict[str, dict[str, GroupDifference]] = field(default_factory=dict)


def break_down(standing: Standing) -> list[Breakdown]:
    """Break F1 on the verdict set down by each grouping, at the largest training size."""
    study, manifest = standing.study, standing.study.manifest
    set_name = manifest.verdict_set.name
    documents = np.array(study.questions[set_name].documents)
    rows = [StudyRow(variant.name, manifest.largest_size) for variant in manifest.variants]
    means = {
        row: question_scores(records, set_name).mean(axis=0)
        for row in rows
        if (records := standing.records(row))
    }
    compared = {
        row: [question_scores(side, set_name) for side in sides]
        for row in rows
        if row in standing.contrasts and all(sides := standing.compared(row))
    }

    def gap(row: StudyRow, mask: np.ndarray) -> GroupDifference:
        ours, theirs = (scores[:, mask] for scores in compared[row])
        return _gap(ours, theirs, documents[mask], standing.is_paired(row))

    breakdowns = []
    for title, groups, concerned in _groupings(study):
        masks = {name: mask for name, mask in groups.items() if mask.any()}
        contrasts = [row for row in compared if not concerned or row.variant in concerned]
        shown = {*contrasts, *map(standing.reference, contrasts)} if concerned else means
        f1 = {
            row.variant: {name: float(scores[mask].mean()) for name, mask in masks.items()}
            for row, scores in means.items()
            if row in shown
        }
        gaps = {row.variant: {n: gap(row, mask) for n, mask in masks.items()} for row in contrasts}
        if masks and f1:
            sizes = {name: int(mask.sum()) for name, mask in masks.items()}
            breakdowns.append(Breakdown(title, sizes, f1, gaps))
    return breakdowns


def _gap(ours: Floats, theirs: Floats, documents: np.ndarray, paired: bool) -> GroupDifference:
    if min(len(ours), len(theirs), len(documents)) < 2:
        return GroupDifference(float(ours.mean() - theirs.mean()))
    found = difference(by_article(ours, documents), by_article(theirs, documents), paired)
    return GroupDifference(found.estimate, *found.interval(ALPHA))


def _groupings(study: Study) -> Iterator[tuple[str, Groups, list[str]]]:
    """Yield each grouping's title, its groups, and the variants that it concerns, if not all."""
    for slicing in study.slicings:
        yield slicing.title, as_masks(slicing.groups, slicing.members), slicing.variants
    questions = study.questions[study.manifest.verdict_set.name]
    traits = questions.question_words, questions.answer_lengths, questions.overlaps
    for title, groups in built_in(*traits).items():
        yield title, groups, []
