"""Finding a spaCy pipeline by name or path, hashing it, and looking up its word vectors."""

import functools
import importlib.util
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import spacy
import srsly
from numpy.typing import NDArray
from spacy.language import Language
from spacy.strings import get_string_id

from qafeatures.errors import MissingPiece
from qafeatures.files import content_hash

#: As in "blank:de": a language's rules for tokens, which come with spaCy, and no components.
BLANK_PREFIX = "blank:"
_COMMANDS = {"en_core_web_sm": "qafeatures setup", "en_core_web_lg": "qafeatures setup --reader"}


@dataclass(frozen=True)
class Pipeline:
    """A spaCy pipeline's folder, and a hash of its files.

    The hash identifies it in caches, since a retrained pipeline may keep its name and version.
    """

    directory: Path
    digest: str

    @classmethod
    def find(cls, name: str) -> "Pipeline":
        """The installed pipeline of that name, or the one in that folder."""
        directory = pipeline_directory(name).resolve()
        files = sorted(path for path in directory.rglob("*") if path.is_file())
        stamps = tuple((path, path.stat().st_size, path.stat().st_ctime_ns) for path in files)
        return cls(directory, _digest(directory, stamps))

    def load(self, parser: bool = False) -> Language:
        """Loads it, with or without its parser, once for the whole process."""
        return _load(self, parser)


@functools.cache
def _load(pipeline: Pipeline, parser: bool) -> Language:
    return spacy.load(pipeline.directory, exclude=["senter"] if parser else ["parser", "senter"])


@functools.cache
def _digest(directory: Path, stamps: tuple[tuple[Path, int, int], ...]) -> str:
    return content_hash(directory)


def pipeline_directory(name: str) -> Path:
    """The folder that holds the pipeline's `config.cfg`, without loading it."""
    folder = Path(name)
    if name.isidentifier() and not (folder / "meta.json").exists():
        spec = importlib.util.find_spec(name)
        folder = Path(spec.origin).parent if spec and spec.origin else folder
    # A package keeps its data one level down.
    for config in (folder / "config.cfg", *sorted(folder.glob("*/config.cfg"))):
        if config.exists() and (folder / "meta.json").exists():
            return config.parent
    if not name.isidentifier():
        raise MissingPiece(f"There is no spaCy pipeline in the folder {name}. Check the path.")
    raise MissingPiece(
        f"The spaCy pipeline {name} is not installed. Run `{install_command(name)}`."
    )


def install_command(name: str) -> str:
    """The shell command that installs the pipeline."""
    return _COMMANDS.get(name, f"python -m spacy download {name}")


#: The row of a word that has no vector, and so gets zeros.
NO_ROW = -1


class PipelineVectors:
    """The word vectors of the spaCy pipeline of that name. `table` has a row for each vector."""

    def __init__(self, pipeline: str) -> None:
        table, keys = vector_files(pipeline)
        self.table = np.asarray(np.load(table, mmap_mode="r"))
        self._rows: dict[int, int] = srsly.read_msgpack(keys)

    def find(self, words: Sequence[str]) -> NDArray:
        """Each word's row, or `NO_ROW`."""
        return np.fromiter(map(self._row, words), np.int64)

    def unit_vectors(self, rows: NDArray) -> NDArray:
        """The vectors in those rows, scaled to length 1, and zeros for `NO_ROW`."""
        found = self.table[rows] * (rows != NO_ROW)[:, None]
        return found / np.linalg.norm(found, axis=1, keepdims=True).clip(min=1e-9)

    def _row(self, word: str) -> int:
        if (row := self._row_as_written(word)) is not None:
            return row
        for form in spellings(word):
            row = self._row_as_written(form)
            if row is not None and is_listed(form, row, self._row_as_written):
                return row
        return NO_ROW

    def _row_as_written(self, word: str) -> int | None:
        return self._rows.get(get_string_id(word))


@functools.cache
def pipeline_vectors() -> PipelineVectors:
    """The English vectors that `qafeatures setup --reader` installs."""
    return PipelineVectors("en_core_web_lg")


def vector_files(pipeline: str) -> list[Path]:
    """The files of the pipeline's table of vectors and of its rows by word."""
    files = [pipeline_directory(pipeline) / "vocab" / name for name in ("vectors", "key2row")]
    if not all(file.is_file() for file in files):
        raise MissingPiece(f"The spaCy pipeline {pipeline} has lost its vectors. Install it again.")
    return files


def spellings(word: str) -> tuple[str, ...]:
    """The forms under which a word is looked up, in order."""
    return word, word.lower(), word.capitalize(), word.upper()


def is_listed(word: str, row: int, row_of: Callable[[str], int | None]) -> bool:
    """Whether a spelling needs an entry of its own, because its lower case finds another row.

    Args:
        word: A spelling that the pipeline knows.
        row: Its row in the table.
        row_of: Gives any spelling's row, or None.
    """
    return word == word.lower() or row_of(word.lower()) != row
