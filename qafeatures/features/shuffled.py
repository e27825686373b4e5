"""The control: a feature's values, dealt out to the wrong tokens.

It has the feature's width, parameters and distribution but none of its information. Each
question has its own order, and has the same one every time that it is seen.
"""

import zlib
from collections.abc import Sequence

import numpy as np
import torch
from allennlp.common import Lazy
from allennlp.data import TokenIndexer, Vocabulary
from numpy.typing import NDArray
from torch import Tensor

from qafeatures.data.indexer import Counts, FeatureIndexer, Pair, checked_values
from qafeatures.errors import SetupError
from qafeatures.features.pair import PairFeature, Words
from qafeatures.text.annotated import AnnotatedText
from qafeatures.text.annotator import Annotator

_PRIME = 2**31 - 1


@TokenIndexer.register("shuffled")
class ShuffledIndexer(FeatureIndexer):
    def __init__(self, indexer: TokenIndexer) -> None:
        super().__init__()
        if not isinstance(indexer, FeatureIndexer) or indexer.emits_mask:
            raise SetupError("Only a FeatureIndexer other than the words can be shuffled.")
        self.indexer = indexer
        self.layers, self.needs = indexer.layers, indexer.needs

    def count(self, text: AnnotatedText, counter: Counts) -> None:
        self.indexer.count(text, counter)

    def pair_values(self, text: AnnotatedText, pair: Pair, vocabulary: Vocabulary) -> NDArray:
        values = checked_values(self.indexer, text, pair, vocabulary)
        seed = zlib.crc32(f"{pair.question.text}\0{text.text}".encode())
        return values[np.random.default_rng(seed).permutation(len(values))]

    def check_annotator(self, annotator: Annotator) -> None:
        self.indexer.check_annotator(annotator)

    def expect_width(self, width: int) -> None:
        self.indexer.expect_width(width)

    def pad(self, rows: Sequence[NDArray], length: int) -> dict[str, Tensor]:
        return self.indexer.pad(rows, length)

    def display(self, values: NDArray, vocabulary: Vocabulary) -> list[str]:
        return self.indexer.display(values, vocabulary)


@PairFeature.register("shuffled")
class ShuffledPairFeature(PairFeature):
    def __init__(self, word_dim: int, feature: Lazy[PairFeature]) -> None:
        super().__init__()
        self.feature = feature.construct(word_dim=word_dim)

    def get_output_dim(self) -> int:
        return self.feature.get_output_dim()

    def forward(self, passage: Words, question: Words) -> tuple[Tensor, Tensor]:
        seeds = sum((side.ids * side.mask).sum(1, keepdim=True) for side in (passage, question))
        for_passage, for_question = self.feature(passage, question)
        return _shuffle(for_passage, passage.mask, seeds), _shuffle(
            for_question, question.mask, seeds
        )


def _shuffle(values: Tensor, mask: Tensor, seeds: Tensor | int) -> Tensor:
    """Sorts positions by a hash, which unlike a generator does not depend on the batch."""
    keys = (torch.arange(mask.size(1), device=mask.device) * 1_000_003 + seeds) % _PRIME
    for _ in range(3):
        keys = (keys * keys + 48_271 * keys + 12_345) % _PRIME
    order = keys.masked_fill(~mask, _PRIME).argsort(dim=1, stable=True)
    return values.gather(1, order.unsqueeze(2).expand_as(values))
