"""Sentence boundaries from punctuation and the tokens, with no parser."""

from itertools import pairwise

import numpy as np
import regex
from numpy.typing import NDArray

_CLOSERS = r"""[\p{Pe}\p{Pf}"'“«]*+"""  # German closes a quotation with “ or «
_FOOTNOTES = r"(?:\s?\[[^\[\]\n]{1,30}\]|[⁰¹²³⁴-⁹†‡])*+"
_ENDING = regex.compile(
    r"[。！？]++[\p{Pe}\p{Pf}]*+" + _FOOTNOTES + r"|\n\s*\n"
    rf"|(?P<stop>\p{{Sentence_Terminal}}++){_CLOSERS}(?P<notes>{_FOOTNOTES})"
    r"(?:(?=\s++(?P<next>.))|(*SKIP)(*FAIL))"
)


def find_sentences(text: str, offsets: NDArray[np.int32]) -> tuple[slice, ...]:
    """A slice of the tokens for each sentence. Every token is in exactly one.

    Args:
        text: The whole text.
        offsets: (tokens, 2), the start and end of each of its tokens.
    """
    starts, ends = offsets[:, 0], offsets[:, 1]
    has_capitals = not text.islower()

    def goes_on(ending: regex.Match) -> bool:
        if not ending["stop"]:
            return False
        if has_capitals and ending["next"].islower():
            return True
        # The tokenizer leaves the full stop on an abbreviation, such as "Dr.", or a German ordinal.
        stop = ending.start()
        token = int(ends.searchsorted(stop, side="right"))
        attached = token < len(starts) and starts[token] < stop and text[stop - 1].isalnum()
        return attached and ending["stop"] == "." and not ending["notes"]

    places = [ending.end() for ending in _ENDING.finditer(text) if not goes_on(ending)]
    cuts = sorted({0, *starts.searchsorted(places).tolist(), len(starts)})
    return tuple(slice(first, after) for first, after in pairwise(cuts))
