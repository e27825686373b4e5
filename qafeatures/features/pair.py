"""The base of features that need both sides' word vectors, and so live in the model."""

from dataclasses import dataclass

import torch
from allennlp.common import Registrable
from torch import Tensor


@dataclass(frozen=True)
class Words:
    """One side's words."""

    ids: Tensor  # (batch, tokens)
    vectors: Tensor  # (batch, tokens, word_dim)
    mask: Tensor  # (batch, tokens)


class PairFeature(torch.nn.Module, Registrable):
    """A constructor that takes `word_dim` is given the word vectors' width."""

    def get_output_dim(self) -> int:
        raise NotImplementedError

    def forward(self, passage: Words, question: Words) -> tuple[Tensor, Tensor]:
        """The passage's values and the question's, each (batch, tokens, width)."""
        raise NotImplementedError


def masked_softmax(logits: Tensor, mask: Tensor, dim: int) -> Tensor:
    """In fp32, and exactly zero at padding."""
    return logits.float().masked_fill(~mask, -1e30).softmax(dim)
