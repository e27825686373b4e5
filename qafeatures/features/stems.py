"""Whether a word's stem stands on the other side. Unlike a lemma, a stem needs no tagger."""

from collections.abc import Sequence

import numpy as np
import Stemmer
from numpy.typing import NDArray

from qafeatures.errors import check_choice
from qafeatures.features.feature import (
    Feature,
    Vocabulary,
)
from qafeatures.text.annotated import AnnotatedText
from qafeatures.text.pair import Pair


class StemMatch(Feature):
    """Marks question tokens too, which shows what the passage lacks. The stems are Snowball's."""

    def __init__(self, language: str = "english") -> None:
        super().__init__()
        check_choice("stem_match's language", language, Stemmer.algorithms())
        self.language = language

    def pair_values(self, text: AnnotatedText, pair: Pair, vocabulary: Vocabulary) -> NDArray:
        other = set(self._stems(pair.passage if text is pair.question else pair.question))
        return np.frombuffer(bytes(map(other.__contains__, self._stems(text))), bool)

    def _stems(self, text: AnnotatedText) -> Sequence[str]:
        def stem() -> Sequence[str]:
            # A stemmer is quick to make, and can be neither pickled nor shared among threads.
            return Stemmer.Stemmer(self.language, 0).stemWords(text.lowercase_words)

        return text.once(self, None, stem)
