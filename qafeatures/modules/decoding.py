"""The keys of `model.decoder`, and the way from tensors to `qafeatures.spans`."""

from collections.abc import Callable
from typing import Any

import torch
from allennlp.common import FromParams
from numpy.typing import NDArray
from torch import Tensor

from qafeatures.spans.decoding import IMPOSSIBLE, Candidates, Decoder, EndLogits

__all__ = ["IMPOSSIBLE", "Candidates", "SpanDecoder"]

TensorLogits = Tensor | Callable[[Tensor], Tensor]


class SpanDecoder(Decoder, FromParams):
    def __call__(self, start_logits: Tensor, end_logits: TensorLogits) -> Candidates:
        """`candidates`, from tensors and as tensors."""
        found = self.candidates(*_on_host(start_logits, end_logits))
        columns: Any = (torch.tensor(c, device=start_logits.device) for c in vars(found).values())
        return Candidates(*columns)


def _on_host(start_logits: Tensor, end_logits: TensorLogits) -> tuple[NDArray, EndLogits]:
    starts = start_logits.numpy(force=True)
    if isinstance(end_logits, Tensor):
        return starts, end_logits.numpy(force=True)

    def ends(given: NDArray) -> NDArray:
        return end_logits(torch.tensor(given, device=start_logits.device)).numpy(force=True)

    return starts, ends
