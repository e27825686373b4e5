"""Word vectors, looked up outside the graph in a table that is mapped and not read."""

import hashlib
from contextlib import suppress
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from qafeatures.archive_format import asset_path
from qafeatures.errors import MissingPiece
from qafeatures.files import file_hash, write_text
from qafeatures.locations import cache_directory
from qafeatures.runtime.graphs import Arrays
from qafeatures.runtime.inputs import WORDS
from qafeatures.runtime.manifest import LinkedVectors, damaged
from qafeatures.runtime.vector_tables import DAMAGE, load_table
from qafeatures.text.annotated import AnnotatedText
from qafeatures.text.pipelines import install_command
from qafeatures.text.vectors import NO_ROW, PipelineVectors, vector_files


class WordTable:
    """A table of word vectors, and a way to find each word's row in it."""

    table: NDArray

    def rows(self, text: AnnotatedText, arrays: Arrays) -> NDArray:
        """Each word's row, or `NO_ROW`. `arrays` are the text's features."""
        raise NotImplementedError

    def vectors(self, rows: NDArray) -> NDArray:
        """The vectors in `rows`, rounded to half precision as in training. `NO_ROW` gives zeros."""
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


class PipelineTable(PipelineVectors, WordTable):
    """An installed spaCy pipeline's table, whose rows go by the words themselves."""

    def rows(self, text: AnnotatedText, arrays: Arrays) -> NDArray:
        return text.once(self, None, lambda: self.find(text.words))


def check_link(link: LinkedVectors) -> None:
    """Raise MissingPiece unless the installed pipeline has the vectors that a reader needs."""
    if vectors_hash(link.pipeline) != link.sha256:
        raise MissingPiece(
            f"The word vectors in {link.pipeline} are not those that this reader was trained on: "
            "they are damaged, or from another version. Uninstall that package, and run "
            f"`{install_command(link.pipeline)}`."
        )


def vectors_hash(pipeline: str) -> str:
    """The hash of a pipeline's vectors. That takes a second, so it is cached until they change."""
    files = vector_files(pipeline)
    stamps = [(file.resolve(), file.stat().st_size, file.stat().st_ctime_ns) for file in files]
    kept = cache_directory() / f"vectors-{_digest(repr(stamps))[:24]}.sha256"
    with suppress(OSError, ValueError):
        if len(digest := kept.read_text(encoding="ascii")) == 64:
            return digest
    digest = _digest(" ".join(map(file_hash, files)))
    with suppress(OSError):
        write_text(kept, digest)
    return digest


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()
