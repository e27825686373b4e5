"""The sentence that best overlaps the question.

A sentence scores Σ log(1 + N / n(w)) over the question's distinct lower-cased words w that it has,
where n(w) of the passage's N sentences have w. So common words count for little in any language.
"""

import math
from collections import defaultdict

import numpy as np
from numpy.typing import NDArray

from qafeatures.features.feature import (
    Feature,
    Vocabulary,
)
from qafeatures.text.annotated import AnnotatedText
from qafeatures.text.pair import Pair


class BestSentence(Feature):
    """Marks the first of the best sentences, and none where no word is shared."""

    def pair_values(self, text: AnnotatedText, pair: Pair, vocabulary: Vocabulary) -> NDArray:
        values = np.zeros(len(text), bool)
        if text is pair.question:
            return values
        holders: dict[str, set[int]] = defaultdict(set)
        asked = {word for word in pair.question.lowercase_words if any(map(str.isalnum, word))}
        sets = text.once(self, None, lambda: [set(text.lowercase_words[s]) for s in text.sentences])
        for number, words in enumerate(sets):
            for word in asked & words:
                holders[word].add(number)
        scores = [0.0] * len(sets)
        for word in sorted(holders):  # a fixed order, since rounding decides near ties
            weight = math.log(1 + len(scores) / len(holders[word]))
            for number in holders[word]:
                scores[number] += weight
        if holders:
            values[text.sentences[scores.index(max(scores))]] = True
        return values
