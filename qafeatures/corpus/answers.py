"""The shapes in which files give answers, reduced to texts and offsets."""

import contextlib
import math
import re
import unicodedata
from collections.abc import Mapping
from typing import Any, NamedTuple

from qafeatures.corpus.alignment import recount_span
from qafeatures.corpus.cells import is_blank, looks_like_marker, unpack
from qafeatures.corpus.example import Fault, quote
from qafeatures.corpus.names import Roles, find_name, find_roles, plain_name

# As a spreadsheet or pandas may print a whole number: 1204, 1,204, 1 204, 1204.0 or 1204,00.
_WRITTEN_OFFSET = re.compile(r"([+-]?(?:\d{1,3}(?:[,.'\s]\d{3}){1,3}|\d{1,12}))(?:[.,]0{1,2})?")
PRINTED_PAIR = re.compile(r"\((\d{1,12}), ?(\d{1,12})\)|(\d{1,12}) ?[-–:] ?(\d{1,12})")
#: For `#REF!` and the like. Negative, so the answer is placed by its text and counts as repaired.
_UNREADABLE_OFFSET = -2
#: In a row, these names may mean anything.
_PLACE_IN_AN_ANSWER = ("position", "pos", "location", "loc", "range", "from")
SQUAD_KEYS = {"text", "answer_start"}
_TRUE = {"true", "yes", "y", "1", "1.0"}
_FALSE = {"false", "no", "n", "0", "0.0"}

OFFSETS_ALONE = (
    "offsets without the answer's text may count characters or tokens; if they count characters, "
    "name them, as in `qafeatures convert --columns start=NAME end=NAME`"
)


#: The statuses of a response, or of a row, that is no label.
UNFINISHED = frozenset(
    {"discarded", "draft", "pending", "skipped", "rejected", "ignored", "cancelled", "deleted"}
)


class Answer(NamedTuple):
    """One answer as a file gives it, before it is placed in the passage."""

    text: str
    offset: int | None
    #: Whether the offset may count tokens, and so is believed only where the text stands there.
    doubtful: bool = False
    #: Whether this is another form of an earlier answer, which scoring accepts as it is.
    spelling: bool = False
    #: What an annotator marked the span as, such as "Answer" or "Evidence".
    tag: str = ""
    #: Whether an annotator's response was submitted, as against a draft or a discarded one.
    status: str = ""
    #: The name of the field in an annotation tool's form that gave it, such as "answer2".
    field: str = ""


class Offset(NamedTuple):
    """One offset or a list of them, as a row or an object holds it."""

    value: object = None
    name: str | None = None
    doubtful: bool = False


_NO_OFFSET = Offset()


def find_offset(holder: Mapping[str, object], roles: Roles) -> Offset:
    """The first offset that is filled in."""
    for role in ("offset", "position"):
        for name in roles.get(role, ()):
            if not is_blank(value := unpack(holder[name])) and value != []:
                return Offset(value, name, role == "position")
    for name in roles.get("metadata", ()):
        inner = unpack(holder[name])
        if isinstance(inner, dict) and (start := parse_start(inner)) is not None:
            return Offset(start, name, doubtful=True)
    return _NO_OFFSET


def parse_answers(value: object, offset: Offset = _NO_OFFSET) -> list[Answer]:
    """Take SQuAD's list of objects, Hugging Face's object of lists, or bare texts.

    `offset` is the one that stands beside them, for those that hold none of their own.
    """
    if isinstance(value, dict):
        return _from_object(value, offset)
    items = value if isinstance(value, list) else [value]
    answers: list[Answer] = []
    for item, own in zip(items, _one_each(offset, items), strict=True):
        if isinstance(item, Answer):
            answers.append(item)
        elif isinstance(item, dict):
            answers += _from_object(item, own)
        else:
            answers.append(Answer(_text(item), parse_start(own.value), own.doubtful))
    return answers


def tag_of(span: Mapping[str, Any]) -> str:
    """A span's `label` or `labels`, as one text."""
    name = find_name(span, "label", "labels")
    tags = span[name] if name else ""
    return ",".join(map(str, tags)) if isinstance(tags, list) else tags if type(tags) is str else ""


