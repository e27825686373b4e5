"""One question: the `Record` that a file states, the checked `Example`, and its id."""

import hashlib
import math
import reprlib
import unicodedata
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

from qafeatures.errors import UserError

QuestionId = str | int | float | None


class ValueSpan(NamedTuple):
    """A user's precomputed feature value for the characters `passage[start:end]`."""

    start: int
    end: int
    value: float


@dataclass(frozen=True, slots=True)
class Example:
    """One question with its passage and any gold answers. `read_examples` makes them.

    Only `id`, `passage` and `question` are needed to ask it. The other fields are described below.
    """

    id: QuestionId
    passage: str
    question: str
    #: The article that the passage comes from. Its questions are not independent.
    document: str = ""
    #: The gold answers that scoring uses. Empty when unanswerable, or when there is no gold.
    answer_texts: tuple[str, ...] = ()
    #: The characters `passage[start:end]` that training points at, or None for no answer.
    label: tuple[int, int] | None = None
    #: Whether `label` had to move from where the file put it. Trimming spaces is no repair.
    repaired: bool = False
    #: Why training must not use this question. Evaluation still scores it, unless `unlabelled`.
    rejection: str | None = None
    #: Why no model can answer this question, such as a blank passage. It implies a rejection.
    error: str | None = None
    #: The user's precomputed features, by name.
    features: Mapping[str, tuple[ValueSpan, ...]] = field(default_factory=dict)
    #: Whether an earlier question had the same id, so that this one's got a suffix.
    renamed: bool = False
    #: Whether the file gives neither an answer nor "no answer". Such a question is never scored.
    unlabelled: bool = False


class Fault(UserError):
    """What is wrong with one question or one line. The rest of its file is still read."""


@dataclass(slots=True)
class Record:
    """The fields are `object` because a user may have put anything there. None is "absent"."""

    id: object = None
    passage: object = None
    question: object = None
    title: object = None
    #: In any shape that `answers.parse_answers` takes. "" is a blank cell or a null.
    answers: object = None
    is_impossible: object = None
    features: object = None
    #: Features that the question shares with the others on its passage.
    passage_features: object = None
    #: Why the row could not be taken apart into the fields above.
    fault: str | None = None
    #: Why `answers` is absent, where more is known than that no column has the name.
    unlabelled: str | None = None
    #: Set while `answers` holds the spans of all an annotation task's questions: which one this is.
    number_in_task: str = ""


_brief = reprlib.Repr()
_brief.maxstring = 60
_brief.maxlist = 20
_brief.maxlevel = 2


def quote(value: object) -> str:
    """Show a user's value in a message: short, on one line and safe to print."""
    return _brief.repr(value)


def parse_id(value: object) -> QuestionId:
    """The id, as a value that is safe to write as JSON or UTF-8."""
    if isinstance(value, str):
        return value if value.isascii() else value.encode(errors="backslashreplace").decode()
    if isinstance(value, float):
        if not math.isfinite(value):  # NaN is how pandas writes "absent"
            return None
        return int(value) if value.is_integer() else value
    if value is None or (isinstance(value, int) and not isinstance(value, bool)):
        return value
    raise Fault(f"the id must be text or a number, not {quote(value)}")


def content_id(prefix: str, *texts: str) -> str:
    """A name that depends on the content alone, so it survives reordering and conversion."""
    return f"{prefix}-{hashlib.blake2b(b''.join(map(_digest, texts)), digest_size=6).hexdigest()}"


@lru_cache(maxsize=8)  # a passage comes back with each of its questions
def _digest(text: str) -> bytes:
    """The same however an editor has saved the text's accents and white space."""
    plain = " ".join(unicodedata.normalize("NFC", text).split())
    return hashlib.blake2b(plain.encode(errors="backslashreplace")).digest()


def make_unique(ids: Sequence[str]) -> list[str]:
    """Give the second `a` the name `a#2`, and so on, avoiding every name already in use."""
    taken = set(ids)
    if len(taken) == len(ids):
        return list(ids)
    uses: Counter[str] = Counter()
    unique = []
    for name in ids:
        uses[name] += 1
        if uses[name] == 1:
            unique.append(name)
            continue
        while f"{name}#{uses[name]}" in taken:
            uses[name] += 1
        unique.append(f"{name}#{uses[name]}")
        taken.add(unique[-1])
    return unique
