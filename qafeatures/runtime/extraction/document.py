"""A file's text, with the places by which a person can find each part of it.

The parser of each format writes a draft: paragraphs in which `NEXT_PLACE` marks where a page or
paragraph begins, `raised` marks superscripts, and `SUBSCRIPT` and `GAP` keep numbers apart.
`finish` turns any draft into a `Document`.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import accumulate
from typing import Literal

import regex

from qafeatures.runtime.terms import FUNCTION_WORDS
from qafeatures.text.spelling import respell

Unit = Literal["line", "page", "paragraph"]

NEXT_PLACE = "\f"
_RAISE, _LOWER = "\x0e", "\x0f"
#: Stands before a subscript, which stays plain after a letter, as in "H2O".
SUBSCRIPT = "\x10"
#: Stands at the edge of a box within a line. It is a space, except after a word's initial letter.
GAP = "\x11"
TICKED, UNTICKED = "☒", "☐"
#: Stands between a heading and its cell in the sentence that is written for a table's row. Its
#: space is an en space, so that no ordinary colon is taken for it.
AFTER_HEADING = ":\u2002"

_SUPERSCRIPT = regex.compile(f"{_RAISE}([^{_RAISE}{_LOWER}]*+){_LOWER}")
_PLAIN_FORMS = "0123456789+-−=()abcdefghijklmnoprstuvwxyz"
_RAISED_FORMS = "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻⁼⁽⁾ᵃᵇᶜᵈᵉᶠᵍʰⁱʲᵏˡᵐⁿᵒᵖʳˢᵗᵘᵛʷˣʸᶻ"
_TO_RAISED = str.maketrans(_PLAIN_FORMS + ",–", _RAISED_FORMS + "˒⁻")
#: A superscript after one of these is an exponent, and not the mark of a note.
_BASE = regex.compile(r"(?:(?<![\w.,])(?:10|2)|(?<![\p{L}'’])(?:\p{L}|[kcdmµn]m|ft|in|yd|mi))\Z")
_PART_OF_A_WORD = regex.compile(r"\d(?:st|nd|rd|th|er|re|e|ème)|M(?:c|me|lle|r|rs)|No", regex.I)
_SUBSCRIPT_OF_A_NUMBER = regex.compile(rf"(?<=\d){SUBSCRIPT}(\d+)")
_TO_LOWERED = str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉")
_GAP_BETWEEN_WORDS = regex.compile(rf"(?<=\w\w|\d){GAP}++(?=\w)")
_INVISIBLE = regex.compile(r"[\x00-\x08\x0e-\x1f\u200b\u2060\ufeff]")
_SPACES = regex.compile(r"[ \t\xa0]{2,}|[\t\xa0]")
_LINE_END = regex.compile(r" ?\n ?")
_BLANK_LINES = regex.compile(r"\n{3,}")

_SENTENCE_END = regex.compile(
    rf"""[.!?:;…。！？][\p{{Pe}}\p{{Pf}}"']*\s*(?:{_RAISE}[^{_RAISE}]*{_LOWER})*\Z"""
)
_LIST_MARKER = regex.compile(r"(?:[-–•◦▪*]|\(?(?:\d{1,2}(?:\.\d+)*|[a-z]|[ivx]+)[.)])\s")
#: A sentence or a heading seldom ends with one of these.
_OPEN_END = regex.compile(
    r"(?:\w[-\u2010\xad]|&"
    r"|\b(?:an?|the|and|or|of|in|on|at|to|for|from|by|with|as|is|are|was|were))\Z"
)
#: A line that ends so may have been broken within a name, however short it is.
_OPEN_NAME = regex.compile(r"(?:\S+ ){3}(?:by|to|the) \p{Lu}\p{Ll}+\Z")
#: A paragraph does not begin with a year and its full stop.
_CLOSING_YEAR = regex.compile(r"\d{4}[.,)](?!\d)")
#: A line of fewer characters than this was not ended by the margin.
_FULL_LINE = 35


class Unreadable(Exception):
    """Why a file gives no text. It reads well after "FILE: "."""


@dataclass(frozen=True)
class Document:
    """The text of a file.

    Attributes:
        text: What a person sees in the file. A blank line ends each paragraph.
        unit: What the places in the file are counted in, from 1.
        breaks: The offsets in `text` at which the second and each later page or paragraph begins.
            An empty page repeats an offset. Lines have no breaks, as they are counted in `text`.
        warning: What could not be read, if anything. It reads well after "FILE: ".
    """

    text: str
    unit: Unit = "line"
    breaks: tuple[int, ...] = ()
    warning: str | None = None


