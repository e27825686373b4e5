"""What the word is like, and where it stands, whatever the question."""

import functools
from collections import Counter
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from spacy.lang.lex_attrs import word_shape

from qafeatures.text.annotated import AnnotatedText

_shape = functools.lru_cache(1 << 16)(word_shape)


def shape(text: AnnotatedText) -> list[str]:
    """The word's shape: "Oslo" is Xxxx, and "1914" is dddd."""
    return list(map(_shape, text.words))


def stop_word(text: AnnotatedText) -> Sequence[bool]:
    """The word is one of its language's commonest, such as "the"."""
    return text.is_stop


def rarity(text: AnnotatedText) -> Sequence[float]:
    """How rare the word is in the training data, from 0 for the commonest to 1 if it is unseen."""
    return text.layers["rarity"]


def term_frequency(text: AnnotatedText) -> NDArray:
    """The share of the text's words that are this word, in any letter case."""
    counts = Counter(text.lowercase_words)
    return np.array([counts[word] for word in text.lowercase_words], np.float32) / len(text)


def position(text: AnnotatedText) -> NDArray:
    """Two shares: how far the word is through its text, and through its sentence."""
    lengths = [sentence.stop - sentence.start for sentence in text.sentences]
    through_sentence = np.concatenate([np.arange(length) / length for length in lengths])
    return np.column_stack([np.arange(len(text)) / len(text), through_sentence])
