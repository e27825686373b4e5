"""FastQA (Weissenborn et al.): one BiLSTM, a pooled question z, and a ReLU layer for each end.

H = tanh(B·BiLSTM(X)), with one B for the passage and one for the question
start ∝ v·ReLU(W·[hⱼ, z, hⱼ∘z])
end   ∝ v·ReLU(W·[hⱼ, z, hⱼ∘z]), or, given the start s, v·ReLU(W·[hⱼ, z, hⱼ∘z, hₛ, hⱼ∘hₛ])
"""

from collections.abc import Iterable
from typing import Any, Optional

import torch
from allennlp.models import Model
from allennlp.modules import Highway
from torch import Tensor

from qafeatures.errors import SetupError
from qafeatures.features.pair import masked_softmax
from qafeatures.models.layers.bilstm import BiLstm, per_token
from qafeatures.models.reading import Reading
from qafeatures.models.span_model import SpanModel

#: A long passage's ends are scored this many tokens at a time.
_END_CHUNK = 4096


class Interaction(torch.nn.Module):
    """W·[hⱼ, z, hⱼ∘z] + b. The term for z is computed once per question, and not per token."""

    def __init__(self, hidden: int, with_tokens: bool = True) -> None:
        super().__init__()
        self._with_tokens = with_tokens
        self.tokens = torch.nn.Linear(hidden * (1 + with_tokens), hidden, bias=False)
        self.vector = torch.nn.Linear(hidden, hidden, bias=with_tokens)

    def forward(self, tokens: Tensor, vector: Tensor) -> Tensor:
        products = tokens * vector
        inputs = torch.cat([tokens, products], dim=2) if self._with_tokens else products
        return self.tokens(inputs) + self.vector(vector)


def _summing_projection(hidden: int) -> torch.nn.Linear:
    """A projection of a BiLSTM's output that is initialised to add its two directions."""
    layer = torch.nn.Linear(2 * hidden, hidden, bias=False)
    layer.weight.data.copy_(torch.eye(hidden).repeat(1, 2))
    return layer


@Model.register("fastqa")
class FastQa(SpanModel):
    """FastQA, as its authors built it or as Wu et al. rebuilt it.

    Args:
        hidden_size: The size of each LSTM direction. It defaults to the embedder's output width,
            as in Wu et al.
        conditional_end: Whether the end's distribution depends on the start, as in the original.
            That needs a `decoder.beam`. Wu et al. predict the two independently.
        num_highway_layers: The number of highway layers between the embedder and the LSTM.
        **kwargs: The keys of every `SpanModel`, such as `text_field_embedder`.
    """

    def __init__(
        self,
        hidden_size: Optional[int] = None,
        conditional_end: bool = True,
        num_highway_layers: int = 0,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        if conditional_end and self.decoder.beam is None and not self.decoder.independent:
            raise SetupError("model.conditional_end needs a model.decoder.beam, such as 5.")
        self.conditional_end = conditional_end
        width = self.embedder.get_output_dim()
        hidden = hidden_size or width
        self.highway = Highway(width, num_highway_layers)
        self.encoder = BiLstm(width, hidden)
        self.passage_projection = _summing_projection(hidden)
        self.question_projection = _summing_projection(hidden)
        self.question_pooling = torch.nn.Linear(hidden, 1, bias=False)
        self.start_layer, self.end_layer = Interaction(hidden), Interaction(hidden)
        self.start = torch.nn.Linear(hidden, 1, bias=False)
        self.end = torch.nn.Linear(hidden, 1, bias=False)
        if conditional_end:
            self.given_start = Interaction(hidden, with_tokens=False)

    def read(
        self, passage: Tensor, question: Tensor, passage_mask: Tensor, question_mask: Tensor
    ) -> Reading:
        passage = self._encode(passage, passage_mask, self.passage_projection)  # (.., hidden)
        question = self._encode(question, question_mask, self.question_projection)
        weights = masked_softmax(self.question_pooling(question)[..., 0], question_mask, dim=1)
        summary = weights.unsqueeze(1) @ question  # (batch, 1, hidden)
        start_logits = self.start(self.start_layer(passage, summary).relu())[..., 0]
        for_end = self.end_layer(passage, summary)
        if self.conditional_end:
            return Reading(start_logits, torch.cat([passage, for_end], dim=2))
        return Reading(start_logits, self.end(for_end.relu()))

    def end_logits(self, end_states: Tensor, starts: Tensor | None) -> Tensor:
        if starts is None or not self.conditional_end:
            return super().end_logits(end_states, starts)
        passage, for_end = end_states.chunk(2, dim=2)
        at_start = passage[torch.arange(len(starts), device=starts.device), starts].unsqueeze(1)
        chunks: Iterable[tuple[Tensor, Tensor]] = [(passage, for_end)]
        if not torch.compiler.is_exporting():  # an ONNX graph cannot loop over chunks
            chunks = zip(passage.split(_END_CHUNK, 1), for_end.split(_END_CHUNK, 1), strict=True)
        logits = [self.end((rest + self.given_start(h, at_start)).relu()) for h, rest in chunks]
        return torch.cat(logits, dim=1)[..., 0]

    def _encode(self, text: Tensor, mask: Tensor, projection: torch.nn.Module) -> Tensor:
        return per_token(projection, self.encoder(self.highway(text), mask)).contiguous().tanh()
