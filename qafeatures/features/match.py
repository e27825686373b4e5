"""Whether a passage token also stands in the question. Strings are compared, never ids."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from qafeatures.features.feature import (
    Feature,
    Vocabulary,
)
from qafeatures.text.annotated import AnnotatedText
from qafeatures.text.pair import Pair


class Match(Feature):
    """`question_value` is the flag on question tokens: 0 for Smith and 1 for FastQA."""

    def __init__(self, question_value: float = 0.0) -> None:
        super().__init__()
        self.question_value = question_value

    def forms(self, text: AnnotatedText) -> Sequence[str]:
        """The strings to compare."""
        raise NotImplementedError

    def pair_values(self, text: AnnotatedText, pair: Pair, vocabulary: Vocabulary) -> NDArray:
        if text is pair.question:
            return np.full(len(text), self.question_value, np.float32)
        asked = set(self.forms(pair.question))
        return np.frombuffer(bytes(map(asked.__contains__, self.forms(text))), bool)


class ExactMatch(Match):
    def __init__(self, cased: bool = True, question_value: float = 0.0) -> None:
        super().__init__(question_value)
        self.cased = cased

    def forms(self, text: AnnotatedText) -> Sequence[str]:
        return text.words if self.cased else text.lowercase_words


class LemmaMatch(Match):
    layers = ("lemma",)

    def forms(self, text: AnnotatedText) -> Sequence[str]:
        return text.layers["lemma"]
