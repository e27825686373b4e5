"""Loading a file's bytes, text and JSON within the limits."""

import gc
import gzip
import json
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from qafeatures.corpus import limits
from qafeatures.corpus.record import Fault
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


def read_bytes(path: Path) -> bytes:
    """The file's content, unzipped if it is gzipped."""
    try:
        with path.open("rb") as file:
            stream = gzip.GzipFile(fileobj=file) if file.peek(2)[:2] == b"\x1f\x8b" else file
            chunks, size = [], 0
            while chunk := stream.read(2**20):
                size += len(chunk)
                check_size(path, size)
                chunks.append(chunk)
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise UserError(
            f"{path} is a damaged gzip file ({error}). Copy or download it again."
        ) from None
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror}. Check the path.") from None
    return b"".join(chunks)


def check_size(path: Path, size: int) -> None:
    if size > limits.MAX_FILE_BYTES:
        raise UserError(
            f"{path} holds more than the limit of {limits.MAX_FILE_BYTES / 2**20:g} MiB, "
            "counted after decompression. Divide it into smaller files."
        )


def decode_text(path: Path, content: bytes) -> str:
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise UserError(
            f"{path}, line {line}: the text is not UTF-8. Save the file as UTF-8 "
            '("CSV UTF-8" in a spreadsheet).'
        ) from None
    if not text or text.isspace():
        raise UserError(f"{path} is empty. Check that it was saved or downloaded whole.")
    return text


def decode_json(text: str) -> object:
    """`json.loads` within the nesting limit. Raises `json.JSONDecodeError` or `Fault`."""
    too_deep = f"the JSON is nested more deeply than the limit of {limits.MAX_NESTING} levels"
    try:
        # Not strict: a tab or a line break pasted into a string has only one meaning.
        value = json.loads(text, strict=False)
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
        lines = _decode_lines(text) if _is_json_lines(path, text) else []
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
    try:
        return bool(rest) and isinstance(decode_line(first), dict)
    except Fault:
        return False


def _decode_lines(text: str) -> list[tuple[str, object]]:
    lines: list[tuple[str, object]] = []
    # Not `splitlines`, which also breaks at separators that JSON strings may hold.
    for number, line in enumerate(_LINE_END.split(text), 1):
        line = line.lstrip("\ufeff").strip().removesuffix(",")
        if line and not line.startswith(REMARK_PREFIXES):
            try:
                lines.append((f"line {number}", decode_line(line)))
            except Fault as fault:
                lines.append((f"line {number}", fault.with_traceback(None)))
    return lines
