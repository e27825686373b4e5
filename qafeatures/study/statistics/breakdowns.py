"""F1 by kind of question. The intervals are exploratory: uncorrected, and without verdicts."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from qafeatures.evaluation.intervals import ALPHA, Floats, by_article, difference
from qafeatures.evaluation.slices import Groups, as_masks, built_in
from qafeatures.study.statistics.scores import question_scores
from qafeatures.study.statistics.standing import Standing
from qafeatures.study.storage.folder import Study
from qafeatures.study.storage.manifest import StudyRow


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
