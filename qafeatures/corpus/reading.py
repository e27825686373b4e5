"""Reading a data file in whichever format it has."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from qafeatures.corpus.checking import check_records
from qafeatures.corpus.example import Example
from qafeatures.corpus.json_layouts import read_json
from qafeatures.corpus.parquet import read_parquet
from qafeatures.corpus.record import Record
from qafeatures.corpus.sheets import read_sheet
from qafeatures.corpus.source import collector_paused, decode_text, read_bytes
from qafeatures.errors import UserError

_FORMATS = "Give SQuAD JSON, Hugging Face JSON lines or Parquet, MRQA, CSV or TSV"


def read_examples(path: str | os.PathLike[str]) -> list[Example]:
    """Every question of the file, in order, the rejected ones included.

    A fault in one question rejects that question. A fault in the file raises `UserError`.
    """
    with collector_paused():
        return check_records(read_records(path))


def read_records(path: str | os.PathLike[str]) -> list[Record]:
    """The questions as the file states them, unchecked."""
    path = Path(path)
    records = list(_records(path))
    if not records:
        raise UserError(f"{path} holds no questions. {_FORMATS}.")
    first = records[0]
    if first.fault and all(record.fault for record in records):
        place = f"{path}, {first.id}" if isinstance(first.id, str) else path
        raise UserError(f"{place}: {first.fault}. No question could be read. {_FORMATS}.")
    return records


def _records(path: Path) -> Iterator[Record]:
    """The content tells the format, since a cached download has no extension."""
    content = read_bytes(path)
    if content.startswith(b"PAR1"):
        return read_parquet(path, content)
    if content.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise UserError(
            f'{path} is a workbook or a zip archive. Save the sheet as "CSV UTF-8", or unzip it.'
        )
    text = decode_text(path, content)
    suffixes = {suffix.lower() for suffix in path.suffixes[-2:]}
    if suffixes & {".json", ".jsonl", ".ndjson"} and not suffixes & {".csv", ".tsv"}:
        return read_json(path, text)
    # JSON opens an object with a key or a list with an object, unlike a title such as "[Draft]".
    if re.match(r'\s*(\{\s*["}]|\[\s*[\[\]{])', text):
        return read_json(path, text)
    return read_sheet(path, text)
