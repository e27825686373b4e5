"""Questions that a variant fixed or broke, with their passages marked up."""

import zlib
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np

from qafeatures.corpus import Example, read_examples
from qafeatures.errors import UserError
from qafeatures.evaluation.traits import matched_spans
from qafeatures.study.analysis import Contrast, Results, question_scores
from qafeatures.study.folder import Study
from qafeatures.study.records import Record, file_hash

Span = tuple[int, int]

_SHOWN = 3
#: Characters kept on each side of an answer.
_CONTEXT = 260


@dataclass(frozen=True)
class Piece:
    text: str
    #: Any of "gold", "variant", "reference" and "match"; or "gap", for text that was left out.
    marks: tuple[str, ...]


@dataclass(frozen=True)
class Side:
    """One side's commonest answer: "" for an abstention, and None for an error."""

    answer: str | None
    span: Span
    right: int
    runs: int


@dataclass(frozen=True)
class Sample:
    example: Example
    variant: Side
    reference: Side
    pieces: list[Piece]


@dataclass(frozen=True)
class Change:
    """Fixed: an exact match in most runs of the variant, and a miss in most of the reference's."""

    contrast: Contrast
    #: Both by "fixed" and "broke".
    counts: dict[str, int]
    samples: dict[str, list[Sample]]


@dataclass(frozen=True)
class Changes:
    by_contrast: list[Change]
    #: Why there are no samples, if the passages could not be had.
    absence: str | None


def find_changes(results: Results, data: Path | None) -> Changes:
    examples: list[Example] = []
    absence = None
    try:
        examples = _read_questions(results.study, data)
    except UserError as error:
        if data:
            raise
        absence = str(error)
    contrasts = [found for found in results.contrasts if found.difference is not None]
    return Changes([_change(results.study, found, examples) for found in contrasts], absence)


def _read_questions(study: Study, data: Path | None) -> list[Example]:
    chosen = study.manifest.verdict_set
    path = data or Path(chosen.path)
    if not path.is_file():
        raise UserError(f"{path} was not found.")
    if file_hash(path) != chosen.sha256:
        raise UserError(f"{path} is not the file that the study was judged on: its hash differs.")
    by_id = {str(example.id): example for example in read_examples(path)}
    ids = study.questions[chosen.name].ids
    if not by_id.keys() >= set(ids):
        raise UserError(f"{path} lacks some of the ids that the study recorded.")
    return [by_id[key] for key in ids]


def _change(study: Study, contrast: Contrast, examples: Sequence[Example]) -> Change:
    name = study.manifest.verdict_set.name
    sides = study.records_of(contrast.variant), study.records_of(contrast.reference)
    ours, theirs = (question_scores(side, name, "em").mean(axis=0) for side in sides)
    ours_f1, theirs_f1 = (question_scores(side, name).mean(axis=0) for side in sides)
    size = np.abs(ours_f1 - theirs_f1)
    groups = {"fixed": (ours > 50) & (theirs < 50), "broke": (ours < 50) & (theirs > 50)}

    def clearest(positions: np.ndarray) -> Iterator[Sample]:
        # The checksum breaks ties without favouring the file's first article.
        order = sorted(positions, key=lambda at: (-size[at], zlib.crc32(str(at).encode())))
        for position in order[:_SHOWN]:
            example = examples[position]
            variant, reference = (_side(side, name, position, example) for side in sides)
            answers = {"variant": variant.span, "reference": reference.span}
            pieces = mark_up(example, {"gold": example.label or (0, 0), **answers})
            yield Sample(example, variant, reference, pieces)

    return Change(
        contrast,
        counts={kind: int(mask.sum()) for kind, mask in groups.items()},
        samples={
            kind: list(clearest(np.flatnonzero(mask))) if examples else []
            for kind, mask in groups.items()
        },
    )


def _side(records: Sequence[Record], set_name: str, position: int, example: Example) -> Side:
    runs = [record.answers[set_name] for record in records]
    right = sum(run.em[position] == "1" for run in runs)
    usual = "1" if 2 * right > len(runs) else "0"
    given = Counter(
        (run.starts[position], run.lengths[position], position in run.errors)
        for run in runs
        if run.em[position] == usual
    )
    start, length, failed = given.most_common(1)[0][0]
    answer = None if failed else example.passage[start : start + length]
    return Side(answer, (start, start + length), right, len(runs))


def mark_up(example: Example, answers: Mapping[str, Span]) -> list[Piece]:
    """Cut the passage wherever a mark starts or ends, and drop what is far from every answer."""
    passage = example.passage
    marked = [(mark, span) for mark, span in answers.items() if span[0] < span[1]]
    kept = [_around(passage, span) for _, span in marked or [("", (0, 0))]]
    marked += [
        ("match", span)
        for span in matched_spans(example.question, passage)
        if any(start <= span[0] and span[1] <= end for start, end in kept)
    ]
    cuts = {0, len(passage)}.union(*kept, *(span for _, span in marked))
    pieces = []
    for start, end in pairwise(sorted(cuts)):
        if any(first <= start < last for first, last in kept):
            marks = tuple(mark for mark, (first, last) in marked if first <= start < last)
            pieces.append(Piece(passage[start:end], marks))
        else:
            pieces.append(Piece(" … ", ("gap",)))
    return pieces


def _around(passage: str, span: Span) -> Span:
    """The span with its context, cut at spaces where the text has them."""
    start, end = max(0, span[0] - _CONTEXT), min(len(passage), span[1] + _CONTEXT)
    if start > 0:
        start = max(start, passage.find(" ", start, span[0]) + 1)
    if end < len(passage) and (space := passage.rfind(" ", span[1], end)) >= 0:
        end = space
    return start, end
