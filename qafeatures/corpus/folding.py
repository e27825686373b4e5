"""Finding text however an editor has changed its spaces, accents, quotes, dashes or case."""

import unicodedata
from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

Span = tuple[int, int]

_LOOK_ALIKES = str.maketrans(
    dict.fromkeys("‘’‚‛′ʼ`", "'")
    | dict.fromkeys("“”„‟«»", '"')
    | dict.fromkeys("‐‒–—―−", "-")
    # Soft hyphen, zero-width space, direction marks, word joiner, byte-order mark.
    | dict.fromkeys("\xad\u200b\u200e\u200f\u2060\ufeff", "")
)


class Folded(NamedTuple):
    text: str
    #: Where a match may start or end in `text`, mapped to that place in the original.
    starts: dict[int, int]
    ends: dict[int, int]


@lru_cache(maxsize=4)  # a passage stays here while its questions' answers pass through
def fold(original: str, ignore_case: bool) -> Folded:
    """Fold a letter and its accents as one unit, so that no match can end between them."""
    cuts = [i for i, char in enumerate(original) if i == 0 or not unicodedata.combining(char)]
    pieces: list[str] = []
    starts, ends = {}, {}
    length = 0
    for start, end in pairwise([*cuts, len(original)]):
        piece = _fold_unit(original[start:end], ignore_case)
        if not piece or (piece == " " and pieces[-1:] == [" "]):
            continue
        pieces.append(piece)
        starts[length] = start
        length += len(piece)
        ends[length] = end
    return Folded("".join(pieces), starts, ends)


@lru_cache(maxsize=8192)
def _fold_unit(unit: str, ignore_case: bool) -> str:
    unit = unicodedata.normalize("NFKD", unit)
    if ignore_case:
        unit = unicodedata.normalize("NFKD", unit.casefold())
    unit = unit.translate(_LOOK_ALIKES)
    return " " if unit.isspace() else unit


def find_exact(passage: str, text: str) -> Iterator[Span]:
    start = passage.find(text)
    while start >= 0:
        yield start, start + len(text)
        start = passage.find(text, start + 1)


def find_folded(passage: str, text: str, ignore_case: bool) -> Iterator[Span]:
    """The spans of `passage` that equal `text` once both are folded."""
    folded = fold(passage, ignore_case)
    if wanted := fold(text, ignore_case).text.strip():
        for start, end in find_exact(folded.text, wanted):
            if start in folded.starts and end in folded.ends:
                yield folded.starts[start], folded.ends[end]
