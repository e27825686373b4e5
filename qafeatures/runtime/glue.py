"""Cuts apart words that punctuation has glued together, as in "no.:AB-77120,shipped".

Only an exported reader does this. Training keeps its tokens, so that stored runs stay comparable.
A cut allows an answer to end there, and does not force it to.
"""

import numpy as np
import regex
from numpy.typing import NDArray

from qafeatures.text.tokenizer import Tokenizer

_GLUE = regex.compile(
    r"""
      ://\S++ (*SKIP)(*FAIL)                                 # an address stays whole
    | \x1b\[[\d;]*m                                          # a log's colour codes
    | (?<=[^\s:]) \.?[,;:] (?=\p{L})                         # no.:AB and 77120,shipped
    | (?<=[^\s\d:]) [,;:] (?=\d)                             # total:12, but not 1,000 or 3:30
    | (?<=[\d)"”]|\p{Lu}{2}) \. (?=\p{Lu}\p{Ll})             # 2019.Wren
    | (?<=[\p{L}\d]) [!?()] (?=[\p{L}\d]{2})                 # Halloway(2019)
    | (?<=\S) \| | \| (?=\S)                                 # a table's cells
    """,
    regex.VERBOSE,
)
#: A footnote's mark that stands apart from the word before it, as extraction writes it.
_NOTE_MARK = regex.compile(r"(?<=\S )[⁰¹²³⁴-⁹ᵃ-ᶻ][⁰¹²³⁴-⁹ᵃ-ᶻⁱ⁻˒]*+(?![\w/⁄])")


class Unglued(Tokenizer):
    """The tokens of `tokenizer`, cut at gluing punctuation, and without the marks of footnotes."""

    def __init__(self, tokenizer: Tokenizer) -> None:
        self._tokenizer, self.language = tokenizer, tokenizer.language
        self.signature = f"{tokenizer.signature} unglued"

    def __call__(self, text: str) -> NDArray[np.int32]:
        parts, start = [], 0
        for mark in _GLUE.finditer(text):
            if start < mark.start():
                parts.append(self._tokenizer(text[start : mark.start()]) + start)
            parts.append(np.array([mark.span()], np.int32))
            start = mark.end()
        offsets = np.concatenate([*parts, self._tokenizer(text[start:]) + start])
        edges = [edge for mark in _NOTE_MARK.finditer(text) for edge in mark.span()]
        in_mark = np.searchsorted(edges, offsets[:, 0], side="right") % 2 == 1
        return offsets[~in_mark]
