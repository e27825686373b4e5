"""Whether a token is part of a name or phrase from the user's list."""

import csv
import json
import re
from bisect import bisect_left
from pathlib import Path
from typing import Optional

import numpy as np
from numpy.typing import NDArray

from qafeatures.archive_format import gazetteer_path
from qafeatures.corpus import fold
from qafeatures.corpus.source import decode_text, read_bytes
from qafeatures.errors import MissingPiece, SetupError, UserError
from qafeatures.features.base import Feature, Vocabulary
from qafeatures.files import write_text
from qafeatures.text.annotated import AnnotatedText

#: Of the copy in a run's assets.
FORMAT_VERSION = 1
_QUOTED = re.compile(r'"[^"]*"')


class Gazetteer(Feature):
    """The word is part of an entry in a list of names or phrases.

    An entry matches whole tokens. The run keeps a copy of the list, which its archive uses.

    Args:
        entries_file: A text file with one entry on each line.
        cased: Whether letter case must match.
        serialization_dir: The run's folder, which AllenNLP supplies.
    """

    def __init__(
        self, entries_file: str, cased: bool = False, serialization_dir: Optional[str] = None
    ) -> None:
        super().__init__()
        self.cased = cased
        entries = (
            _kept_entries(entries_file, serialization_dir)
            if serialization_dir
            else read_entries(Path(entries_file))
        )
        self._entries = sorted(set(map(self._form, entries)))

    def values(self, text: AnnotatedText, vocabulary: Vocabulary) -> NDArray:
        values = np.zeros(len(text), bool)
        starts, ends = text.offsets.T.tolist()
        for first, start in enumerate(starts):
            for last in range(first, len(text)):
                phrase = self._form(text.text[start : ends[last]])
                place = bisect_left(self._entries, phrase)
                if place == len(self._entries) or not self._entries[place].startswith(phrase):
                    break
                if phrase and self._entries[place] == phrase:
                    values[first : last + 1] = True
        return values

    def _form(self, phrase: str) -> str:
        return fold(phrase, ignore_case=not self.cased)


def read_entries(path: Path) -> list[str]:
    """The entries of a file with one on each line, typed or saved from a spreadsheet."""
    if not path.exists():
        raise MissingPiece(f"The gazetteer {path} is missing. Check the path in entries_file.")
    try:
        lines = [line.strip(" ") for line in decode_text(path, read_bytes(path)).splitlines()]
        rows = _rows([line for line in lines if line.strip()])
    except csv.Error as error:
        raise SetupError(f"{path} cannot be read ({error}). Put one entry on each line.") from None
    except UserError as error:
        raise SetupError(str(error)) from None
    if wide := next((row for row in rows if len(row) > 1), None):
        raise SetupError(
            f"{path} has several columns, as in {wide[:3]}. Keep one entry on each line, and put "
            "an entry that holds a comma or a semicolon in double quotes."
        )
    if not any(rows):
        raise SetupError(f"{path} has no entries. Put one on each line.")
    return [row[0] for row in rows if row]


def _rows(lines: list[str]) -> list[list[str]]:
    """Each line's filled cells. A comma or a semicolon parts cells only if every line has one."""
    unquoted = [_QUOTED.sub("", line) for line in lines]
    separator = next((mark for mark in ",;" if all(mark in line for line in unquoted)), "\t")
    # Line by line, so that a stray quotation mark cannot swallow the next entries.
    rows = (next(csv.reader([line], delimiter=separator)) for line in lines)
    return [[cell.strip() for cell in row if cell.strip()] for row in rows]


def _kept_entries(entries_file: str, run: str) -> list[str]:
    """The run's copy, which is made when the file is first read."""
    copy = gazetteer_path(run, entries_file)
    if not copy.exists():
        stored = {"format_version": FORMAT_VERSION, "entries": read_entries(Path(entries_file))}
        write_text(copy, json.dumps(stored, ensure_ascii=False) + "\n")
    stored = json.loads(copy.read_text(encoding="utf-8"))
    return stored["entries"]
