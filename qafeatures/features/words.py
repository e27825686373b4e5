"""Features that pass on what a text already has: its words, a layer, or the data's own values."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from qafeatures.features.base import UNKNOWN_ID, Category, Feature, Vocabulary
from qafeatures.text.annotated import AnnotatedText
from qafeatures.text.pair import Pair
from qafeatures.text.pipelines import spellings

#: A word is cut or padded to this many bytes, so that its vector never depends on its batch.
WORD_BYTES = 16


class WordIds(Category):
    """The word's id. An unknown word takes that of another spelling of it, if one is known.

    Args:
        namespace: The vocabulary's namespace for the words.
    """

    emits_mask = True

    def __init__(self, namespace: str = "tokens") -> None:
        super().__init__(namespace)

    def categories(self, text: AnnotatedText) -> Sequence[str]:
        return text.words

    def values(self, text: AnnotatedText, vocabulary: Vocabulary) -> NDArray:
        ids = super().values(text, vocabulary)
        known = vocabulary.get_token_to_index_vocabulary(self.namespace)
        for position in (ids == UNKNOWN_ID).nonzero()[0].tolist():
            found = (known[form] for form in spellings(text.words[position]) if form in known)
            ids[position] = next(found, UNKNOWN_ID)
        return ids


class WordBytes(Feature):
    """The word's first 16 bytes in UTF-8, which needs no vocabulary and knows every script."""

    gives_ids = True

    def values(self, text: AnnotatedText, vocabulary: Vocabulary) -> NDArray:
        words = np.array([word.encode() for word in text.words], dtype=f"S{WORD_BYTES}")
        return words.view(np.uint8).reshape(-1, WORD_BYTES)

    def display(self, values: NDArray, vocabulary: Vocabulary) -> list[str]:
        return [row.tobytes().rstrip(b"\0").decode(errors="replace") for row in values]


class Precomputed(Feature):
    """The value that came with the question: that of the last span which touches the word, or 0.

    Args:
        name: Its key under "features", in the data file or the prediction line.
    """

    def __init__(self, name: str) -> None:
        super().__init__()
        self.name = name
        self.needs = (name,)

    def pair_values(self, text: AnnotatedText, pair: Pair, vocabulary: Vocabulary) -> NDArray:
        values = np.zeros(len(text), np.float32)
        spans = pair.precomputed.get(self.name, ()) if text is pair.passage else ()
        for start, end, value in spans:
            if tokens := text.covering_tokens(start, end):
                values[tokens[0] : tokens[1] + 1] = value
        return values


def lowercase_words(text: AnnotatedText) -> Sequence[str]:
    """The word in lower case, if it is one of the commonest in the training data."""
    return text.lowercase_words


def layer(text: AnnotatedText, *, layer: str) -> Sequence[str]:
    """The word's tag or entity type, as the pipeline gives it."""
    return text.layers[layer]
