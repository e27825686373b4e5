"""Figures and names as text, the same on a page, in a table and at the terminal."""

import re
from collections.abc import Iterable

#: Control characters and halves of characters, which XML, UTF-8 or a terminal cannot take.
_UNPRINTABLE = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


def printable(text: str) -> str:
    return _UNPRINTABLE.sub("\N{REPLACEMENT CHARACTER}", text)


def one_line(text: str) -> str:
    return printable(" ".join(text.split()))


def signed(value: float | None, digits: int = 2) -> str:
    """A verdict can hang on the sign, so a value that would round to zero gets one more digit."""
    if value is None:
        return ""
    value = round(value, 9) or 0.0  # what is left of a sum that cancels has no sign
    vanishes = not round(value, digits) and round(value, digits + 1)
    return f"{value:+.{digits + bool(vanishes)}f}"


def interval(low: float | None, high: float | None, digits: int = 2) -> str:
    return "" if low is None else f"[{signed(low, digits)}, {signed(high, digits)}]"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def listed(names: Iterable[str]) -> str:
    *most, last = names
    return f"{', '.join(most)} and {last}" if most else last
