"""Figures and names as text, written the same way on a page, in a table and at the terminal."""

import re
from collections.abc import Iterable

#: Control characters, lone surrogates and non-characters.
_UNPRINTABLE = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


def printable(text: str) -> str:
    """Replace each character that XML, UTF-8 or a terminal cannot take."""
    return _UNPRINTABLE.sub("\N{REPLACEMENT CHARACTER}", text)


def one_line(text: str) -> str:
    """Make text printable, and put it on one line."""
    return printable(" ".join(text.split()))


def signed(value: float | None, digits: int = 2) -> str:
    """A difference with its sign, or nothing for None.

    A verdict can depend on the sign, so a value that would round to zero gets one more digit.
    """
    if value is None:
        return ""
    value = round(value, 9) or 0.0  # what is left of a sum that cancels has no sign
    vanishes = not round(value, digits) and round(value, digits + 1)
    return f"{value:+.{digits + bool(vanishes)}f}"


def interval(low: float | None, high: float | None, digits: int = 2) -> str:
    """An interval such as "[-0.50, +1.25]", or nothing if it has no ends."""
    return "" if low is None else f"[{signed(low, digits)}, {signed(high, digits)}]"


def counted(number: int, noun: str) -> str:
    """A number with its noun, such as "1 seed" or "1,200 questions"."""
    return f"{number:,} {noun}{'s' * (number != 1)}"


def listed(names: Iterable[str]) -> str:
    """One or more names, such as "a, b and c"."""
    *most, last = names
    return f"{', '.join(most)} and {last}" if most else last


def duration(seconds: float) -> str:
    """A time in the unit that suits it, such as "40 s", "12 min" or "1.5 h"."""
    if seconds < 90:
        return f"{max(1, seconds):.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 90 * 60 else f"{seconds / 3600:.1f} h"
