"""Adding features to a trained network without changing, at first, what it computes."""

from collections.abc import Mapping

import torch
from torch import Tensor


class ZeroStart(torch.nn.ModuleDict):
    """A projection for each feature, by name, that starts at zero.

    Each is divided by the root of its feature's width. Adam moves every weight by about as much,
    so a wide feature would otherwise swamp the vectors within a few steps.
    """

    def __init__(self, widths: Mapping[str, int], output_dim: int) -> None:
        super().__init__({name: zero_linear(width, output_dim) for name, width in widths.items()})

    def forward(self, vectors: Tensor, values: Mapping[str, Tensor]) -> Tensor:
        """`vectors`, plus the projections of those `values` that have one."""
        if not len(self):
            return vectors
        joined = torch.cat([values[name].float() for name in self], dim=-1)
        weights = [self.get_parameter(f"{name}.weight") for name in self]
        weight = torch.cat([each / each.size(1) ** 0.5 for each in weights], dim=1)
        return vectors + torch.nn.functional.linear(joined, weight)


def zero_linear(width: int, output_dim: int) -> torch.nn.Linear:
    projection = torch.nn.Linear(width, output_dim, bias=False)
    torch.nn.init.zeros_(projection.weight)
    return projection
