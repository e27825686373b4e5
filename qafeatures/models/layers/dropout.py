"""Dropout whose masks are cheap on a CPU, where torch draws them one value at a time."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from qafeatures.errors import SetupError

_LEVELS = 1 << 16


class Dropout(torch.nn.Module):
    """Element-wise dropout. On a CPU, each element of the mask comes from 16 raw random bits."""

    def __init__(self, rate: float) -> None:
        super().__init__()
        if not 0 <= rate < 1:
            raise SetupError(f"dropout must be at least 0 and below 1, not {rate}.")
        self.rate = rate

    @property
    def active(self) -> bool:
        return self.training and self.rate > 0

    def forward(self, inputs: Tensor) -> Tensor:
        if not self.active:
            return inputs
        if inputs.device.type != "cpu":
            return torch.nn.functional.dropout(inputs, self.rate)
        if inputs.dim() == 3 and inputs.stride(0) < inputs.stride(1):
            # An LSTM's output lies time first, and is only quick to multiply in that order.
            return self(inputs.transpose(0, 1)).transpose(0, 1)
        return inputs * self.mask(inputs.shape, inputs)

    def mask(self, shape: Sequence[int], like: Tensor) -> Tensor:
        """Zeros for the dropped values, and for the others the scale that keeps the mean."""
        if like.device.type != "cpu":
            return torch.nn.functional.dropout(like.new_ones(shape), self.rate)
        count = math.prod(shape)
        # Seeded from torch's generator, so that `torch.manual_seed` decides the masks.
        generator = np.random.SFC64(int(torch.randint(1 << 62, ())))
        bits = generator.random_raw(-(-count // 4)).view(np.uint16)[:count]
        kept = torch.from_numpy((bits >= int(self.rate * _LEVELS)).view(np.uint8))
        return kept.view(*shape).to(like.dtype).mul_(1 / (1 - self.rate))
