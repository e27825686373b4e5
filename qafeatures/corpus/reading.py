"""Reading a data file in whichever format it has."""

import os
from collections.abc import Iterator
from pathlib import Path

from qafeatures.corpus import workbook
from qafeatures.corpus.answer_columns import DoubtfulColumns
from qafeatures.corpus.checking import check_records
from qafeatures.corpus.columns import Columns
from qafeatures.corpus.example import Example
from qafeatures.corpus.gold import unlabel_if_hidden
from qafeatures.corpus.json_layouts import read_values
from qafeatures.corpus.merging import merge_repeats
from qafeatures.corpus.parquet import read_parquet
from qafeatures.corpus.record import Record, quote
from qafeatures.corpus.review import keep_reviewed
from qafeatures.corpus.sheets import REQUIRED, read_sheet
from qafeatures.corpus.source import (
    collector_paused,
    decode_text,
    is_json,
    json_values,
    open_source,
)
from qafeatures.errors import UserError

_FORMATS = (
    "Give SQuAD JSON, JSON lines, Parquet, CSV, TSV or .xlsx; `qafeatures convert --columns` "
    "takes other names for the keys"
)


def read_examples(
    path: str | os.PathLike[str], columns: Columns | None = None, sheet: str | None = None
) -> list[Example]:
    """Every question of the file, in order, the rejected ones included.

    A fault in one question rejects that question. A fault in the file raises `UserError`.
    `columns` may name columns, and afterwards tells which were used. `sheet` is a workbook's.
    """
    with collector_paused():
        return check_records(read_records(path, columns, sheet))


def read_records(
    path: str | os.PathLike[str], columns: Columns | None = None, sheet: str | None = None
) -> list[Record]:
    """The questions as the file states them, unchecked."""
    path, columns = Path(path), columns or Columns()
    records = []
    passages: dict[str, str] = {}
    try:
        for record in _records(path, columns, sheet):
            if isinstance(record.passage, str):  # rows repeat their passage, and one copy will do
                record.passage = passages.setdefault(record.passage, record.passage)
            records.append(record)
    except DoubtfulColumns as error:
        raise UserError(f"{path}: {error}") from None
    if not records:
        raise UserError(f"{path} holds no questions. {_FORMATS}.")
    first = records[0]
    if first.fault and all(record.fault for record in records):
        place = f"{path}, {first.id}" if isinstance(first.id, str) else path
        raise UserError(f"{place}: {first.fault}. No question could be read. {_FORMATS}.")
    if missing := columns.missing():
        raise UserError(
            f"{path} has no column or key {quote(missing[0])}. The unused ones are "
            f"{quote(columns.ignored())}."
        )
    keep_reviewed(records)
    unlabel_if_hidden(records)
    return merge_repeats(records)


def _records(path: Path, columns: Columns, sheet: str | None) -> Iterator[Record]:
    """The content tells the format, since a cached download has no extension."""
    with open_source(path) as source:
        if sheet is not None and not source.head.startswith(workbook.SIGNATURES):
            raise UserError(f"{path} is not a workbook, so it has no sheets. Leave out --sheet.")
        if source.is_json_lines():
            yield from read_values(path, source.json_lines(), columns)
            return
        content = source.read()
    if content.startswith(b"PAR1"):
        yield from read_parquet(path, content, columns)
    elif content.startswith(workbook.SIGNATURES):
        text = workbook.sheet_text(path, content, columns.header_roles, REQUIRED, sheet)
        yield from read_sheet(path, text, columns)
    else:
        text = decode_text(path, content)
        del content
        if is_json(path, text):
            yield from read_values(path, json_values(path, text), columns)
        else:
            yield from read_sheet(path, text, columns)
