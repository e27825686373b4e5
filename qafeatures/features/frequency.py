"""DrQA's term frequency: a word's lower-cased count, over the length of its text."""

from collections import Counter

import numpy as np
from allennlp.data import TokenIndexer, Vocabulary
from numpy.typing import NDArray

from qafeatures.data.indexer import FeatureIndexer
from qafeatures.text.annotated import AnnotatedText


@TokenIndexer.register("term_frequency")
class TermFrequencyIndexer(FeatureIndexer):
    def values(self, text: AnnotatedText, vocabulary: Vocabulary) -> NDArray:
        counts = Counter(text.lowercase_words)
        return np.array([counts[word] for word in text.lowercase_words], np.float32) / len(text)
