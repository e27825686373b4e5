"""The shapes in which files give answers, reduced to (text, offset) pairs."""

import contextlib
import math
import re
from typing import NamedTuple

from qafeatures.corpus.record import Fault, quote

# As a spreadsheet or pandas may print a whole number: 1204, 1,204, 1 204, 1204.0 or 1204,00.
_WRITTEN_OFFSET = re.compile(r"([+-]?(?:\d{1,3}(?:[,.'\s]\d{3}){1,3}|\d{1,12}))(?:[.,]0{1,2})?")
#: For `#REF!` and the like. Negative, so the answer is placed by its text and counts as repaired.
_UNREADABLE_OFFSET = -2
_TRUE = {"true", "yes", "y", "1", "1.0"}
_FALSE = {"false", "no", "n", "0", "0.0"}


class Answer(NamedTuple):
    text: str
    offset: int | None


def parse_answers(value: object) -> list[Answer]:
    """Take SQuAD's list of objects, Hugging Face's object of lists, or bare texts."""
    if isinstance(value, dict) and isinstance(texts := value.get("text"), list):
        offsets = value.get("answer_start")
        if offsets is None or offsets == []:
            offsets = [None] * len(texts)
        elif not isinstance(offsets, list):
            offsets = [offsets]
        if len(offsets) != len(texts):
            raise Fault(f"the answers have {len(texts)} texts but {len(offsets)} offsets")
        return [Answer(_text(t), _offset(o)) for t, o in zip(texts, offsets, strict=True)]
    return [
        Answer(_text(item.get("text")), _offset(item.get("answer_start")))
        if isinstance(item, dict)
        else Answer(_text(item), None)
        for item in (value if isinstance(value, list) else [value])
    ]


def parse_flag(value: object) -> bool | None:
    """`is_impossible`, or None where the file does not say."""
    if value is None or isinstance(value, bool):
        return value
    word = str(value).strip().lower()
    if word in _TRUE | _FALSE:
        return word in _TRUE
    if word in ("", "nan"):
        return None
    raise Fault(f"is_impossible must be true or false, not {quote(value)}")


def _text(value: object) -> str:
    if isinstance(value, str):
        return value if value.isascii() else value.encode(errors="replace").decode()
    if isinstance(value, int) and not isinstance(value, bool):  # a year that lost its quotes
        return str(value)
    if isinstance(value, float) and math.isfinite(value):
        return str(value).removesuffix(".0")
    raise Fault(f'an answer needs a "text", but this one has {quote(value)}')


def _offset(value: object) -> int | None:
    if value is None or type(value) is int:
        return value
    if isinstance(value, float) and (value.is_integer() or math.isnan(value)):
        return None if math.isnan(value) else int(value)
    if isinstance(value, str):
        if not value.strip():
            return None
        if written := _WRITTEN_OFFSET.fullmatch(value.strip()):
            return int(re.sub(r"[^\d-]", "", written[1]))
        with contextlib.suppress(ValueError):
            return _offset(float(value))
    return _UNREADABLE_OFFSET
