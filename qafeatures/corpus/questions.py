"""Rows that hold several questions, in numbered columns or in lists."""

import re
from collections.abc import Iterator
from typing import Any

from qafeatures.corpus.answer_columns import DoubtfulColumns, Row
from qafeatures.corpus.cells import is_blank, unpack
from qafeatures.corpus.names import Roles, find_roles, number_of
from qafeatures.corpus.record import Fault, quote

#: The roles in which each question has its own value.
_OWN = ("question", "answers", "offset", "position", "is_impossible", "features", "status")


def numbered_questions(names: tuple[str, ...], first: str | None) -> dict[str, dict[str, str]]:
    """Each question's columns, by what they would be called in a row of its own.

    The question in the column `first` has the key "", and the others their numbers.
    """
    own = {name: number_of(name, *_OWN, "id") for name in names}
    answered = {number: name for name in names if (number := number_of(name, "answers"))}
    roles = find_roles(names)
    # With no answer of its own beside one that has, it is a paraphrase or a translation.
    numbers = [
        number
        for name in names
        if name != first
        and (number := number_of(name, "question"))
        and (number in answered or "answers" not in roles)
    ]
    taken = {name for role in _OWN for name in roles.get(role, ()) if not own[name]}
    # Where the user has chosen `question 2`, the columns with no number are another question's.
    others = taken if own.get(first or "") and taken & {*roles.get("question", ())} else set()
    groups = {"": {name: name for name in names if own[name] not in numbers and name not in others}}
    for name in names:
        if number_of(name, "id", "is_impossible") == (number_of(first, "question") or ""):
            groups[""].setdefault(re.sub(r"\d+", "", name), name)
    shared = [name for name in names if not own[name] and name not in taken]
    for number in numbers:
        columns = {re.sub(r"\d+", "", name): name for name in names if own[name] == number}
        has_id = "id" in find_roles(tuple(columns))
        kept = {name: name for name in shared if not (has_id and name in roles.get("id", ()))}
        groups[number] = kept | columns
    for number, name in answered.items() if numbers else ():
        if number not in (*numbers, number_of(first, "question") or "1"):
            raise DoubtfulColumns(
                f"the row has several questions, and {quote(name)} has the number of none. Give "
                "each question a row of its own."
            )
    return groups


def listed_question(row: Row, roles: Roles, index: int, count: int) -> dict[str, Any]:
    """The row for one of `count` listed questions. Raises `Fault` unless the others match."""
    return {**row} | {name: _pick(name, unpack(row[name]), index, count) for name in _own(roles)}


def _own(roles: Roles) -> Iterator[str]:
    for role in ("answers", "numbered", "offset", "position", "is_impossible"):
        yield from roles.get(role, ())


def _pick(name: str, value: object, index: int, count: int) -> object:
    if isinstance(value, dict):
        return {key: _pick(name, each, index, count) for key, each in value.items()}
    if isinstance(value, list) and len(value) == count:
        return value[index]
    if count == 1:
        return value
    raise Fault(f"the row lists {count} questions, but its {quote(name)} is {quote(value)}")


def numbered_id(row_id: object, number: object) -> object:
    return row_id if is_blank(row_id) else f"{row_id}-{number}"
