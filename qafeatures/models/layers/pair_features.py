"""Soft matches between the passage's word vectors x and the question's q."""

import torch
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
