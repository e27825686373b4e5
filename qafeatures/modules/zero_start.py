"""Adding features to a trained network without changing, at first, what it computes."""

from collections.abc import Mapping

import torch
from torch import Tensor


class ZeroStart(torch.nn.ModuleDict):
    """A projection for each feature, by name, that starts at zero."""

    def __init__(self, widths: Mapping[str, int], output_dim: int) -> None:
        super().__init__({name: zero_linear(width, output_dim) for name, width in widths.items()})

    def forward(self, vectors: Tensor, values: Mapping[str, Tensor]) -> Tensor:
        """`vectors`, plus the projections of those `values` that have one."""
        if not len(self):
            return vectors
        joined = torch.cat([values[name].float() for name in self], dim=-1)
        weight = torch.cat([projection.weight for projection in self.values()], dim=1)
        return vectors + torch.nn.functional.linear(joined, weight)


def zero_linear(width: int, output_dim: int) -> torch.nn.Linear:
    projection = torch.nn.Linear(width, output_dim, bias=False)
    torch.nn.init.zeros_(projection.weight)
    return projection
