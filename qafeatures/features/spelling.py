"""Features of how a word is written: its shape and its characters."""

import functools
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from spacy.lang.lex_attrs import word_shape

from qafeatures.features.feature import (
    Category,
    Feature,
    Vocabulary,
)
from qafeatures.text.annotated import AnnotatedText

#: A word is cut or padded to this many bytes, so that its vector never depends on its batch.
WORD_BYTES = 16

_shape = functools.lru_cache(1 << 16)(word_shape)


class Shape(Category):
    """spaCy's word shape: "Oslo" is Xxxx, and "1914" is dddd."""

    def __init__(self, namespace: str = "shapes") -> None:
        super().__init__(namespace)

    def categories(self, text: AnnotatedText) -> Sequence[str]:
        return list(map(_shape, text.words))


class WordBytes(Feature):
    """A word's characters as UTF-8, which needs no vocabulary and knows every script."""

    def values(self, text: AnnotatedText, vocabulary: Vocabulary) -> NDArray:
        words = np.array([word.encode() for word in text.words], dtype=f"S{WORD_BYTES}")
        return words.view(np.uint8).reshape(-1, WORD_BYTES)

    def display(self, values: NDArray, vocabulary: Vocabulary) -> list[str]:
        return [row.tobytes().rstrip(b"\0").decode(errors="replace") for row in values]
