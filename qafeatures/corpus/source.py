"""Loading data as bytes, text or plain JSON values, within the limits: from a file or from memory.

In memory, pandas, datasets and the like are recognised by their methods, so none is imported.
"""

import gc
import gzip
import io
import json
import os
import re
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from decimal import Decimal
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO

from qafeatures.corpus import limits
from qafeatures.corpus.example import Fault, quote
from qafeatures.errors import UserError

#: Comments and Markdown fences, which come along when rows are pasted into a file.
REMARK_PREFIXES = ("#", "//", "```")
_LINE_END = re.compile(r"\r\n?|\n")


@contextmanager
def collector_paused() -> Iterator[None]:
    """Loading builds many objects and no cycles, so looking for cycles would only slow it."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


class DataFile:
    """An open file that is read once, either whole or as JSON lines, so that a pipe will do."""

    def __init__(self, path: Path, stream: BinaryIO | gzip.GzipFile) -> None:
        self._path, self._stream = path, stream
        #: The first line, and the start of what follows.
        self.head = self._line()
        self._more = stream.read(4096)

    def is_json_lines(self) -> bool:
        """Whether the first line is a whole object and more follows. Others are read whole."""
        if not (self._more.strip() and self.head.rstrip().endswith(b"}")):
            return False
        return _is_object(self.head.decode("utf-8-sig", errors="replace"))

    def json_lines(self) -> Iterator[tuple[str, object]]:
        """Yield ("line N", value or `Fault`) for each line, with one in memory at a time."""
        return _decode_lines(self._text_lines())

    def read(self) -> bytes:
        """The whole content, within the limit on a document."""
        chunks = [self.head, self._more]
        size = sum(map(len, chunks))
        while chunks[-1]:
            chunks.append(self._stream.read(2**20))
            check_size(self._path, size := size + len(chunks[-1]), limits.MAX_DOCUMENT_BYTES)
        return b"".join(chunks)

    def _line(self) -> bytes:
        line = self._stream.readline(min(limits.MAX_DOCUMENT_BYTES, limits.MAX_FILE_BYTES) + 1)
        check_size(self._path, len(line), limits.MAX_DOCUMENT_BYTES)
        return line

    def _text_lines(self) -> Iterator[str]:
        begun = io.BytesIO(self._more + self._line())
        size = 0
        for number, line in enumerate(chain([self.head], begun, iter(self._line, b"")), 1):
            check_size(self._path, size := size + len(line))
            if number > limits.MAX_LINES:
                raise UserError(
                    f"{self._path} has more than the limit of {limits.MAX_LINES:,} lines. "
                    "Divide it into smaller files."
                )
            yield from _decode(self._path, line.rstrip(b"\r\n"), number).split("\r")


@contextmanager
def open_source(path: Path) -> Iterator[DataFile]:
    """The file, unzipped as it is read if it is gzipped."""
    try:
        with open(os.path.expanduser(path), "rb") as file:
            check_size(path, os.fstat(file.fileno()).st_size)
            gzipped = file.peek(2)[:2] == b"\x1f\x8b"
            yield DataFile(path, gzip.GzipFile(fileobj=file) if gzipped else file)
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise UserError(
            f"{path} is a damaged gzip file ({error}). Copy or download it again."
        ) from None
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror}. Check the path.") from None


def read_bytes(path: Path) -> bytes:
    """The file's content, unzipped if it is gzipped."""
    with open_source(path) as source:
        return source.read()


def check_size(path: Path, size: int, limit: int = limits.MAX_FILE_BYTES) -> None:
    """Refuse the file if `size`, in bytes, is over the limit."""
    if size > (limit := min(limit, limits.MAX_FILE_BYTES)):
        raise UserError(
            f"{path} holds more than the limit of {limit / 2**20:,g} MiB, "
            "counted after decompression. Divide it into smaller files."
        )


def decode_text(path: Path, content: bytes) -> str:
    """The text of a UTF-8 file. An empty file, or one in another encoding, is refused."""
    text = _decode(path, content, first_line=1)
    if not text or text.isspace():
        raise UserError(f"{path} is empty. Check that it was saved or downloaded whole.")
    return text


