"""The shipped readers' network, which attends to the question twice and then to the passage.

    embed → attend to the question's words → BiLSTM → attend to the question's states
          → BiLSTM → attend to the passage → BiLSTM → point

With z the pooled question, start ∝ hⱼ·W₁z, and given the start s, end ∝ hⱼ·W₂[z, hₛ] plus a
learnt score for the answer's length. The score for no answer comes from the likeliest starts.
"""

from typing import Any

import torch
from allennlp.models import Model
from torch import Tensor

from qafeatures.errors import SetupError
from qafeatures.features.pair import masked_softmax
from qafeatures.models.layers.bilstm import BiLstm
from qafeatures.models.layers.dropout import Dropout
from qafeatures.models.reading import Reading
from qafeatures.models.span_model import SpanModel


class MixingAttention(torch.nn.Module):
    """Attention from each token x over a memory m, mixed back into the token.

        a = Σᵢ softmaxᵢ(f(x)·f(mᵢ)) mᵢ, where f is linear + ReLU
        out = x + ReLU(W·[x, a, x∘a])

    With `skip_self` the memory is the text itself, and no token attends to its own place.
    """

    def __init__(self, width: int, skip_self: bool = False) -> None:
        super().__init__()
        self.keys = torch.nn.Linear(width, width // 2)
        self.queries = torch.nn.Linear(width, width // 2) if skip_self else None
        self.mixing = torch.nn.Linear(3 * width, width)
        self._scale = (width // 2) ** -0.5 * (1 if skip_self else 4)

    def forward(self, text: Tensor, memory: Tensor, memory_mask: Tensor) -> Tensor:
        mask = memory_mask.unsqueeze(1)  # (batch, 1, memory)
        if self.queries is not None:
            queries, keys = self.queries(text), self.keys(memory)
            mask = mask & ~torch.eye(text.size(1), dtype=torch.bool, device=text.device)
        else:
            queries, keys = self.keys(text).relu(), self.keys(memory).relu()
        weights = masked_softmax(queries @ (keys * self._scale).mT, mask, dim=2)
        attended = (weights * mask) @ memory  # a lone token has nothing to attend to
        return text + self.mixing(torch.cat([text, attended, text * attended], dim=2)).relu()


#: Answers of this many tokens or more share one score for their length.
_LENGTHS = 16


class Pointer(torch.nn.Module):
    """The output layer: logits for the start, for no answer, and for the end given a start."""

    def __init__(self, width: int, null_token: bool) -> None:
        super().__init__()
        self.pooling = torch.nn.Linear(width, 1, bias=False)
        self.start = torch.nn.Linear(width, width)
        self.end = torch.nn.Linear(2 * width, width)
        self.lengths = torch.nn.Parameter(torch.zeros(_LENGTHS + 1))  # 0 is before the start
        self.null = None
        if null_token:
            self.null = torch.nn.Sequential(
                torch.nn.Linear(4 * width, width), torch.nn.ReLU(), torch.nn.Linear(width, 1)
            )
        self._scale = width**-0.5

    def forward(
        self, passage: Tensor, question: Tensor, passage_mask: Tensor, question_mask: Tensor
    ) -> Reading:
        weights = masked_softmax(self.pooling(question).mT, question_mask.unsqueeze(1), dim=2)
        summary = weights @ question  # (batch, 1, width)
        logits = self.start(summary) @ passage.mT * self._scale  # (batch, 1, passage)
        if self.null is not None:
            likely = masked_softmax(logits, passage_mask.unsqueeze(1), dim=2) @ passage
            evidence = torch.cat([passage[:, :1], likely, summary, likely * summary], dim=2)
            logits = torch.cat([self.null(evidence), logits[..., 1:]], dim=2)
        return Reading(logits[:, 0], torch.cat([passage, summary.expand_as(passage)], dim=2))

    def end_logits(self, states: Tensor, starts: Tensor) -> Tensor:
        at_start = states[torch.arange(len(starts), device=starts.device), starts]  # [hₛ, z]
        passage, _ = states.chunk(2, dim=2)
        logits = (self.end(at_start).unsqueeze(1) @ passage.mT)[:, 0] * self._scale
        lengths = torch.arange(1, states.size(1) + 1, device=starts.device) - starts.unsqueeze(1)
        # A small parameter would take thousands of steps to reach the size of a logit.
        return logits + 10 * self.lengths[lengths.clamp(0, _LENGTHS)]


@Model.register("layered_reader")
class LayeredModel(SpanModel):
    """Three BiLSTMs with an attention layer before each. It needs a `decoder.beam`.

    Args:
        hidden_size: The size of each LSTM direction.
        dropout: The element-wise dropout rate before each LSTM and before the output layer.
        word_attention: Whether the passage's and the question's embeddings attend to each other
            before the first LSTM.
        question_attention: Whether the passage attends to the encoded question before the second.
        self_attention: Whether the passage attends to itself before the third.
        **kwargs: The keys of every `SpanModel`, such as `text_field_embedder`.
    """

    conditional_end = True

    def __init__(
        self,
        hidden_size: int = 80,
        dropout: float = 0.1,
        word_attention: bool = True,
        question_attention: bool = True,
        self_attention: bool = True,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        if self.decoder.beam is None and not self.decoder.independent:
            raise SetupError("A layered_reader needs a model.decoder.beam, such as 5.")
        embedded, width = self.embedder.get_output_dim(), 2 * hidden_size
        self.word_attention = MixingAttention(embedded) if word_attention else None
        self.encoder = BiLstm(embedded, hidden_size)
        self.question_encoder = BiLstm(width, hidden_size)
        self.question_attention = MixingAttention(width) if question_attention else None
        self.matching = BiLstm(width, hidden_size)
        self.self_attention = MixingAttention(width, skip_self=True) if self_attention else None
        self.modeling = BiLstm(width, hidden_size)
        self.norms = torch.nn.ModuleList(torch.nn.LayerNorm(width) for _ in range(4))
        self.embedded_norm = torch.nn.LayerNorm(embedded)
        self.pointer = Pointer(width, self.null_token)
        self.dropout = Dropout(dropout)

    def read(
        self, passage: Tensor, question: Tensor, passage_mask: Tensor, question_mask: Tensor
    ) -> Reading:
        passage, question = self.embedded_norm(passage), self.embedded_norm(question)
        if self.word_attention is not None:
            passage, question = (
                self.word_attention(passage, question, question_mask),
                self.word_attention(question, passage, passage_mask),
            )
        passage = self.norms[0](self.encoder(self.dropout(passage), passage_mask))  # (.., 2h)
        question = self.norms[0](self.encoder(self.dropout(question), question_mask))
        question = self._refine(question, question_mask, self.question_encoder, self.norms[1])
        if self.question_attention is not None:
            passage = self.question_attention(passage, question, question_mask)
        passage = self._refine(passage, passage_mask, self.matching, self.norms[2])
        if self.self_attention is not None:
            passage = self.self_attention(passage, passage, passage_mask)
        passage = self._refine(passage, passage_mask, self.modeling, self.norms[3])
        return self.pointer(self.dropout(passage), question, passage_mask, question_mask)

    def end_logits(self, end_states: Tensor, starts: Tensor | None) -> Tensor:
        assert starts is not None
        return self.pointer.end_logits(end_states, starts)

    def _refine(self, text: Tensor, mask: Tensor, lstm: BiLstm, norm: torch.nn.Module) -> Tensor:
        """A residual LSTM layer. Its output is tripled, to match the normalised input's scale."""
        return norm(torch.add(text, lstm(self.dropout(text), mask), alpha=3))
