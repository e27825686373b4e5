"""Which of a row's columns hold its answers and their offsets."""

import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from qafeatures.corpus.answers import (
    OFFSETS_ALONE,
    PRINTED_PAIR,
    Answer,
    Offset,
    cut_answer,
    find_offset,
    parse_answers,
    parse_start,
)
from qafeatures.corpus.cells import is_blank, unpack
from qafeatures.corpus.names import Roles, find_given, number_of
from qafeatures.corpus.record import Fault, quote
from qafeatures.errors import UserError

Row = Mapping[str, Any]
#: Is told which names were used for which role.
Note = Callable[[Iterable[str], str], None]


class DoubtfulColumns(UserError):
    """It is not clear which column answers a question, so the whole file is in doubt."""


def read_answers(row: Row, roles: Roles, passage: object, note: Note) -> list[Answer] | str | None:
    """Gives "" where the row's answer is blank, and None where it has no such column."""

    def parse(value: object, offset: Offset) -> list[Answer]:
        note([offset.name] if offset.name else [], "offset")
        return parse_answers(value, offset)

    offset, numbered = find_offset(row, roles), roles.get("numbered", ())
    # `answer 1` stands in for `answer`.
    cells = {name: unpack(row[name], passage) for name in roles.get("answers") or numbered[:1]}
    if not cells:
        if (parse_start(offset.value) or 0) > 0:
            raise Fault(OFFSETS_ALONE)
        return None
    name = _filled(cells) if len(cells) > 1 else next(iter(cells))
    if name:
        note([name], "answers")
    else:  # an empty list says more than a blank does
        name = min(cells, key=lambda name: is_blank(cells[name]))
    if name in numbered and not offset.name:
        offset = _numbered_offset(row, name)
    answers = parse(cells[name], offset)
    for further in numbered:
        if further not in cells and not is_blank(row[further]):
            note([further], "answers")
            answers += parse(row[further], _numbered_offset(row, further))
    return (
        "" if [each[:2] for each in answers] == [("", None)] and is_blank(cells[name]) else answers
    )


def read_spans(
    row: Row, roles: Roles, passage: object, note: Note, start: str, end: str
) -> list[Answer] | str | None:
    """The answers between the offsets that the user named, in the row or in its answers.

    Where `start` and `end` are one column, it holds ranges.
    """
    holders: list[object] = [row]
    if not find_given(row, start) and "answers" in roles:
        note(roles["answers"][:1], "answers")
        cell = unpack(row[roles["answers"][0]])
        holders = cell if isinstance(cell, list) else [] if is_blank(cell) else [cell]
    answers = []
    for holder in holders:
        if not isinstance(holder, Mapping):
            return None
        first, last = find_given(holder, start), find_given(holder, end)
        if not (first and last):
            return None
        note([first], "offset")
        note([last], "end")
        starts, ends = unpack(holder[first]), unpack(holder[last])
        if first == last:
            answers += [cut_answer(passage, *span) for span in _ranges(starts)]
            continue
        if not (isinstance(starts, list) and isinstance(ends, list) and len(starts) == len(ends)):
            starts, ends = [starts], [ends]
        answers += [cut_answer(passage, *span) for span in zip(starts, ends, strict=True)]
    return "" if answers == [Answer("", None)] else answers


def _ranges(cell: object) -> list[tuple[object, object]]:
    """Such as `[41, 48]`, or NewsQA's `41:48|None|50:61,70:75` from three annotators."""
    match cell:
        case [int(start), int(end)] | {"start": start, "end": end}:
            return [(start, end)]
        case [*items]:
            return [span for item in items for span in _ranges(item)]
        case str() if pair := PRINTED_PAIR.fullmatch(cell.strip()):
            return [(pair[1] or pair[3], pair[2] or pair[4])]
        case str() if len(parts := re.split(r"[|;,]", cell)) > 1:
            return _ranges(parts)
    if is_blank(cell) or parse_start(cell) == -1:
        return []
    raise Fault(f"{quote(cell)} is no range such as 41:48; name the column of its end with end=")


def _filled(cells: Mapping[str, object]) -> str | None:
    """The name of the first cell that holds an answer."""
    texts = {name: found for name, cell in cells.items() if (found := _texts(cell))}
    if not texts:
        return None
    first, *others = texts
    # A list or an object is a data set's own layout, but a bare text may be a model's output.
    if not isinstance(cells[first], list | dict):
        for other in others:
            if texts[first].isdisjoint(texts[other]):
                raise DoubtfulColumns(
                    f"both {quote(first)} and {quote(other)} hold answers, such as "
                    f"{quote(cells[first])} and {quote(cells[other])} for one question. Name the "
                    "right one, as in `qafeatures convert --columns answer=NAME`."
                )
    return first


def _texts(cell: object) -> set[str]:
    try:
        return {each.text.strip().casefold() for each in parse_answers(cell)} - {""}
    except Fault:
        return {quote(cell)}


def _numbered_offset(row: Row, answer: str) -> Offset:
    number = number_of(answer, "answers")
    names = tuple(name for name in row if number_of(name, "offset", "position") == number)
    return find_offset(row, {"position": names})
