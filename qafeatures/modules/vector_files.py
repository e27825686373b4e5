"""Reading pretrained word vectors: GloVe, word2vec or fastText text, or a spaCy pipeline."""

import gzip
import hashlib
import io
import json
import logging
import re
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import numpy as np
import spacy
from allennlp.common.tqdm import Tqdm
from more_itertools import chunked, peekable
from numpy.typing import NDArray

from qafeatures.errors import MissingPiece, SetupError
from qafeatures.files import atomic_path
from qafeatures.locations import cache_directory
from qafeatures.text.pipelines import pipeline_directory

logger = logging.getLogger(__name__)

SPACY_PREFIX = "spacy:"
_GAPS = re.compile(r" [ \t]+|\t[ \t]*")


@dataclass(frozen=True)
class Vectors:
    #: Each word's row of the table. Several words may share one.
    rows: dict[str, int]
    #: Half precision halves an archive, and holds about as many digits as these files do.
    table: NDArray[np.float16]

    def save(self, path: Path) -> None:
        words = np.frombuffer(json.dumps(list(self.rows)).encode(), np.uint8)
        with atomic_path(path) as partial, partial.open("wb") as file:
            np.savez(file, words=words, rows=np.array(list(self.rows.values())), table=self.table)

    @classmethod
    def load(cls, file: Path | IO[bytes]) -> "Vectors":
        with np.load(file) as arrays:
            words = json.loads(arrays["words"].tobytes())
            return cls(dict(zip(words, arrays["rows"].tolist(), strict=True)), arrays["table"])


def vector_width(source: str) -> int:
    """Found without reading the whole table."""
    path = _locate(source)
    if source.startswith(SPACY_PREFIX):
        rows, width = np.load(path, mmap_mode="r").shape
        if not rows:
            raise _no_vectors(source)
        return width
    with _open_text(path) as file:
        return _layout(_lines(file))[0]


def read_vectors(source: str) -> Vectors:
    """Parsing a large file takes minutes, so the result is kept in the cache folder."""
    path = _locate(source)
    identity = f"{path.resolve()} {path.stat().st_size} {path.stat().st_mtime_ns}"
    cached = (
        cache_directory() / f"vectors-1-{hashlib.sha256(identity.encode()).hexdigest()[:24]}.npz"
    )
    # The zip's checksums reveal a damaged copy, which is then made again.
    with suppress(OSError, EOFError, ValueError, KeyError, zipfile.BadZipFile):
        return Vectors.load(cached)
    vectors = _read_spacy(path.parent) if source.startswith(SPACY_PREFIX) else _read_text(path)
    if not vectors.rows:
        raise _no_vectors(source)
    try:
        vectors.save(cached)
    except OSError as error:
        logger.warning("Could not keep the vectors in %s: %s", cached.parent, error)
    return vectors


def _no_vectors(source: str) -> SetupError:
    return SetupError(f"{source} holds no word vectors. Name another file or pipeline.")


def _locate(source: str) -> Path:
    path = Path(source)
    if source.startswith(SPACY_PREFIX):
        path = pipeline_directory(source.removeprefix(SPACY_PREFIX)) / "vocab" / "vectors"
    if not path.is_file():
        raise MissingPiece(
            f"The word vectors {source} are missing. Run `qafeatures download glove`, or set "
            "model.text_field_embedder.token_embedders.tokens.pretrained_file to a vectors file, "
            'to "spacy:en_core_web_lg" or to null.'
        )
    return path


def _read_spacy(folder: Path) -> Vectors:
    vocab = spacy.vocab.Vocab().from_disk(folder)
    rows = {vocab.strings[key]: row for key, row in vocab.vectors.key2row.items()}
    # A spelling that would find the same row through its lower case need not be listed.
    rows = {w: row for w, row in rows.items() if w == w.lower() or rows.get(w.lower()) != row}
    return Vectors(rows, np.asarray(vocab.vectors.data, np.float16))


def _read_text(path: Path) -> Vectors:
    with _open_text(path) as file:
        return _parse(Tqdm.tqdm(file, desc=f"reading {path.name}", unit=" words"))


@contextmanager
def _open_text(path: Path) -> Iterator[IO[str]]:
    try:
        with _unpacked(path) as file:
            yield file
    except UnicodeDecodeError:
        raise SetupError(
            f"{path} is not UTF-8 text. Save the vectors in their text format, as UTF-8."
        ) from None
    except (ValueError, EOFError, zlib.error, gzip.BadGzipFile, zipfile.BadZipFile) as error:
        raise SetupError(f"Cannot read word vectors from {path}: {error}.") from None


@contextmanager
def _unpacked(path: Path) -> Iterator[IO[str]]:
    if path.suffix.lower() != ".zip":
        opener = gzip.open if path.suffix.lower() == ".gz" else open
        with opener(path, "rt", encoding="utf-8-sig") as file:
            yield file
        return
    with zipfile.ZipFile(path) as archive:
        names = [n for n in archive.namelist() if not n.startswith("__MACOSX") and n[-1] != "/"]
        if len(names) != 1:
            raise ValueError(f"it holds {len(names)} files. Unzip it and name the one to use")
        with archive.open(names[0]) as member:
            yield io.TextIOWrapper(member, encoding="utf-8-sig")


def _lines(file: Iterable[str]) -> "peekable[tuple[int, str]]":
    """Numbered, without blank ones. Only ASCII spaces separate: a no-break space can be a key."""
    stripped = (_GAPS.sub(" ", line).strip(" \n") for line in file)
    return peekable((number, line) for number, line in enumerate(stripped, 1) if line)


def _layout(lines: "peekable[tuple[int, str]]") -> tuple[int, int | None]:
    """The vectors' width, and their count where word2vec's or fastText's header gives it."""
    fields = lines.peek((0, ""))[1].split(" ")
    if len(fields) == 2 and all(map(str.isdecimal, fields)):
        next(lines)
        return int(fields[1]), int(fields[0])
    if len(fields) < 2:
        raise ValueError("its first line is not a word followed by numbers, with spaces between")
    return len(fields) - 1, None


@np.errstate(over="ignore")
def _parse(file: Iterable[str]) -> Vectors:
    lines = _lines(file)
    width, promised = _layout(lines)
    rows: dict[str, int] = {}
    blocks, count = [np.empty((0, width), np.float16)], 0
    for chunk in chunked(lines, 10_000):
        blocks.append(np.empty((len(chunk), width), np.float16))
        for row, (number, line) in zip(blocks[-1], chunk, strict=True):
            word, *values = line.rsplit(" ", width)  # from the right: a key may hold spaces
            try:
                row[:] = np.array(values, np.float32).reshape(width)
            except ValueError:
                raise ValueError(f"line {number} is not a word and {width} numbers") from None
            if not np.isfinite(row).all():
                raise ValueError(f"line {number} has a value that is not a number within ±65,504")
            rows.setdefault(word, count)
            count += 1
    if promised not in (None, count):
        raise ValueError(f"its header promises {promised} vectors, but it holds {count}")
    return Vectors(rows, np.concatenate(blocks))
