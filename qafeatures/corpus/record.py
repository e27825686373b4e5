"""A question as its file states it, before any check."""

import reprlib
from dataclasses import dataclass

from qafeatures.errors import UserError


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