def _decode(path: Path, content: bytes, first_line: int) -> str:
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = first_line + error.object.count(b"\n", 0, error.start)
        raise UserError(
            f"{path}, line {line}: the text is not UTF-8. Save the file as UTF-8 "
            '("CSV UTF-8" in a spreadsheet).'
        ) from None


def is_json(path: Path, text: str) -> bool:
    """Whether the file is JSON and not a sheet, by its name or else by how its text starts."""
    suffixes = {suffix.lower() for suffix in path.suffixes[-2:]}
    if suffixes & {".json", ".jsonl", ".ndjson"} and not suffixes & {".csv", ".tsv"}:
        return True
    # JSON opens an object with a key or a list with an object, unlike a title such as "[Draft]".
    return bool(re.match(r'\s*(\{\s*["}]|\[\s*[\[\]{])', text))


class RepeatedKey(Fault):
    """An object gives a key two values, of which `json` would silently keep the last."""


def _without_repeats(pairs: list[tuple[str, object]]) -> dict[str, object]:
    members = dict(pairs)
    if len(members) < len(pairs):
        for key, value in pairs:
            if value is not members[key] and value != members[key]:
                owner = f" of {quote(members['id'])}" if "id" in members and key != "id" else ""
                raise RepeatedKey(
                    f"the key {quote(key)}{owner} stands twice, with {quote(value)} and with "
                    f"{quote(members[key])}"
                )
    return members


def decode_json(text: str) -> object:
    """`json.loads` within the nesting limit. Raises `json.JSONDecodeError` or `Fault`."""
    too_deep = f"the JSON is nested more deeply than the limit of {limits.MAX_NESTING} levels"
    try:
        # Not strict: a tab or a line break pasted into a string has only one meaning.
        value = json.loads(text, strict=False, object_pairs_hook=_without_repeats)
    except RecursionError:
        raise Fault(too_deep) from None
    except json.JSONDecodeError:
        raise
    except ValueError:
        raise Fault("the JSON holds a number with too many digits") from None
    level = [value]
    for _ in range(limits.MAX_NESTING + 1):
        level = gc.get_referents(*level)  # all the members of these lists and objects, at C speed
        if not level:
            return value
    raise Fault(too_deep)


def decode_line(line: str) -> object:
    """Decode one line of JSON. Raises only `Fault`."""
    try:
        return decode_json(line)
    except json.JSONDecodeError as error:
        raise Fault(f"not valid JSON ({_cause(error)} at column {error.pos + 1})") from None


def json_values(path: Path, text: str) -> Iterator[tuple[str, object]]:
    """Yield (place, value): once for a JSON document, or for each line of JSON lines.

    A line that does not decode gives its `Fault` as the value.
    """
    try:
        whole = decode_json(text)
    except (json.JSONDecodeError, Fault) as error:
        # Not `splitlines`, which also breaks at separators that JSON strings may hold.
        lines = list(_decode_lines(_LINE_END.split(text))) if _is_json_lines(path, text) else []
        if any(isinstance(value, dict) for _, value in lines):
            yield from lines
        elif isinstance(error, json.JSONDecodeError):
            raise UserError(
                f"{path}, line {error.lineno}, column {error.colno}: not valid JSON "
                f"({_cause(error)}). Mend it there, or export the file again if it is cut short."
            ) from None
        else:
            raise UserError(f"{path}: {error}. Remove that value.") from None
    else:
        yield "", whole


def _cause(error: json.JSONDecodeError) -> str:
    return error.msg.removesuffix(" at").removesuffix(" starting")


def _is_json_lines(path: Path, text: str) -> bool:
    """By its name, or because the first line is whole and more follows."""
    if {".jsonl", ".ndjson"} & {suffix.lower() for suffix in path.suffixes}:
        return True
    first, *rest = _LINE_END.split(text.strip(), maxsplit=1)
    return bool(rest) and _is_object(first)


def _is_object(line: str) -> bool:
    try:
        return isinstance(decode_line(line), dict)
    except Fault as fault:
        return isinstance(fault, RepeatedKey) and line.lstrip().startswith("{")


