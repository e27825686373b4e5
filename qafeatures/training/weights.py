"""Which of a model's weights a checkpoint must hold, so that it holds no tensor twice."""

import zlib
from collections.abc import Mapping
from functools import cached_property

import torch
from torch import Tensor

from qafeatures.errors import SetupError

Weights = dict[str, Tensor]


class FrozenWeights:
    """The parameters that training cannot change. Recovery takes them from the model as built."""

    def __init__(self, model: torch.nn.Module, optimizer: torch.optim.Optimizer) -> None:
        # A schedule that thaws layers gives them to the optimiser from the start.
        trained = {id(each) for group in optimizer.param_groups for each in group["params"]}
        self._weights = {
            name: each
            for name, each in model.state_dict(keep_vars=True).items()
            if isinstance(each, torch.nn.Parameter)
            and not (each.requires_grad or id(each) in trained)
        }

    def without(self, weights: Mapping[str, Tensor]) -> Weights:
        """`weights`, less the frozen ones."""
        return {name: each for name, each in weights.items() if name not in self._weights}

    def restored(self, weights: Weights, crc: int | None) -> Weights:
        """`weights`, with the frozen ones put back. `crc` is the checksum saved without them."""
        if crc not in (None, self.crc):
            raise SetupError(
                "The model's frozen weights are not those that the run began with, so it cannot "
                "be recovered. Restore their source and the seed, or start the run anew."
            )
        return {name: each.detach() for name, each in self._weights.items()} | weights

    @cached_property
    def crc(self) -> int:
        crc = 0
        for each in self._weights.values():
            crc = zlib.crc32(each.detach().cpu().flatten().view(torch.uint8).numpy().data, crc)
        return crc


def beyond(best: Weights, current: Weights, averages: Weights) -> Weights:
    """The `best` weights that differ from the `current` ones, which are all that must be saved.

    One that equals its moving average is replaced by that tensor, which `torch.save` writes once.
    """

    def is_in(name: str, others: Weights) -> bool:
        return name in others and torch.equal(best[name], others[name].cpu())

    return {
        name: averages[name] if is_in(name, averages) else each
        for name, each in best.items()
        if not is_in(name, current)
    }
