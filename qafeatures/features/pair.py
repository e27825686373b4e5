"""The base of features that need both sides' word vectors, and so live in the model."""

from dataclasses import dataclass

import torch
from allennlp.common import Registrable
from torch import Tensor


@dataclass(frozen=True)
class Words:
    """The words of a batch's passages, or of its questions."""

    ids: Tensor  # (batch, tokens)
    vectors: Tensor  # (batch, tokens, word_dim)
    mask: Tensor  # (batch, tokens)


class PairFeature(torch.nn.Module, Registrable):
    """A feature that the model computes from both sides' word vectors, and may learn.

    A subclass whose constructor takes `word_dim` is given the width of those vectors.
    """

    def get_output_dim(self) -> int:
        """The width of the values that `forward` gives each token."""
        raise NotImplementedError

    def forward(self, passage: Words, question: Words) -> tuple[Tensor, Tensor]:
        """The passage's values and the question's, each (batch, tokens, width)."""
        raise NotImplementedError


def masked_softmax(logits: Tensor, mask: Tensor, dim: int) -> Tensor:
    """A softmax along `dim`, computed in fp32, which is exactly zero where `mask` is false."""
    return logits.float().masked_fill(~mask, -1e30).softmax(dim)
