"""Bidirectional attention flow, as Smith's course code has it or as Seo et al. published it."""

from typing import Any

import torch
from allennlp.models import Model
from allennlp.modules import Highway
from torch import Tensor

from qafeatures.errors import check_choice
from qafeatures.features.pair import masked_softmax
from qafeatures.models.layers.attention import AttentionFlow, join_time_first, per_token
from qafeatures.models.layers.bilstm import BiLstm
from qafeatures.models.layers.dropout import Dropout
from qafeatures.models.reading import Reading
from qafeatures.models.span_model import SpanModel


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
