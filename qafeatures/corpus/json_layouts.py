"""Records from JSON, and from Parquet and data in memory, whose rows have the same layouts.

Articles, paragraphs and rows of one question each nest inside one another, so one walk reads them
all, as a document or as lines. It also takes a table in each orientation that pandas writes.
"""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from qafeatures.corpus import limits
from qafeatures.corpus.annotation_tools import flatten_label_studio_task
from qafeatures.corpus.columns import Columns
from qafeatures.corpus.example import Fault, Record, content_id, quote
from qafeatures.corpus.names import Roles, find_name, plain_name
from qafeatures.corpus.rows import as_tokens
from qafeatures.corpus.source import check_size
from qafeatures.errors import UserError

#: The use of a key that holds a list of others. It is neither reported nor "ignored".
_NESTING = "nesting"


def read_values(
    path: Path | str, values: Iterable[tuple[str, object]], columns: Columns
) -> Iterator[Record]:
    """The records in the (place, JSON value) pairs that `source.json_values` gives."""
    for place, value in values:
        if isinstance(value, Fault):
            yield _unreadable(place, str(value))
            continue
        try:
            yield from _walk(value, place, None, columns)
        except Fault as fault:
            if not place:
                raise UserError(f"{path}: {fault}. Mend it there.") from None
            yield _unreadable(place, str(fault).removeprefix(f"{place}."))


def _walk(value: object, place: str, title: object, columns: Columns) -> Iterator[Record]:
    if isinstance(value, list):
        for index, item in enumerate(value):
            yield from _walk(item, f"{place}[{index}]", title, columns)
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
        yield from _walk(paragraphs, place, title, columns)
    elif "data" in roles and (task := flatten_label_studio_task(value)):
        yield from _row(columns.lift(task), place, title, columns)
    elif (rows := _table_rows(table, find_roles)) is not None:
        yield from _walk(rows, place, title, columns)
    elif "data" in roles and "question" not in roles:
        yield from _walk(*_members(value, roles["data"][0], place, columns), None, columns)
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


def _table_rows(
    table: dict[str, Any], find_roles: Callable[[dict[str, Any]], Roles]
) -> list[dict[str, Any]] | None:
    """None for anything else, such as a single row."""
    match table:
        case {"columns": [*names], "data": [[*_], *_] as cells}:
            if any(not isinstance(row, list) or len(row) != len(names) for row in cells):
                raise Fault(f"each row of data must have a value for all {len(names)} columns")
            return [dict(zip(map(str, names), row, strict=True)) for row in cells]
    roles = find_roles(table)
    if "question" in roles and "passage" in roles:
        return _by_column(table, table[roles["passage"][0]], table[roles["question"][0]])
    if table and all(isinstance(row, dict) for row in table.values()):
        return _by_id(table, find_roles)
    return None


def _by_column(
    table: dict[str, Any], passages: object, questions: object
) -> list[dict[str, Any]] | None:
    if isinstance(passages, dict) and isinstance(questions, dict):
        columns = {name: cells for name, cells in table.items() if isinstance(cells, dict)}
        return [
            {name: cells[index] for name, cells in columns.items() if index in cells}
            for index in questions
        ]
    if isinstance(passages, list) and isinstance(questions, list) and not as_tokens(passages):
        lists = {name: cells for name, cells in table.items() if isinstance(cells, list)}
        if len(set(map(len, lists.values()))) > 1:
            lengths = ", ".join(f"{len(cells):,} in {name!a}" for name, cells in lists.items())
            raise Fault(f"the columns must be equally long, but there are {lengths}")
        return [dict(zip(lists, row, strict=True)) for row in zip(*lists.values(), strict=True)]
    return None


def _by_id(
    table: dict[str, dict[str, Any]], find_roles: Callable[[dict[str, Any]], Roles]
) -> list[dict[str, Any]] | None:
    if not all("question" in find_roles(row) for row in table.values()):
        return None
    return [row if "id" in find_roles(row) else {"id": key, **row} for key, row in table.items()]


def read_parquet(path: Path, content: bytes, columns: Columns) -> Iterator[Record]:
    """The records in a Parquet file, whose bytes are `content`. It is decoded a part at a time."""
    import pyarrow
    import pyarrow.parquet

    try:
        file = pyarrow.parquet.ParquetFile(pyarrow.BufferReader(content))
        groups = (file.metadata.row_group(index) for index in range(file.num_row_groups))
        sizes = [group.total_byte_size for group in groups]
        check_size(path, sum(sizes))
        # A repeated value is stored once, so one row may be as large as its whole stored group.
        rows_at_once = min(1024, limits.MAX_DOCUMENT_BYTES // max([1, *sizes])) or 1
        number = size = 0
        for batch in file.iter_batches(rows_at_once, use_threads=False):
            for column in batch.columns:
                is_dictionary = pyarrow.types.is_dictionary(column.type)
                size += (column.dictionary_decode() if is_dictionary else column).nbytes
            check_size(path, size)
            fields = [field.with_type(_without_times(field.type)) for field in batch.schema]
            for row in batch.cast(pyarrow.schema(fields)).to_pylist():
                number += 1
                yield from _walk(row, f"row {number}", None, columns)
    except Fault as fault:
        raise UserError(f"{path}: {fault}. Mend it there.") from None
    except MemoryError:
        raise UserError(f"{path} does not fit in memory. Divide it into smaller files.") from None
    except (pyarrow.ArrowException, OSError, ValueError) as error:
        raise UserError(
            f"{path} is a damaged Parquet file ({error}). Export or download it again."
        ) from None


def _without_times(kind: Any) -> Any:
    """The type with integers for its times, since Python's own hold no nanoseconds."""
    import pyarrow

    if getattr(kind, "unit", None) in ("us", "ns") or pyarrow.types.is_timestamp(kind):
        return pyarrow.int64()
    if pyarrow.types.is_struct(kind):
        return pyarrow.struct([field.with_type(_without_times(field.type)) for field in kind])
    if pyarrow.types.is_map(kind):
        return pyarrow.map_(kind.key_type, _without_times(kind.item_type))
    if pyarrow.types.is_list(kind) or pyarrow.types.is_large_list(kind):
        return pyarrow.large_list(_without_times(kind.value_type))
    return kind
