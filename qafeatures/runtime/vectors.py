"""Word vectors, looked up outside the graph in a table that is mapped and not read."""

import hashlib
from contextlib import suppress
from pathlib import Path

import numpy as np
import srsly
from numpy.typing import NDArray
from spacy.strings import get_string_id

from qafeatures.archive_format import asset_path
from qafeatures.errors import MissingPiece
from qafeatures.features.words import spellings
from qafeatures.files import file_hash, write_text
from qafeatures.locations import cache_directory
from qafeatures.runtime.graphs import Arrays
from qafeatures.runtime.inputs import WORDS
from qafeatures.runtime.manifest import LinkedVectors, damaged
from qafeatures.runtime.vector_tables import DAMAGE, NO_ROW, is_listed, load_table
from qafeatures.text.annotated import AnnotatedText
from qafeatures.text.pipelines import install_command, pipeline_directory

_FILES = ("vectors", "key2row")


class WordTable:
    table: NDArray

    def rows(self, text: AnnotatedText, arrays: Arrays) -> NDArray:
        """Each word's row, or `NO_ROW`. `arrays` are the text's features."""
        raise NotImplementedError

    def vectors(self, rows: NDArray) -> NDArray:
        """Rounded to half precision, as training has them."""
        found = self.table[rows].astype(np.float16, copy=False).astype(np.float32)
        found[rows == NO_ROW] = 0
        return found


class SavedTable(WordTable):
    """The archive's own table, whose rows go by the words' ids."""

    def __init__(self, folder: Path, namespace: str) -> None:
        path = asset_path(folder, f"vectors-{namespace}.npz")
        try:
            arrays = load_table(path)
        except DAMAGE as error:
            raise damaged(path, error) from None
        self._rows, self.table = arrays["rows"], np.asarray(arrays["table"])

    def rows(self, text: AnnotatedText, arrays: Arrays) -> NDArray:
        return self._rows[arrays[f"{WORDS}.{WORDS}"]]


class PipelineTable(WordTable):
    """An installed spaCy pipeline's table, whose rows go by the words themselves."""

    def __init__(self, pipeline: str) -> None:
        table, keys = _files(pipeline)
        self.table = np.asarray(np.load(table, mmap_mode="r"))
        self._rows: dict[int, int] = srsly.read_msgpack(keys)

    def rows(self, text: AnnotatedText, arrays: Arrays) -> NDArray:
        return text.once(self, None, lambda: np.fromiter(map(self.row, text.words), np.int64))

    def row(self, word: str) -> int:
        if (row := self._row_as_written(word)) is not None:
            return row
        for form in spellings(word):
            row = self._row_as_written(form)
            if row is not None and is_listed(form, row, self._row_as_written):
                return row
        return NO_ROW

    def _row_as_written(self, word: str) -> int | None:
        return self._rows.get(get_string_id(word))


def check_link(link: LinkedVectors) -> None:
    if vectors_hash(link.pipeline) != link.sha256:
        raise MissingPiece(
            f"The word vectors in {link.pipeline} are not those that this reader was trained on: "
            "they are damaged, or from another version. Uninstall that package, and run "
            f"`{install_command(link.pipeline)}`."
        )


def vectors_hash(pipeline: str) -> str:
    """Hashing takes a second, so the result is kept until one of the files changes."""
    files = _files(pipeline)
    stamps = [(file.resolve(), file.stat().st_size, file.stat().st_ctime_ns) for file in files]
    kept = cache_directory() / f"vectors-{_digest(repr(stamps))[:24]}.sha256"
    with suppress(OSError, ValueError):
        if len(digest := kept.read_text(encoding="ascii")) == 64:
            return digest
    digest = _digest(" ".join(map(file_hash, files)))
    with suppress(OSError):
        write_text(kept, digest)
    return digest


def _files(pipeline: str) -> list[Path]:
    files = [pipeline_directory(pipeline) / "vocab" / name for name in _FILES]
    if not all(file.is_file() for file in files):
        raise MissingPiece(f"The spaCy pipeline {pipeline} has lost its vectors. Install it again.")
    return files


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()
