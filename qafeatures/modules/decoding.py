"""From start and end logits to scored answer spans.

Candidate (k, d) is the span from token `starts[k]` to d tokens later, and its score is the start
logit plus the end logit: the logarithm of p(start)·p(end), up to a constant. Only a band of
`max_answer_tokens` ends is looked at, so the cost is linear in the passage's length.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Optional

import torch
from allennlp.common import FromParams
from torch import Tensor

from qafeatures.errors import SetupError

IMPOSSIBLE = -1e30


@dataclass(frozen=True)
class Candidates:
    """Spans of passage tokens. One whose score is at most `IMPOSSIBLE` does not exist."""

    starts: Tensor  # (batch, candidates)
    ends: Tensor  # (batch, candidates), inclusive
    scores: Tensor  # (batch, candidates)


class SpanDecoder(FromParams):
    """`beam` tries only that many starts. With `independent`, the best start and the best end are
    taken as they come, and an end before the start gives no answer."""

    def __init__(
        self, max_answer_tokens: int = 15, beam: Optional[int] = None, independent: bool = False
    ) -> None:
        if max_answer_tokens < 1 or (beam is not None and beam < 1):
            raise SetupError("decoder.max_answer_tokens and decoder.beam must be at least 1.")
        self.max_answer_tokens, self.beam, self.independent = max_answer_tokens, beam, independent

    def __call__(
        self, start_logits: Tensor, end_logits: Tensor | Callable[[Tensor], Tensor]
    ) -> Candidates:
        """Logits are (batch, tokens), and `IMPOSSIBLE` at padding.

        Where the end depends on the start, `end_logits` maps (batch,) starts to their log
        probabilities, and `beam` must be set.
        """
        batch, tokens = start_logits.shape
        beam = 1 if self.independent else self.beam
        if beam is None:
            start_scores = start_logits
            starts = torch.arange(tokens, device=start_logits.device).expand(batch, -1)
        else:
            start_scores, starts = start_logits.topk(min(beam, tokens), dim=1)
        if isinstance(end_logits, Tensor):
            end_scores = end_logits.unsqueeze(1).expand(-1, starts.size(1), -1)
        else:
            end_scores = torch.stack([end_logits(start) for start in starts.unbind(1)], dim=1)

        starts = starts.unsqueeze(2)  # (batch, starts, 1)
        if self.independent:
            ends = end_scores.argmax(dim=2, keepdim=True)
        else:
            ends = starts + torch.arange(self.max_answer_tokens, device=starts.device)
        scores = start_scores.unsqueeze(2) + end_scores.gather(2, ends.clamp(max=tokens - 1))
        scores = scores.masked_fill((ends >= tokens) | (ends < starts), IMPOSSIBLE)
        return Candidates(starts.expand_as(ends).flatten(1), ends.flatten(1), scores.flatten(1))
