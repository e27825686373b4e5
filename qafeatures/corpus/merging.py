"""Joining the rows that give one question's answers."""

from collections import defaultdict

from qafeatures.corpus.answers import parse_answers
from qafeatures.corpus.cells import is_blank
from qafeatures.corpus.record import Fault, Record


def merge_repeats(records: list[Record]) -> list[Record]:
    """Rows with one id, passage and question are one question with several answers."""
    if len({str(record.id) for record in records}) == len(records):
        return records
    groups: dict[tuple[str, object, object], list[Record]] = defaultdict(list)
    for record in records:
        texts = isinstance(record.passage, str) and isinstance(record.question, str)
        if texts and not record.fault:
            name = "" if is_blank(record.id) else str(record.id).strip()
            rest = str(record.question).strip(), repr((record.is_impossible, record.features))
            groups[name, record.passage, rest].append(record)
    merged: set[int] = set()
    for (name, _, _), rows in groups.items():
        if not (labelled := [row for row in rows if row.answers is not None]):
            continue
        first, *others = labelled
        if name:  # such as another annotator's discarded response
            merged.update(id(row) for row in rows if row.answers is None)
        # With no id to say that they are one, identical rows stay as many as they are.
        if not others or not (name or any(other.answers != first.answers for other in others)):
            continue
        try:
            first.answers = [
                each for row in (first, *others) for each in parse_answers(row.answers)
            ]
        except Fault:
            continue
        merged.update(map(id, others))
    return [record for record in records if id(record) not in merged]