def _from_object(answer: dict[str, Any], outer: Offset) -> list[Answer]:
    if answer.keys() == SQUAD_KEYS:
        return _texts_of(answer, outer)
    status = plain_name(str(answer[name] or "")) if (name := find_name(answer, "status")) else ""
    if status in UNFINISHED:
        return [Answer("", None, status=status)]
    return [
        each._replace(tag=each.tag or tag_of(answer), status=each.status or status)
        for each in _texts_of(answer, outer)
    ]


def _texts_of(answer: dict[str, Any], outer: Offset) -> list[Answer]:
    text, start = answer.get("text"), answer.get("answer_start")
    if type(start) is int and isinstance(text, str):  # SQuAD's, and so nearly every one
        return [Answer(_text(text), start)]
    roles = find_roles(tuple(answer), passage_known=True)
    own = find_offset(answer, roles)
    if not own.name and (name := find_name(answer, *_PLACE_IN_AN_ANSWER)):
        own = find_offset(answer, {"position": (name,)})
    if "answers" in roles:
        return parse_answers(answer[roles["answers"][0]], own if own.name else outer)
    inner = find_name(answer, "value", "span", "spantext")
    if inner and isinstance(answer[inner], dict | str):
        return parse_answers(answer[inner], own if own.name not in (None, inner) else outer)
    detail = f": {OFFSETS_ALONE}" if own.name else ""
    raise Fault(f'an answer needs a "text", but this one is {quote(answer)}{detail}')


def _one_each(offset: Offset, items: list[Any]) -> list[Offset]:
    if offset.name is None or (not items and _offset(offset.value) in (None, -1)):
        return [_NO_OFFSET] * len(items)
    values = offset.value if isinstance(offset.value, list) else [offset.value]
    if len(values) == len(items):
        return [offset._replace(value=value) for value in values]
    if offset.doubtful or (len(items) == 1 and len(values) == 2):  # such as [start, end]
        return [offset._replace(value=values[0], doubtful=True)] * len(items)
    if items and all(isinstance(item, dict) for item in items):
        return [_NO_OFFSET] * len(items)
    raise Fault(f"the answers have {len(items)} texts but {len(values)} offsets")


def parse_start(span: object) -> int | None:
    """An offset, or the start of a span that is given as a pair or as an object."""
    if isinstance(span, dict):
        return parse_start(find_offset(span, find_roles(tuple(span))).value)
    if isinstance(span, list | tuple) and len(span) > 1:
        return parse_start(span[0])
    if isinstance(span, str) and (pair := PRINTED_PAIR.fullmatch(span.strip())):
        return int(pair[1] or pair[3])
    return _offset(span)


def cut_answer(passage: object, start: object, end: object) -> Answer:
    """The answer `passage[start:end]`, for a span that is known to count characters."""
    first, stop = _offset(start), _offset(end)
    if first in (None, -1) and stop in (None, -1):
        return Answer("", first)
    if not isinstance(passage, str):
        raise Fault("there is no passage to cut the answer from")
    if first is None or stop is None or not 0 <= first < stop <= len(passage):
        raise Fault(
            f"the span from {quote(start)} to {quote(end)} is empty or outside the passage's "
            f"{len(passage):,} characters"
        )
    return Answer(passage[slice(*recount_span(passage, first, stop))], first)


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
    if is_blank(value):
        return ""
    raise Fault(f'an answer needs a "text", but this one has {quote(value)}')


def _offset(value: object) -> int | None:
    if value is None or type(value) is int:
        return value
    if isinstance(value, float) and (value.is_integer() or math.isnan(value)):
        return None if math.isnan(value) else int(value)
    if isinstance(value, str):
        if not value.strip():
            return None
        if written := _WRITTEN_OFFSET.fullmatch(unicodedata.normalize("NFKC", value.strip())):
            return int(re.sub(r"[^\d-]", "", written[1]))
        with contextlib.suppress(ValueError):
            return _offset(float(value))
        if looks_like_marker(value):
            return -1
    return _UNREADABLE_OFFSET
