"""Soft matches between the passage's word vectors x and the question's q, and their control."""

import torch
from allennlp.common import Lazy
from torch import Tensor

from qafeatures.features.pair import PairFeature, Words, masked_softmax


@PairFeature.register("weighted_match")
class WeightedMatch(PairFeature):
    """FastQA's weighted word-in-question: Σᵢ softmaxⱼ(v·(qᵢ∘xⱼ)), with v starting at ones.

    Each question word shares out one unit over the passage, so a rare match counts for more.

    Args:
        word_dim: The width of the word vectors, which the embedder supplies.
        question_value: The feature's value on the question's own tokens. FastQA uses 1.
    """

    def __init__(self, word_dim: int, question_value: float = 0.0) -> None:
        super().__init__()
        self.weight = torch.nn.Parameter(torch.ones(word_dim))
        self._question_value = question_value

    def get_output_dim(self) -> int:
        return 1

    def forward(self, passage: Words, question: Words) -> tuple[Tensor, Tensor]:
        similarity = passage.vectors @ (question.vectors * self.weight).transpose(1, 2)
        shares = masked_softmax(similarity, passage.mask.unsqueeze(2), dim=1)  # (batch, j, i)
        values = (shares * question.mask.unsqueeze(1)).sum(dim=2, keepdim=True)
        return values, values.new_full((*question.mask.shape, 1), self._question_value)


@PairFeature.register("aligned")
class AlignedQuestion(PairFeature):
    """DrQA's aligned question embedding: Σᵢ softmaxᵢ(f(xⱼ)·f(qᵢ)) qᵢ, where f is linear + ReLU.

    Question tokens get zeros.

    Args:
        word_dim: The width of the word vectors, which the embedder supplies.
    """

    def __init__(self, word_dim: int) -> None:
        super().__init__()
        self.projection = torch.nn.Linear(word_dim, word_dim)

    def get_output_dim(self) -> int:
        return self.projection.in_features

    def forward(self, passage: Words, question: Words) -> tuple[Tensor, Tensor]:
        keys = self.projection(question.vectors).relu().transpose(1, 2)
        similarity = self.projection(passage.vectors).relu() @ keys  # (batch, j, i)
        weights = masked_softmax(similarity, question.mask.unsqueeze(1), dim=2)
        return weights @ question.vectors, torch.zeros_like(question.vectors)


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
