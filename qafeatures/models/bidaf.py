"""Bidirectional attention flow (BiDAF), as in Smith's paper or as Seo et al. published it.

    embed → highway → BiLSTM → attention (G) → two-layer BiLSTM (M) → start and end

The attention is between the encoded passage c and the encoded question q:

    S[i, j] = w₁·cᵢ + w₂·qⱼ + w₃·(cᵢ∘qⱼ) + bias
    R = softmax of S over the question        a = R·q        G = [c, a, c∘a, c∘b]

For Smith, b = R·(Cᵀ·c), with C the softmax of S over the passage. For Seo, b is one vector: the
mean of c under a softmax of each token's largest similarity.
"""

import math
from typing import Any

import torch
from allennlp.models import Model
from allennlp.modules import Highway
from torch import Tensor

from qafeatures.errors import check_choice
from qafeatures.features.pair import masked_softmax
from qafeatures.models.layers.bilstm import BiLstm, join_time_first, per_token
from qafeatures.models.layers.dropout import Dropout
from qafeatures.models.reading import Reading
from qafeatures.models.span_model import SpanModel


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


class SmithPointer(torch.nn.Module):
    """Smith's output layer, over the attention's output G and the modeling layer's output M.

    start = linear(G) + linear(M), and end = linear(G) + linear(BiLSTM(M)).
    """

    def __init__(self, hidden: int, dropout: float) -> None:
        super().__init__()
        self.from_attention = torch.nn.Linear(8 * hidden, 2)  # for the start and for the end
        self.start = torch.nn.Linear(2 * hidden, 1)
        self.end_encoder = BiLstm(2 * hidden, hidden)
        self.end = torch.nn.Linear(2 * hidden, 1)
        self.dropout = Dropout(dropout)

    def forward(self, attended: Tensor, modelled: Tensor, mask: Tensor) -> Reading:
        for_end = self.dropout(self.end_encoder(modelled, mask))
        logits = torch.cat([per_token(self.start, modelled), per_token(self.end, for_end)], dim=2)
        logits = logits + per_token(self.from_attention, attended)  # (batch, passage, 2)
        return Reading(logits[..., 0], logits[..., 1:])


class SeoPointer(torch.nn.Module):
    """Seo et al.'s output layer, whose end LSTM also reads a start-weighted passage summary."""

    def __init__(self, hidden: int, dropout: float) -> None:
        super().__init__()
        self.start = torch.nn.Linear(10 * hidden, 1)
        self.end_encoder = BiLstm(14 * hidden, hidden)
        self.end = torch.nn.Linear(10 * hidden, 1)
        self.dropout = Dropout(dropout)

    def forward(self, attended: Tensor, modelled: Tensor, mask: Tensor) -> Reading:
        modelled = modelled.to(attended.dtype)
        start = per_token(self.start, self.dropout(join_time_first(attended, modelled)))[..., 0]
        summary = masked_softmax(start, mask, dim=1).unsqueeze(1) @ modelled  # (batch, 1, 2h)
        inputs = join_time_first(
            attended, modelled, summary.expand_as(modelled), modelled * summary
        )
        for_end = self.dropout(self.end_encoder(inputs, mask)).to(attended.dtype)
        return Reading(start, per_token(self.end, self.dropout(join_time_first(attended, for_end))))


@Model.register("feature_bidaf")
class Bidaf(SpanModel):
    """Bidirectional attention flow. Its hidden size h is the embedder's output width.

    Args:
        form: "smith" for the network of Smith's paper, or "seo" for Seo et al.'s original, which
            allennlp-models' `bidaf` implements. They differ in the question-to-passage attention
            and in what the end's LSTM reads.
        dropout: The element-wise dropout rate after each LSTM.
        num_highway_layers: The number of highway layers between the embedder and the first LSTM.
        num_modeling_layers: The number of BiLSTM layers after the attention.
        **kwargs: The keys of every `SpanModel`, such as `text_field_embedder`.
    """

    def __init__(
        self,
        form: str = "smith",
        dropout: float = 0.2,
        num_highway_layers: int = 2,
        num_modeling_layers: int = 2,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        check_choice("model.form", form, ("smith", "seo"))
        seo = form == "seo"
        hidden = self.embedder.get_output_dim()
        self.highway = Highway(hidden, num_highway_layers)
        self.encoder = BiLstm(hidden, hidden)
        self.attention = AttentionFlow(2 * hidden, pooled=seo, dropout=0.0 if seo else dropout)
        self.modeling = BiLstm(8 * hidden, hidden, num_modeling_layers, dropout)
        self.pointer = (SeoPointer if seo else SmithPointer)(hidden, dropout)
        self.dropout = Dropout(dropout)

    def read(
        self, passage: Tensor, question: Tensor, passage_mask: Tensor, question_mask: Tensor
    ) -> Reading:
        passage = self.dropout(self.encoder(self.highway(passage), passage_mask))  # (.., 2h)
        question = self.dropout(self.encoder(self.highway(question), question_mask))
        attended = self.attention(passage, question, passage_mask, question_mask)  # (.., 8h)
        modelled = self.dropout(self.modeling(attended, passage_mask))  # (.., 2h)
        return self.pointer(attended, modelled, passage_mask)
