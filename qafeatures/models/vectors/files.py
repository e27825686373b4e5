"""Pretrained word vectors, from a text file or a spaCy pipeline, parsed once into the cache.

torch and spaCy are imported only where they are needed, so that sizing a job is quick.
"""

import hashlib
import json
import logging
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import numpy as np
from filelock import FileLock
from numpy.typing import NDArray

from qafeatures.errors import MissingPiece, SetupError
from qafeatures.locations import cache_directory
from qafeatures.models.vectors.parsing import estimate_words, read_blocks, text_width
from qafeatures.runtime.vector_tables import (
    DAMAGE,
    Table,
    in_blocks,
    load_table,
    save_table,
    stream_table,
)
from qafeatures.text.vectors import is_listed

logger = logging.getLogger(__name__)

SPACY_PREFIX = "spacy:"
#: What a word costs a run at its peak, in the vocabulary and in `Vectors.rows`. Measured.
_BYTES_PER_WORD = 250


@dataclass(frozen=True)
class Vectors:
    #: Each word's row of the table. Several words may share one.
    rows: dict[str, int]
    #: Half precision halves an archive, and holds about as many digits as these files do.
    table: Table

    def save(self, path: Path) -> None:
        words = np.frombuffer(json.dumps(list(self.rows)).encode(), np.uint8)
        save_table(path, self.table, words=words, rows=np.fromiter(self.rows.values(), np.int64))

    @classmethod
    def load(cls, file: Path | IO[bytes]) -> "Vectors":
        arrays = load_table(file)
        words = json.loads(arrays["words"].tobytes())
        return cls(dict(zip(words, arrays["rows"].tolist(), strict=True)), arrays["table"])


def vector_width(source: str) -> int:
    """The width of the vectors in `source`, found without reading the whole table."""
    path = _locate(source)
    if not source.startswith(SPACY_PREFIX):
        return text_width(path)
    rows, width = np.load(path, mmap_mode="r").shape
    if not rows:
        raise _no_vectors(source)
    return width


def private_bytes(source: str) -> int:
    """The memory that these vectors cost each run, without the table, which runs share."""
    return _BYTES_PER_WORD * _count(source)[0]


def shared_bytes(source: str) -> int:
    """The table's size. It is held once for all of a machine's runs, and only where it is read."""
    return 2 * _count(source)[1] * vector_width(source)


def read_vectors(source: str) -> Vectors:
    """The vectors in a text file, or in a pipeline named as "spacy:NAME".

    Parsing a large file takes minutes, so one process fills the cache while any others wait.
    """
    path = _locate(source)
    identity = f"{path.resolve()} {path.stat().st_size} {path.stat().st_mtime_ns}"
    name = f"vectors-2-{hashlib.sha256(identity.encode()).hexdigest()[:24]}.npz"
    cached = cache_directory() / name
    with suppress(*DAMAGE):
        return Vectors.load(cached)
    try:
        with FileLock(cached.with_suffix(".lock")):
            with suppress(*DAMAGE):
                return Vectors.load(cached)
            for left_by_a_kill in cached.parent.glob(f".{cached.stem}.*.partial"):
                left_by_a_kill.unlink()
            return _parse(source, path, cached)
    except OSError as error:
        logger.warning("Could not keep the vectors in %s: %s", cached.parent, error)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        return _parse(source, path, Path(folder, name))  # a mapping outlives its file's name


def _parse(source: str, path: Path, target: Path) -> Vectors:
    rows: dict[str, int] = {}
    read = _spacy_blocks if source.startswith(SPACY_PREFIX) else read_blocks
    vectors = Vectors(rows, stream_table(target, read(path, rows)))
    if not rows:
        raise _no_vectors(source)
    vectors.save(target)
    return vectors


def _no_vectors(source: str) -> SetupError:
    return SetupError(f"{source} holds no word vectors. Name another file or pipeline.")


def _locate(source: str) -> Path:
    path = Path(source)
    if source.startswith(SPACY_PREFIX):
        from qafeatures.text.pipelines import pipeline_directory

        path = pipeline_directory(source.removeprefix(SPACY_PREFIX)) / "vocab" / "vectors"
    if not path.is_file():
        raise MissingPiece(
            f"The word vectors {source} are missing. Run `qafeatures download glove`, or set "
            "model.text_field_embedder.token_embedders.tokens.pretrained_file to a vectors file, "
            'to "spacy:en_core_web_lg" or to null.'
        )
    return path


def _count(source: str) -> tuple[int, int]:
    """About how many words and how many rows there are."""
    path = _locate(source)
    if not source.startswith(SPACY_PREFIX):
        words = estimate_words(path)
        return words, words
    # Each entry is a 9-byte hash and a row number of up to 5 bytes.
    return path.with_name("key2row").stat().st_size // 13, len(np.load(path, mmap_mode="r"))


def _spacy_blocks(path: Path, rows: dict[str, int]) -> Iterator[NDArray]:
    from spacy.strings import StringStore
    from spacy.vectors import Vectors as SpacyVectors

    strings = StringStore().from_disk(path.with_name("strings.json"))
    keys = SpacyVectors(strings=strings).from_disk(path.parent, exclude=["vectors"]).key2row
    every = {strings[key]: row for key, row in keys.items()}
    rows |= {word: row for word, row in every.items() if is_listed(word, row, every.get)}
    yield from in_blocks(np.load(path, mmap_mode="r"))
