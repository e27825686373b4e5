"""DrQA's term frequency: a word's lower-cased count, over the length of its text."""

from collections import Counter

import numpy as np
from numpy.typing import NDArray

from qafeatures.features.feature import (
    Feature,
    Vocabulary,
)
from qafeatures.text.annotated import AnnotatedText


class TermFrequency(Feature):
    def values(self, text: AnnotatedText, vocabulary: Vocabulary) -> NDArray:
        counts = Counter(text.lowercase_words)
        return np.array([counts[word] for word in text.lowercase_words], np.float32) / len(text)
