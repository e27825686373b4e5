"""Word vectors as text: GloVe's, word2vec's or fastText's, plain, gzipped or zipped."""

import gzip
import io
import re
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import numpy as np
from more_itertools import chunked, peekable
from numpy.typing import NDArray

from qafeatures.errors import SetupError

_GAPS = re.compile(r" [ \t]+|\t[ \t]*")
_ENDS_IN_A_NUMBER = re.compile(r" [-+]?[\d.]*\d(e[-+]?\d+)?$", re.IGNORECASE)
_SAMPLE_CHARACTERS = 1 << 22


def text_width(path: Path) -> int:
    """The vectors' width, from the file's first lines, which are checked too."""
    with _open_text(path) as (file, _):
        lines = _lines(file)
        width, _ = _layout(lines)
        _parse_block(lines[:100], width)
        return width


def estimate_words(path: Path) -> int:
    """The number of words, extrapolated from the first few megabytes of text."""
    with _open_text(path) as (file, raw):
        lines = len(file.readlines(_SAMPLE_CHARACTERS))
        return round(lines * path.stat().st_size / max(1, raw.tell())) if file.read(1) else lines


def read_blocks(path: Path, rows: dict[str, int]) -> Iterator[NDArray[np.float16]]:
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
