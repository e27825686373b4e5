"""Attention from each token x over a memory m, mixed back into the token.

a = Σᵢ softmaxᵢ(f(x)·f(mᵢ)) mᵢ, where f is linear + ReLU
out = x + ReLU(W·[x, a, x∘a])
"""

import torch
from torch import Tensor

from qafeatures.features.pair import masked_softmax


class MixingAttention(torch.nn.Module):
    """With `skip_self` the memory is the text itself, and no token attends to its own place."""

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
