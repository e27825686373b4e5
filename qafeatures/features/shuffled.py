"""The control: a feature's values, dealt out to the wrong tokens.

It has the feature's width, parameters and distribution but none of its information. Each
question has its own order, and has the same one every time that it is seen.
"""

import zlib

import numpy as np
from numpy.typing import NDArray

from qafeatures.features.base import Feature, checked_values
from qafeatures.features.vocabulary import Counts, Vocabulary
from qafeatures.text.annotated import AnnotatedText
from qafeatures.text.pair import Pair
from qafeatures.text.tagger import Tagger


class Shuffled(Feature):
    """Another feature's values, moved to other words of the same text.

    Args:
        indexer: That feature.
    """

    def __init__(self, indexer: Feature) -> None:
        super().__init__()
        self.indexer = indexer
        self.layers, self.needs = indexer.layers, indexer.needs
        self.gives_ids = indexer.gives_ids

    def count(self, text: AnnotatedText, counter: Counts) -> None:
        self.indexer.count(text, counter)

    def count_pair(self, pair: Pair, counter: Counts) -> None:
        self.indexer.count_pair(pair, counter)

    def pair_values(self, text: AnnotatedText, pair: Pair, vocabulary: Vocabulary) -> NDArray:
        values = checked_values(self.indexer, text, pair, vocabulary)
        seed = zlib.crc32(f"{pair.question.text}\0{text.text}".encode())
        return values[np.random.default_rng(seed).permutation(len(values))]

    def check_annotator(self, annotator: Tagger) -> None:
        self.indexer.check_annotator(annotator)

    def expect_width(self, width: int) -> None:
        self.indexer.expect_width(width)

    def display(self, values: NDArray, vocabulary: Vocabulary) -> list[str]:
        return self.indexer.display(values, vocabulary)


def unshuffled(feature: Feature) -> Feature:
    """The feature inside a shuffled one, or else the feature itself."""
    return unshuffled(feature.indexer) if isinstance(feature, Shuffled) else feature
