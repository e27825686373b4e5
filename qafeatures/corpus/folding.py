"""Finding text however an editor has changed its spaces, accents, quotes, dashes or case."""

import unicodedata
from array import array
from bisect import bisect_left
from collections.abc import Iterator
from functools import lru_cache
from itertools import chain, pairwise
from typing import NamedTuple

Span = tuple[int, int]

_LOOK_ALIKES = str.maketrans(
    dict.fromkeys("‘’‚‛′ʼ`", "'")
    | dict.fromkeys("“”„‟«»", '"')
    | dict.fromkeys("‐‒–—―−", "-")
    # Soft hyphen, zero-width space, direction marks, word joiner, byte-order mark.
    | dict.fromkeys("\xad\u200b\u200e\u200f\u2060\ufeff", "")
)


class _Folded(NamedTuple):
    text: str
    #: Where each unit starts in `text`, and then the length of `text`.
    cuts: array
    #: Where each unit starts and ends in the original.
    starts: array
    ends: array


def _fold(original: str, ignore_case: bool) -> _Folded:
    """Fold a letter and its accents as one unit, so that no match can end between them."""
    units = (i for i, char in enumerate(original) if i == 0 or not unicodedata.combining(char))
    pieces: list[str] = []
    cuts, starts, ends = array("l", [0]), array("l"), array("l")
    previous = ""
    for start, end in pairwise(chain(units, [len(original)])):
        piece = _fold_unit(original[start:end], ignore_case)
        if piece and not piece == previous == " ":
            pieces.append(previous := piece)
            cuts.append(cuts[-1] + len(piece))
            starts.append(start)
            ends.append(end)
    return _Folded("".join(pieces), cuts, starts, ends)


_fold_passage = lru_cache(maxsize=2)(_fold)  # a passage comes back with each of its answers


@lru_cache(maxsize=8192)
def _fold_unit(unit: str, ignore_case: bool) -> str:
    unit = unicodedata.normalize("NFKD", unit)
    if ignore_case:
        unit = unicodedata.normalize("NFKD", unit.casefold())
    unit = unit.translate(_LOOK_ALIKES)
    return " " if unit.isspace() else unit


def find_exact(passage: str, text: str) -> Iterator[Span]:
    # Looking for overlapping copies of a long text could take quadratic time.
    step = 1 if len(text) < 100 else len(text)
    start = passage.find(text)
    while start >= 0:
        yield start, start + len(text)
        start = passage.find(text, start + step)


def find_folded(passage: str, text: str, ignore_case: bool) -> Iterator[Span]:
    """The spans of `passage` that equal `text` once both are folded."""
    folded = _fold_passage(passage, ignore_case)
    if wanted := _fold(text, ignore_case).text.strip():
        for start, end in find_exact(folded.text, wanted):
            first, stop = bisect_left(folded.cuts, start), bisect_left(folded.cuts, end)
            if (folded.cuts[first], folded.cuts[stop]) == (start, end):
                yield folded.starts[first], folded.ends[stop - 1]
