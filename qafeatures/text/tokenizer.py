"""spaCy's English tokens, as character offsets. Every annotator starts from these."""

import functools
import re
from collections.abc import Iterator

import numpy as np
import spacy
from numpy.typing import NDArray
from spacy.attrs import IDX, IS_SPACE, LENGTH
from spacy.tokenizer import Tokenizer

SIGNATURE = f"spacy {spacy.__version__}"

# spaCy's rules take quadratic time in a run without white space, so such a run is cut up.
_LONG_RUN = re.compile(r"\S{100}(?=\S)")


def tokenize(text: str) -> NDArray[np.int32]:
    """A (tokens, 2) array of start and end offsets."""
    pieces = []
    for start, end in _pieces(text):
        columns = _tokenizer()(text[start:end]).to_array([IDX, LENGTH, IS_SPACE]).astype(np.int32)
        offsets = columns[columns[:, 2] == 0, :2]
        offsets[:, 0] += start
        offsets[:, 1] += offsets[:, 0]
        pieces.append(offsets)
    return np.concatenate(pieces)


def _pieces(text: str) -> Iterator[tuple[int, int]]:
    start = 0
    for run in _LONG_RUN.finditer(text):
        yield start, run.end()
        start = run.end()
    yield start, len(text)


@functools.cache
def _tokenizer() -> Tokenizer:
    blank = spacy.blank("en")
    # Each new word would also be given a shape, a prefix and a dozen other unused attributes.
    blank.vocab.lex_attr_getters = {IS_SPACE: str.isspace}  # type: ignore[attr-defined]
    return blank.tokenizer
