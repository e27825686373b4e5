"""Users' own values, given as character spans in the data file or the prediction line."""

import numpy as np
from numpy.typing import NDArray

from qafeatures.features.base import Feature
from qafeatures.features.vocabulary import Vocabulary
from qafeatures.text.annotated import AnnotatedText
from qafeatures.text.pair import Pair


class Precomputed(Feature):
    """The value that came with the question: that of the last span which touches the word, or 0."""

    def __init__(self, name: str) -> None:
        super().__init__()
        self.name = name
        self.needs = (name,)

    def pair_values(self, text: AnnotatedText, pair: Pair, vocabulary: Vocabulary) -> NDArray:
        values = np.zeros(len(text), np.float32)
        for start, end, value in (
            pair.precomputed.get(self.name, ()) if text is pair.passage else ()
        ):
            if tokens := text.covering_tokens(start, end):
                values[tokens[0] : tokens[1] + 1] = value
        return values
