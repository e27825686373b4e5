"""Pretrained word vectors, from a text file or a spaCy pipeline, parsed once into the cache.

A text file is in GloVe's, word2vec's or fastText's layout, and is plain, gzipped or zipped.
torch and spaCy are imported only where they are needed, so that sizing a job is quick.
"""

import gzip
import hashlib
import io
import json
import logging
import re
import tempfile
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import numpy as np
from filelock import FileLock
from more_itertools import chunked, peekable
from numpy.typing import NDArray

from qafeatures.errors import MissingPiece, SetupError
from qafeatures.files import cache_directory
from qafeatures.runtime.vector_tables import (
    DAMAGE,
    Table,
    in_blocks,
    load_table,
    save_table,
    stream_table,
)
from qafeatures.text.pipelines import is_listed

logger = logging.getLogger(__name__)

SPACY_PREFIX = "spacy:"
#: What a word costs a run at its peak, in the vocabulary and in `Vectors.rows`. Measured.
_BYTES_PER_WORD = 250


@dataclass(frozen=True)
class Vectors:
    """A table of pretrained word vectors, with the row of each word."""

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
        return _text_width(path)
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
    read = _spacy_blocks if source.startswith(SPACY_PREFIX) else _text_blocks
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
        words = _estimate_words(path)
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


_GAPS = re.compile(r" [ \t]+|\t[ \t]*")
_ENDS_IN_A_NUMBER = re.compile(r" [-+]?[\d.]*\d(e[-+]?\d+)?$", re.IGNORECASE)
_SAMPLE_CHARACTERS = 1 << 22


def _text_width(path: Path) -> int:
    """The vectors' width, from the file's first lines, which are checked too."""
    with _open_text(path) as (file, _):
        lines = _lines(file)
        width, _ = _layout(lines)
        _parse_block(lines[:100], width)
        return width


def _estimate_words(path: Path) -> int:
    """The number of words, extrapolated from the first few megabytes of text."""
    with _open_text(path) as (file, raw):
        lines = len(file.readlines(_SAMPLE_CHARACTERS))
        return round(lines * path.stat().st_size / max(1, raw.tell())) if file.read(1) else lines


def _text_blocks(path: Path, rows: dict[str, int]) -> Iterator[NDArray[np.float16]]:
    """The table, a few thousand rows at a time. Each word's first row is added to `rows`."""
    from allennlp.common.tqdm import Tqdm

    with _open_text(path) as (file, _):
        lines = _lines(Tqdm.tqdm(file, desc=f"reading {path.name}", unit=" words"))
        width, promised = _layout(lines)
        count = 0
        for chunk in chunked(lines, 5000):
            words, block = _parse_block(chunk, width)
            for row, word in enumerate(words, count):
                rows.setdefault(word, row)
            count += len(words)
            yield block
        if promised not in (None, count):
            raise ValueError(f"its header promises {promised} vectors, but it holds {count}")


@contextmanager
def _open_text(path: Path) -> Iterator[tuple[IO[str], IO[bytes]]]:
    """The text, and the file beneath it."""
    try:
        with path.open("rb") as raw, io.TextIOWrapper(_unpacked(path, raw), "utf-8-sig") as file:
            yield file, raw
    except UnicodeDecodeError:
        raise SetupError(
            f"{path} is not UTF-8 text. Save the vectors in their text format, as UTF-8."
        ) from None
    except (ValueError, EOFError, zlib.error, gzip.BadGzipFile, zipfile.BadZipFile) as error:
        raise SetupError(f"Cannot read word vectors from {path}: {error}.") from None


def _unpacked(path: Path, raw: IO[bytes]) -> IO[bytes] | gzip.GzipFile:
    if path.suffix.lower() != ".zip":
        return gzip.GzipFile(fileobj=raw) if path.suffix.lower() == ".gz" else raw
    archive = zipfile.ZipFile(raw)
    names = [n for n in archive.namelist() if not n.startswith("__MACOSX") and n[-1] != "/"]
    if len(names) != 1:
        raise ValueError(f"it holds {len(names)} files. Unzip it and name the one to use")
    return archive.open(names[0])


def _lines(file: Iterable[str]) -> "peekable[tuple[int, str]]":
    """The lines that are not blank, with their numbers, and with single spaces between fields.

    Only ASCII spaces and tabs separate fields, since a no-break space can be a word.
    """
    even = (_GAPS.sub(" ", line) if "  " in line or "\t" in line else line for line in file)
    stripped = (line.strip(" \n") for line in even)
    return peekable((number, line) for number, line in enumerate(stripped, 1) if line)


def _layout(lines: "peekable[tuple[int, str]]") -> tuple[int, int | None]:
    """The vectors' width, and their count where word2vec's or fastText's header gives it."""
    first, second, *_ = [line.split(" ") for _, line in lines[:2]] + [[], []]
    if _numbers_columns(first, len(second) - 1):
        next(lines)
        return len(second) - 1, None
    if len(first) == 2 and all(map(str.isdecimal, first)):
        next(lines)
        return int(first[1]), int(first[0])
    if len(first) < 2:
        raise ValueError("its first line is not a word followed by numbers, with spaces between")
    return len(first) - 1, None


def _numbers_columns(fields: list[str], width: int) -> bool:
    """Whether this is the header that pandas writes, with or without a name for the words."""
    numbers = [str(column) for column in range(width)]
    return (width >= 2 and fields == numbers) or (width >= 3 and fields[1:] == numbers)


@np.errstate(over="ignore")
def _parse_block(lines: list[tuple[int, str]], width: int) -> tuple[list[str], NDArray[np.float16]]:
    words, block = [], np.empty((len(lines), width), np.float16)
    for row, (number, line) in zip(block, lines, strict=True):
        word, *values = line.rsplit(" ", width)  # from the right: a key may hold spaces
        try:
            row[:] = np.array(values, np.float32).reshape(width)
        except ValueError:
            raise ValueError(f"line {number} is not a word and {width} numbers") from None
        if not np.isfinite(row).all():
            raise ValueError(f"line {number} has a value that is not a number within ±65,504")
        words.append(word)
    # A key may end in a number, but when most do, they have swallowed a column.
    swallowed = sum(" " in word and bool(_ENDS_IN_A_NUMBER.search(word)) for word in words)
    if swallowed > max(1, len(words) // 2):
        raise ValueError(
            f"its first line gives a width of {width}, but most lines hold more numbers than that. "
            "Remove or correct the first line"
        )
    return words, block