def finish(paragraphs: Iterable[str], unit: Unit, warning: str | None = None) -> Document:
    """The document that a draft stands for. Each `NEXT_PLACE` begins another of its `unit`."""
    parts, marks = [], ""
    for paragraph in map(tidy, paragraphs):
        if paragraph.strip():
            parts.append(marks + paragraph)
            marks = ""
        else:
            marks += NEXT_PLACE * paragraph.count(NEXT_PLACE)
    places = ("\n\n".join(parts) + marks).split(NEXT_PLACE)
    respelled = respell("".join(places))
    breaks = respelled.from_original(list(accumulate(map(len, places))))[:-1]
    return Document(respelled.text, unit, tuple(breaks.tolist()), warning)


def tidy(draft: str) -> str:
    """A paragraph with its superscripts written out, and without needless white space."""
    draft = _SUPERSCRIPT.sub(_write_superscript, draft.replace(_LOWER + _RAISE, ""))
    draft = _SUBSCRIPT_OF_A_NUMBER.sub(lambda found: found[1].translate(_TO_LOWERED), draft)
    draft = _GAP_BETWEEN_WORDS.sub(" ", draft)
    draft = _SPACES.sub(" ", _INVISIBLE.sub("", draft))
    draft = _BLANK_LINES.sub("\n\n", _LINE_END.sub("\n", draft))
    words = draft.lstrip(" \n" + NEXT_PLACE)
    return NEXT_PLACE * draft.removesuffix(words).count(NEXT_PLACE) + words.rstrip(" \n")


def raised(text: str) -> str:
    """Marks `text` as a superscript in a draft."""
    return f"{_RAISE}{text}{_LOWER}"


def _write_superscript(found: regex.Match) -> str:
    """An exponent stays on its base, as in "m²". A note's mark stands apart, as in "1742 ³"."""
    text, (start, end) = found[1].strip().replace("][", ","), found.span()
    before, after = found.string[max(start - 8, 0) : start], found.string[end : end + 1]
    if not any(map(str.isalnum, text)) or _PART_OF_A_WORD.fullmatch(before[-1:] + text):
        return found[1]
    if text.isdigit() and after in ("/", "\u2044"):  # the numerator of a fraction
        return " " * before[-1:].isdigit() + text
    small = regex.sub(r"[\[\]\s]", "", text).translate(_TO_RAISED)
    is_small = not small.strip(_RAISED_FORMS + "˒") and not regex.search(r"\p{L}{4}", text)
    if is_small and _BASE.search(before) and "[" not in text:
        return small + " " * found[1].endswith(" ")
    mark = small if is_small else f"[{text.strip('[]')}]"
    return f" {mark}" + " " * (after.isalnum() or found[1].endswith(" "))


def runs_on(before: str, after: str, at_margin: bool) -> bool:
    """Whether a sentence goes on from one piece of a draft to the next.

    Args:
        before: A line or a paragraph that is no heading.
        after: The one that follows it.
        at_margin: Whether `before` may have ended only because its line or page was full.
    """
    end, start = before[-200:].strip(), after[:200].strip()
    if not (end and start) or _SENTENCE_END.search(end) or _LIST_MARKER.match(start):
        return False
    first_word = start.split()[0]
    if first_word.istitle() and first_word.lower() in FUNCTION_WORDS:
        return False  # "The" or "It" begins a sentence
    if (_OPEN_END.search(end) or _CLOSING_YEAR.match(start)) and " " in end:
        return True
    if not at_margin or (len(end) < _FULL_LINE and not _OPEN_NAME.search(end)):
        return False
    return start[0].islower() or (_is_prose(end) and (_is_prose(start) or "." in start))


def is_running_text(line: str) -> bool:
    """Whether a line reads as part of a sentence, and not as a title or a label."""
    return bool(_SENTENCE_END.search(line)) or (len(line) >= _FULL_LINE and _is_prose(line))


def _is_prose(line: str) -> bool:
    """A title or a name has few words in lower case, apart from those such as "of"."""
    words = [word for word in line.split() if word not in FUNCTION_WORDS]
    return 3 * sum(map(str.islower, words)) >= len(words)


def run_together(lines: Iterable[str]) -> str:
    """The lines of a paragraph as one. `finish` decides whether a hyphen at a line's end stays."""
    ends = (x.strip(" ") for x in lines)
    return "".join(x + ("\n" if x.endswith(("-", "\u2010", "\xad")) else " ") for x in ends)[:-1]
