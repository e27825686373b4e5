"""BiDAF's attention between the passage c and the question q.

    S[i, j] = w₁·cᵢ + w₂·qⱼ + w₃·(cᵢ∘qⱼ) + bias
    R = softmax of S over the question        a = R·q        G = [c, a, c∘a, c∘b]

For Smith, b = R·(Cᵀ·c), with C the softmax of S over the passage. For Seo, b is one vector: the
mean of c under a softmax of each token's largest similarity.
"""

import math

import torch
from torch import Tensor

from qafeatures.features.pair import masked_softmax
from qafeatures.models.layers.dropout import Dropout


class TrilinearSimilarity(torch.nn.Module):
    """AllenNLP's `LinearMatrixAttention` with "x,y,x*y", as a single matrix product."""

    def __init__(self, width: int) -> None:
        super().__init__()
        bound = math.sqrt(6 / (width + 1))
        self.weight = torch.nn.Parameter(torch.empty(3, width).uniform_(-bound, bound))
        self.bias = torch.nn.Parameter(torch.zeros(1))

    def forward(self, passage: Tensor, question: Tensor) -> Tensor:
        for_passage, for_question, for_product = self.weight
        # c·w₁ + c·(q∘w₃) = c·(w₁ + q∘w₃), so only the short side is touched element by element.
        keys = torch.addcmul(for_passage, question, for_product)
        question_terms = (question @ for_question + self.bias).unsqueeze(1)
        return passage @ keys.transpose(1, 2) + question_terms  # (batch, passage, question)


class AttentionFlow(torch.nn.Module):
    """Computes G, (batch, passage, 4 * width). `pooled` chooses Seo's b over Smith's."""

    def __init__(self, width: int, pooled: bool, dropout: float) -> None:
        super().__init__()
        self.similarity = TrilinearSimilarity(width)
        self.dropout = Dropout(dropout)
        self._pooled = pooled

    def forward(
        self, passage: Tensor, question: Tensor, passage_mask: Tensor, question_mask: Tensor
    ) -> Tensor:
        rows = passage.contiguous()  # (batch, passage, width)
        similarity = self.similarity(self.dropout(rows), self.dropout(question))
        over_question = masked_softmax(similarity, question_mask.unsqueeze(1), dim=2)
        attended = over_question @ question
        if self._pooled:
            largest = similarity.masked_fill(~question_mask.unsqueeze(1), -1e30).amax(dim=2)
            summary = masked_softmax(largest, passage_mask, dim=1).unsqueeze(1) @ rows
        else:
            over_passage = masked_softmax(similarity, passage_mask.unsqueeze(2), dim=1)
            summary = over_question @ (over_passage.transpose(1, 2) @ rows)
        passage = passage.to(attended.dtype)
        return join_time_first(passage, attended, passage * attended, passage * summary)


def join_time_first(*parts: Tensor) -> Tensor:
    """`torch.cat(parts, -1)`, laid out in memory as the LSTM that reads it next wants it."""
    return torch.cat([part.transpose(0, 1) for part in parts], dim=-1).transpose(0, 1)


def per_token(layer: torch.nn.Module, tokens: Tensor) -> Tensor:
    """Apply a layer to (batch, tokens, width) that lies time first, without copying it."""
    return layer(tokens.transpose(0, 1)).transpose(0, 1)
