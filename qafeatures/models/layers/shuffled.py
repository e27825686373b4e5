"""The shuffled control, for a pair feature."""

import torch
from allennlp.common import Lazy
from torch import Tensor

from qafeatures.features.pair import PairFeature, Words

_PRIME = 2**31 - 1


@PairFeature.register("shuffled")
class ShuffledPairFeature(PairFeature):
    """Another pair feature's values, moved to other tokens of the same text.

    Args:
        word_dim: The width of the word vectors, which the embedder supplies.
        feature: That pair feature.
    """

    def __init__(self, word_dim: int, feature: Lazy[PairFeature]) -> None:
        super().__init__()
        self.feature = feature.construct(word_dim=word_dim)

    def get_output_dim(self) -> int:
        return self.feature.get_output_dim()

    def forward(self, passage: Words, question: Words) -> tuple[Tensor, Tensor]:
        seeds = sum((side.ids * side.mask).sum(1, keepdim=True) for side in (passage, question))
        for_passage, for_question = self.feature(passage, question)
        return (
            _shuffle(for_passage, passage.mask, seeds),
            _shuffle(for_question, question.mask, seeds),
        )


def _shuffle(values: Tensor, mask: Tensor, seeds: Tensor | int) -> Tensor:
    """Sorts positions by a hash, which unlike a generator does not depend on the batch."""
    positions = torch.arange(mask.size(1), device=mask.device)
    keys = (positions * 1_000_003 + seeds) % _PRIME
    for _ in range(3):
        keys = (keys * keys + 48_271 * keys + 12_345) % _PRIME
    # Ties go by position. ONNX has no stable sort.
    order = (keys.masked_fill(~mask, _PRIME) * mask.size(1) + positions).argsort(dim=1)
    return values.gather(1, order.unsqueeze(2).expand_as(values))
