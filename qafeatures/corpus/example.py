"""One question, as every file format and every prediction line is reduced to it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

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