def _decode_lines(lines: Iterable[str]) -> Iterator[tuple[str, object]]:
    for number, line in enumerate(lines, 1):
        line = line.lstrip("\ufeff").strip().removesuffix(",")
        if line and not line.startswith(REMARK_PREFIXES):
            try:
                value = decode_line(line)
            except Fault as fault:
                value = fault.with_traceback(None)
            yield f"line {number}", value


#: A path; or a list of dicts, a DataFrame, a `datasets.Dataset` or what `json.load` returned.
Data = str | os.PathLike[str] | Iterable[Any]

_PLAIN_TYPES = frozenset({str, int, bool, type(None)})
#: The types of `pandas.NA` and `pandas.NaT`.
_MISSING_TYPES = ("NAType", "NaTType")


def name_of(data: object, what: str = "the data") -> str:
    """What a message calls the input: its path, or else `what`."""
    return os.fspath(data) if isinstance(data, str | os.PathLike) else what


def as_json_value(data: Any, name: str) -> Any:
    """A table as a list of rows, or a mapping as a dict, with only plain values inside."""
    return plain_value(as_rows(data, name))


def as_rows(data: Any, name: str) -> list[Any] | Mapping[Any, Any]:
    """A table as a list of rows, whose values are still the library's. A mapping stays one."""
    if hasattr(data, "itertuples"):
        return _frame_rows(data, name)
    if isinstance(data, Mapping):
        if hasattr(data, "with_format"):  # a DatasetDict
            raise UserError(f"{name} has the splits {quote(list(data))}. Give one of them.")
        return data
    for method in ("to_pylist", "to_dicts", "to_list"):  # Arrow, Polars and datasets
        if hasattr(data, method):
            return list(map(_with_blanks, getattr(data, method)()))
    if not isinstance(data, Iterable) or isinstance(data, bytes):
        raise UserError(
            f"{name} must be a path, a list of dicts, a DataFrame or a Dataset, not {quote(data)}."
        )
    return list(data)


def _with_blanks(row: object) -> object:
    """In a table, a null is an empty cell."""
    if isinstance(row, dict):
        return {name: "" if cell is None else cell for name, cell in row.items()}
    return "" if row is None else row


def _frame_rows(frame: Any, name: str) -> list[dict[str, Any]]:
    """An index counts as a column only if it has a name, as after `set_index("id")`."""
    levels = [level for level in frame.index.names if level is not None and level not in frame]
    if levels:
        frame = frame.reset_index(levels)
    names = [
        ".".join(filter(None, map(str, column))) if isinstance(column, tuple) else str(column)
        for column in frame.columns
    ]
    if repeated := [column for column in names if names.count(column) > 1]:
        raise UserError(f"{name}: more than one column is named {quote(repeated[0])}.")
    cells = frame.to_numpy(dtype=object, copy=True)
    cells[frame.isna().to_numpy(dtype=bool)] = ""
    return [dict(zip(names, row, strict=True)) for row in cells.tolist()]


def plain_value(value: Any, depth: int = 0) -> Any:
    """The value with no numpy or pandas types in it.

    A missing value (NaN, NA or NaT) becomes "", as in the sheet that the table would be saved as.
    """
    if type(value) in _PLAIN_TYPES:
        return value
    if depth > limits.MAX_NESTING:
        raise UserError(f"the data is nested more deeply than {limits.MAX_NESTING} levels.")
    if isinstance(value, float):
        # pandas turns a column of whole numbers into floats as soon as one is missing.
        return "" if value != value else int(value) if value.is_integer() else float(value)
    if isinstance(value, list | tuple):
        return [plain_value(item, depth + 1) for item in value]
    if isinstance(value, Mapping):
        return {str(key): plain_value(item, depth + 1) for key, item in value.items()}
    if hasattr(value, "tolist"):  # a numpy array or scalar, or a tensor
        return plain_value(value.tolist(), depth + 1)
    if isinstance(value, set | frozenset):
        return plain_value(sorted(value, key=str), depth)
    if type(value).__name__ in _MISSING_TYPES:
        return ""
    return str(value) if isinstance(value, Decimal) else value
