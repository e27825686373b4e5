"""Gives each word one spelling, however the text was encoded or wrapped.

The same word may be stored with composed or decomposed accents, with soft hyphens, or broken by a
hyphen at the end of a line. Tokenizers and the search index see one form of it, and offsets are
mapped back, so that an answer is still a slice of the text as it was given.
"""

import functools
import re
import unicodedata
from collections.abc import Callable, Container, Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import regex
from numpy.typing import ArrayLike, NDArray

SOFT_HYPHEN = "\xad"
#: Typesetters such as groff and Chromium break words with this one, and keep "-" for real hyphens.
_TYPESET_HYPHEN = "\u2010"

_LINE_END = r"[ \t]*+(?:\r\n?|[\n\f])\f?[ \t]*+"
_HYPHEN_AT_LINE_END = re.compile(f"-{_LINE_END}")
_BROKEN_WORD = regex.compile(
    rf"(?<=(?P<left>[^\W_]{{1,40}}))(?P<hyphen>[-{_TYPESET_HYPHEN}]){_LINE_END}"
    # A suspended hyphen, as in "pre- and post-war", is followed by a real space.
    r"(?!(?:and|or|to|und|oder)\s)(?=(?P<right>[^\W_]{1,40}))"
)
_SOFT_HYPHEN = regex.compile(rf"(?P<kept>[^{SOFT_HYPHEN}]){SOFT_HYPHEN}++(?:{_LINE_END})?")
_ACCENTED = regex.compile(r"(?=.?[^\x00-\x7f])\X")
_WORD = regex.compile(r"\w++(?:-\w++)*+")
#: The dictionary lists these as words, but after a hyphen they are the ends of other words.
_SUFFIXES = frozenset({"ed", "er", "es", "ing", "ise", "our"})
#: What follows a capitalised word in a compound, such as "London-based", and not in a name.
_AFTER_A_NAME = regex.compile(
    r"\w{3,}(?:ed|ing|ific|able|ible)|born|built|class|free|known|level|like|made|only|style|term"
    r"|time|wide|one|two|three|four|five|six|seven|eight|nine|first|second|third|\w{3,}th"
)

#: The start and end of some characters, and what takes their place.
Edit = tuple[int, int, str]


@dataclass(frozen=True)
class Respelled:
    """A text after some edits, with the way between its offsets and those of the original."""

    text: str
    #: For each pass of edits, an (edits, 2) array of where each one ends: before and after it.
    passes: tuple[NDArray, ...] = ()

    def to_original(self, offsets: ArrayLike) -> NDArray:
        """The offsets in the original text that match these in `text`."""
        moved = np.asarray(offsets)
        for ends in reversed(self.passes):
            moved = _move(moved, ends[:, 1], ends[:, 0])
        return moved

    def from_original(self, offsets: ArrayLike) -> NDArray:
        """The offsets in `text` that match these in the original text."""
        moved = np.asarray(offsets)
        for ends in self.passes:
            moved = _move(moved, ends[:, 0], ends[:, 1])
        return moved

    def edited(self, find_edits: Callable[[str], Iterator[Edit]]) -> "Respelled":
        """The text after the edits that `find_edits` gives for it, in order."""
        parts, ends, done, length = [], [(0, 0)], 0, 0
        for start, end, replacement in find_edits(self.text):
            parts += [self.text[done:start], replacement]
            length += start - done + len(replacement)
            ends.append((end, length))
            done = end
        if not parts:
            return self
        text = "".join([*parts, self.text[done:]])
        return Respelled(text, (*self.passes, np.array(ends, np.int32)))


def respell(text: str) -> Respelled:
    """The text with composed accents (NFC), no soft hyphens, and no word broken across lines.

    Example:
        >>> respell("The pul-\\npit of Marchetti-\\nVance").text
        'The pulpit of Marchetti-Vance'
    """
    respelled = compose(text)
    if SOFT_HYPHEN in text:
        respelled = respelled.edited(_soft_hyphens)
    if _TYPESET_HYPHEN in text or _HYPHEN_AT_LINE_END.search(text):
        respelled = respelled.edited(_broken_words)
    return respelled


def compose(text: str) -> Respelled:
    """The text with composed accents (NFC)."""
    unchanged = Respelled(text)
    return unchanged if unicodedata.is_normalized("NFC", text) else unchanged.edited(_accents)


def _move(offsets: NDArray, sources: NDArray, targets: NDArray) -> NDArray:
    last_edit = sources.searchsorted(offsets, side="right") - 1
    return offsets + (targets - sources)[last_edit]


def _accents(text: str) -> Iterator[Edit]:
    for found in _ACCENTED.finditer(text):
        if (composed := unicodedata.normalize("NFC", found[0])) != found[0]:
            yield found.start(), found.end(), composed


def _soft_hyphens(text: str) -> Iterator[Edit]:
    return ((*found.span(), found["kept"]) for found in _SOFT_HYPHEN.finditer(text))


def _broken_words(text: str) -> Iterator[Edit]:
    written = set(_WORD.findall(text.lower()))
    for found in _BROKEN_WORD.finditer(text):
        yield found.start(), found.end(), "-" if _is_real_hyphen(found, written) else ""


def _is_real_hyphen(found: regex.Match, written: Container[str]) -> bool:
    """Whether a hyphen at a line's end belongs to the word. `written` holds the text's words."""
    left, right = found["left"], found["right"]
    if left in ("Mc", "Mac"):
        return False
    if not (left + right).isalpha() or (right[0].isupper() and not left.isupper()):
        return True  # 1914-18, Marchetti-Vance
    if found["hyphen"] == _TYPESET_HYPHEN:
        return False
    first, second = left.lower(), right.lower()
    if f"{first}-{second}" in written:
        return True
    if first + second in written or first + second in english_words():
        return False
    if len(first) == 1 or (left.isupper() and right.islower()):
        return True  # x-axis, UTF-encoded
    before, after = found.start("left"), found.end("right")
    in_compound = "-" in found.string[before - 1 : before] + found.string[after : after + 1]
    if left.istitle() and not in_compound:
        return bool(_AFTER_A_NAME.fullmatch(second))
    return first in english_words() and second in english_words() and second not in _SUFFIXES


@functools.cache
def english_words() -> Mapping[str, int]:
    """The words of English in lower case, each with its count in the dictionary's corpus."""
    from spellchecker import SpellChecker  # few texts need it

    return SpellChecker().word_frequency.dictionary
