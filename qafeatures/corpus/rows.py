"""From one row to its records, once the roles of its columns are known.

A row's answers may stand in one column or several, as text or as offsets. The row may also list
several questions, or give its texts as lists of tokens, which are joined with spaces.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from statistics import median
from typing import Any

from qafeatures.corpus.annotation_tools import ADAPTERS, VERDICT_KEYS, Found, apply_status
from qafeatures.corpus.answers import (
    OFFSETS_ALONE,
    PRINTED_PAIR,
    SQUAD_KEYS,
    Answer,
    Offset,
    cut_answer,
    find_offset,
    parse_answers,
    parse_start,
)
from qafeatures.corpus.cells import is_blank, unpack
from qafeatures.corpus.example import Fault, Record, quote
from qafeatures.corpus.names import Roles, find_given, find_name, find_roles, number_of, plain_name
from qafeatures.errors import UserError

#: The roles of which a question has one value.
_SINGLE = ("id", "title", "passage", "question", "is_impossible", "features")
#: The roles that add to what the answer column says.
_BESIDE_ANSWERS = {"offset", "position", "metadata", "numbered"}
#: A token's tag, such as B-ANSWER.
_TAG = re.compile(r"O|([BI])(?:-(.+))?")
#: Unspaced passages have no spaces either, but are longer than this.
_LONG_TOKEN = 8

DataRow = Mapping[str, Any]
#: Is told which names were used for which role.
Note = Callable[[Iterable[str], str], None]


class RowLayout:
    """How to read one question from any row that has these names.

    Args:
        names: The row's columns or keys.
        roles: Those of them that this question uses, by role.
        named: The names that the user gave, by role.
        note: Is told which names were used.
        number: The number in this question's columns, or "" for the row's first question.
    """

    def __init__(
        self,
        names: tuple[str, ...],
        roles: Roles,
        named: Mapping[str, str],
        note: Note,
        number: str,
    ) -> None:
        self._roles, self._note, self._number = roles, note, number
        self._single: tuple[Any, ...] = tuple(roles.get(role, ("",))[0] or None for role in _SINGLE)
        answers = roles.get("answers", ())
        is_typed = (answers or "numbered" in roles) and not named.get("end")
        #: The user's names for the ends of a span that has no text.
        self._span = None
        if not is_typed and (start := named.get("offset")):
            self._span = start, named.get("end") or start
        guess = not (self._span or "answers" in named)
        self._adapters = [read for keys, read in ADAPTERS if guess and find_name(names, *keys)]
        unnumbered = find_roles(names).get("question", ())[:1]
        questions = {*unnumbered, *(name for name in names if number_of(name, "question"))}
        #: Which of several questions this is, since an adapter finds the spans of them all.
        self._number_in_task = ""
        if len(questions) > 1:
            self._number_in_task = number_of(self._single[3], "question") or "1"
        beside = filter(None, (find_name(names, f"{plain_name(name)}status") for name in answers))
        self._statuses = (*beside, *roles.get("status", ()))
        self._reviewed = self._statuses or find_name(names, *VERDICT_KEYS)
        others = self._adapters or self._span or self._reviewed or roles.keys() & _BESIDE_ANSWERS
        #: The answer column, if nothing else in the row has a say in the answers.
        self._sole = answers[0] if len(answers) == 1 and not others else None
        for role in _SINGLE:
            note(roles.get(role, ())[:1], role)
        note(self._statuses, "status")
        note([self._sole] if self._sole else [], "answers")

    def records(self, row: DataRow, passage: object) -> Iterator[Record]:
        """The row's question, or each of those that it lists, within `passage` or with its own."""
        row_id, title, own, question, impossible, features = map(row.get, self._single)
        passage = own if passage is None else passage
        if self._number:
            if is_blank(question):
                return
            if self._number not in str(self._single[0]):
                row_id = _numbered_id(row_id, self._number)
        record = Record(row_id, passage, question, title, None, impossible, features)
        if _is_prose(passage) and _is_prose(question):
            yield self._labelled(record, row)
            return
        tokens, asked = as_tokens(passage), as_tokens(question)
        record.passage = " ".join(tokens) if tokens else passage
        if tokens or asked:
            typed = self._roles.get("answers", ())
            row = {**row} | {name: _joined_answer(row[name], record.passage) for name in typed}
        listed = unpack(question)
        if not asked and isinstance(listed, list) and listed and isinstance(listed[0], str):
            yield from self._listed(record, row, listed)
        else:
            record.question = " ".join(asked) if asked else question
            yield self._labelled(record, row, tokens)

    def _listed(self, whole: Record, row: DataRow, questions: list[object]) -> Iterator[Record]:
        ids, count = unpack(whole.id), len(questions)
        if not (isinstance(ids, list) and len(ids) == count):
            ids = [_numbered_id(whole.id, n + 1) if count > 1 else whole.id for n in range(count)]
        for index, (own_id, question) in enumerate(zip(ids, questions, strict=True)):
            record = Record(own_id, whole.passage, question, whole.title, features=whole.features)
            try:
                own = _listed_question(row, self._roles, index, count)
            except Fault as fault:
                record.unlabelled = str(fault)
                yield record
            else:
                record.is_impossible = next(
                    map(own.get, self._roles.get("is_impossible", ())), None
                )
                yield self._labelled(record, own)

    def _labelled(self, record: Record, row: DataRow, tokens: list[str] | None = None) -> Record:
        if self._sole and not tokens and _is_bare(answers := row[self._sole]):
            record.answers = answers
            return record
        try:
            answers = self._answers(record, row, tokens)
            record.answers = (
                apply_status(row, self._statuses, answers) if self._reviewed else answers
            )
        except Fault as fault:
            record.unlabelled = str(fault)
        return record

    def _answers(self, record: Record, row: DataRow, tokens: list[str] | None) -> object:
        passage = record.passage
        for adapter in self._adapters:
            if found := adapter(row, passage):
                self._note(found.names, "answers")
                record.number_in_task = self._number_in_task
                return found.answers
        if self._span and tokens:
            raise Fault("the passage is a list of tokens, so give the answer's text and no offsets")
        if self._span:
            return _read_spans(row, self._roles, passage, self._note, *self._span)
        if tokens and "answers" not in self._roles and (found := _tagged_answers(row, tokens)):
            self._note(found.names, "answers")
            return found.answers
        answers = _read_answers(row, self._roles, passage, self._note)
        if tokens and answers:
            return [answer._replace(doubtful=True) for answer in parse_answers(answers)]
        return answers


