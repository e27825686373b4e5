"""Reading a data file in whichever format it has."""

import os
from pathlib import Path

from qafeatures.corpus.checking import check_records
from qafeatures.corpus.example import Example
from qafeatures.corpus.json_layouts import read_json
from qafeatures.corpus.record import Record
from qafeatures.corpus.source import decode_text, read_bytes


def read_examples(path: str | os.PathLike[str]) -> list[Example]:
    """Every question of the file, in order, the rejected ones included."""
    return check_records(read_records(path))


def read_records(path: str | os.PathLike[str]) -> list[Record]:
    path = Path(path)
    return list(read_json(path, decode_text(path, read_bytes(path))))
