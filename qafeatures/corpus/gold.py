"""Whether a file has the gold answers that validation and scoring need."""

import os
from collections.abc import Sequence

from qafeatures.corpus.answers import parse_answers
from qafeatures.corpus.cells import is_blank
from qafeatures.corpus.example import Example
from qafeatures.corpus.labels import means_no_answer
from qafeatures.corpus.markers import is_appended
from qafeatures.corpus.record import Fault, Record, quote
from qafeatures.errors import UserError

_HIDDEN = (
    "the answer is empty in every row, as when labels are hidden or not yet filled in; if no "
    "question has an answer, say so with is_impossible"
)


def unlabel_if_hidden(records: Sequence[Record]) -> None:
    """Where none of several questions has an answer, an empty one does not mean unanswerable."""
    if not all(record.answers is None or _is_empty(record) for record in records):
        return
    empty = [each for each in records if each.answers is not None and is_blank(each.is_impossible)]
    if len(empty) > 1:
        for record in empty:
            record.answers, record.unlabelled = None, _HIDDEN


def _is_empty(record: Record) -> bool:
    """A blank, an empty list or a placeholder such as "?". An appended marker is a label."""
    passage = str(record.passage)
    try:
        answers = parse_answers(record.answers)
    except Fault:
        return False
    return all(
        means_no_answer(each, passage) and not is_appended(each.text, passage) for each in answers
    )


def scorable(examples: Sequence[Example]) -> tuple[list[Example], str | None]:
    """The questions that have a label, and a line that counts the others if there are any."""
    left_out = [example for example in examples if example.unlabelled]
    if not left_out:
        return list(examples), None
    return [example for example in examples if not example.unlabelled], (
        f"questions with no label are left out of the scores: {len(left_out):,} of "
        f"{len(examples):,}, such as {quote(left_out[0].id)}."
    )


def require_gold(examples: Sequence[Example], path: str | os.PathLike[str]) -> None:
    """Refuse an unlabelled file, on which a model that always abstains would score 100."""
    if examples and all(example.unlabelled for example in examples):
        raise UserError(
            f"{path} has no gold answers ({examples[0].id}: {examples[0].rejection}). "
            "Give the labelled file."
        )