def _is_prose(value: object) -> bool:
    return isinstance(value, str) and not value.startswith(('["', "['"))


def _is_bare(answers: object) -> bool:
    """Whether this is a list with no tags or statuses, which can wait to be parsed."""
    return type(answers) is list and all(
        type(each) is not dict or each.keys() == SQUAD_KEYS for each in answers
    )


class DoubtfulColumns(UserError):
    """It is not clear which column answers a question, so the whole file is in doubt."""


def _read_answers(
    row: DataRow, roles: Roles, passage: object, note: Note
) -> list[Answer] | str | None:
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


def _read_spans(
    row: DataRow, roles: Roles, passage: object, note: Note, start: str, end: str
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


def _numbered_offset(row: DataRow, answer: str) -> Offset:
    number = number_of(answer, "answers")
    names = tuple(name for name in row if number_of(name, "offset", "position") == number)
    return find_offset(row, {"position": names})


def _listed_question(row: DataRow, roles: Roles, index: int, count: int) -> dict[str, Any]:
    """The row for one of `count` listed questions. Raises `Fault` unless the others match."""
    own_roles = ("answers", "numbered", "offset", "position", "is_impossible")
    own = (name for role in own_roles for name in roles.get(role, ()))
    return {**row} | {name: _pick(name, unpack(row[name]), index, count) for name in own}


def _pick(name: str, value: object, index: int, count: int) -> object:
    if isinstance(value, dict):
        return {key: _pick(name, each, index, count) for key, each in value.items()}
    if isinstance(value, list) and len(value) == count:
        return value[index]
    if count == 1:
        return value
    raise Fault(f"the row lists {count} questions, but its {quote(name)} is {quote(value)}")


def _numbered_id(row_id: object, number: object) -> object:
    return row_id if is_blank(row_id) else f"{row_id}-{number}"


def as_tokens(cell: object) -> list[str] | None:
    """The tokens of one text, as against a text or a list of whole texts."""
    tokens = unpack(cell)
    if not (isinstance(tokens, list) and tokens and all(type(each) is str for each in tokens)):
        return None
    if any(len(each.split()) > 1 for each in tokens) or median(map(len, tokens)) > _LONG_TOKEN:
        return None
    return None if all(each.endswith((".", "?", "。", "？")) for each in tokens) else tokens


def _joined_answer(cell: object, passage: object) -> object:
    """One answer's tokens stand together in the passage, which several answers do not."""
    value = unpack(cell, passage)
    if tokens := as_tokens(value):
        return text if (text := " ".join(tokens)) in str(passage) else value
    return [_joined_answer(each, passage) for each in value] if isinstance(value, list) else value


def _tagged_answers(row: Mapping[str, object], tokens: list[str]) -> Found | None:
    """The runs of tokens that a column of B, I and O marks."""
    name = find_name(row, "label", "labels", "tags", "answertags", "bio")
    cells = unpack(row[name]) if name else None
    if not (name and isinstance(cells, list) and len(cells) == len(tokens)):
        return None
    answers: list[Answer] = []
    place, inside = 0, False
    for token, cell in zip(tokens, cells, strict=True):
        if not (tag := _TAG.fullmatch(str(cell))):
            return None
        if inside and tag[1] == "I":
            answers[-1] = answers[-1]._replace(text=f"{answers[-1].text} {token}")
        elif tag[1]:
            answers.append(Answer(token, place, tag=tag[2] or ""))
        place, inside = place + len(token) + 1, bool(tag[1])
    return Found(answers, (name,))
