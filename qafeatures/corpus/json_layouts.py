"""Records from JSON: articles, paragraphs, and rows that hold one question each.

The three nest inside one another, so one walk reads them all, as a document or as lines.
"""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from qafeatures.corpus.adapters import label_studio, pandas
from qafeatures.corpus.columns import Columns
from qafeatures.corpus.ids import content_id
from qafeatures.corpus.names import Roles, find_name, plain_name
from qafeatures.corpus.record import Fault, Record, quote
from qafeatures.errors import UserError

#: The use of a key that holds a list of others. It is neither reported nor "ignored".
_NESTING = "nesting"


def read_values(
    path: Path | str, values: Iterable[tuple[str, object]], columns: Columns
) -> Iterator[Record]:
    """Takes what `source.json_values` gives."""
    for place, value in values:
        if isinstance(value, Fault):
            yield _unreadable(place, str(value))
            continue
        try:
            yield from walk(value, place, None, columns)
        except Fault as fault:
            if not place:
                raise UserError(f"{path}: {fault}. Mend it there.") from None
            yield _unreadable(place, str(fault).removeprefix(f"{place}."))


def walk(value: object, place: str, title: object, columns: Columns) -> Iterator[Record]:
    if isinstance(value, list):
        for index, item in enumerate(value):
            yield from walk(item, f"{place}[{index}]", title, columns)
        return
    if not isinstance(value, dict):
        yield _unreadable(place, f"expected a JSON object, not {quote(value)}")
        return
    table, value = value, columns.lift(value)
    by_column = all(isinstance(each, list) for each in table.values())
    find_roles = columns.header_roles if by_column else columns.roles
    roles = columns.roles(value)
    if key := _questions_key(value, roles):
        yield from _paragraph(value, key, place, title, columns)
    elif "paragraphs" in roles and "question" not in roles:
        paragraphs, place = _members(value, roles["paragraphs"][0], place, columns)
        title = _take(value, roles, "title", columns) or _article_name(paragraphs, columns)
        yield from walk(paragraphs, place, title, columns)
    elif "data" in roles and (task := label_studio.flatten(value)):
        yield from _row(columns.lift(task), place, title, columns)
    elif (rows := pandas.rows(table, find_roles)) is not None:
        yield from walk(rows, place, title, columns)
    elif "data" in roles and "question" not in roles:
        yield from walk(*_members(value, roles["data"][0], place, columns), None, columns)
    elif list(map(plain_name, value)) != ["header"]:  # MRQA's first line
        yield from _row(value, place, title, columns)


def _row(row: dict[str, Any], place: str, title: object, columns: Columns) -> Iterator[Record]:
    for record in columns.records(row):
        if record.title is None:
            record.title = title
        # A metric's references hold enough to score by. Predictions call theirs `answer`.
        is_reference = record.id is not None and find_name(row, "answers")
        if record.passage is None and record.question is None and not is_reference:
            record.fault = f"no passage or question among the keys {quote(list(row))}"
            record.id, record.answers = record.id or place or None, None
        yield record


def _questions_key(value: dict[str, Any], roles: Roles) -> str | None:
    """`questions` may be a paragraph's list of objects, or a column of texts."""
    for key in roles.get("qas", ()):
        first = value[key][0] if isinstance(value[key], list) and value[key] else None
        if key not in roles.get("question", ()) or isinstance(first, dict) or value[key] == []:
            return key
    return None


def _take(value: dict[str, Any], roles: Roles, role: str, columns: Columns) -> object:
    if role not in roles:
        return None
    columns.note(roles[role][:1], role)
    return value[roles[role][0]]


def _members(
    parent: dict[str, Any], key: str, place: str, columns: Columns
) -> tuple[list[Any], str]:
    columns.note(parent)
    columns.note([key], _NESTING)
    members, place = parent[key], f"{place}.{key}".lstrip(".")
    if isinstance(members, dict):  # PowerShell and XML converters unwrap a list of one
        return [members], place
    if not isinstance(members, list):
        raise Fault(f"{place} must be a list, not {quote(members)}")
    return members, place


def _article_name(paragraphs: list[Any], columns: Columns) -> str | None:
    """A name that keeps the paragraphs of an untitled article together."""
    first = paragraphs[0] if paragraphs else None
    if isinstance(first, dict):
        passage = _take(first, columns.roles(first), "passage", columns)
        if isinstance(passage, str):
            return content_id("passage", passage)
    return None


def _paragraph(
    paragraph: dict[str, Any], key: str, place: str, title: object, columns: Columns
) -> Iterator[Record]:
    questions, place = _members(paragraph, key, place, columns)
    roles = columns.roles(paragraph)
    passage = _take(paragraph, roles, "passage", columns)
    features = _take(paragraph, roles, "features", columns)
    # An article holds its paragraphs together, whatever document ids they have.
    if title is None or not any(map(_is_document_id, roles.get("title", ())[:1])):
        title = _take(paragraph, roles, "title", columns) or title
    for index, qa in enumerate(questions):
        if not isinstance(qa, dict):
            yield _unreadable(f"{place}[{index}]", f"expected a JSON object, not {quote(qa)}")
            continue
        for record in columns.records(qa, passage):
            record.passage_features = features
            if title is not None:
                record.title = title
            yield record


def _is_document_id(name: str) -> bool:
    return plain_name(name).endswith("id")


def _unreadable(place: str, reason: str) -> Record:
    return Record(id=place or None, fault=reason)
