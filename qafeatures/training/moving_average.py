"""An exponential moving average that updates in one call and survives `--recover`."""

from typing import Any

import torch
from allennlp.training.moving_average import ExponentialMovingAverage, MovingAverage


@MovingAverage.register("fused_exponential")
class FusedMovingAverage(ExponentialMovingAverage):
    """An exponential moving average of the weights, which validation and the archive use.

    It takes the stock keys `decay`, `numerator` and `denominator`. The decay after n updates is
    min(decay, (numerator + n) / (denominator + n)).
    """

    @torch.no_grad()
    def apply(self, num_updates: int | None = None) -> None:
        decay = self._decay
        if num_updates is not None:
            decay = min(decay, (self._numerator + num_updates) / (self._denominator + num_updates))
        parameters = [parameter for _, parameter in self._parameters]
        torch._foreach_lerp_(list(self._shadows.values()), parameters, 1 - decay)

    def state_dict(self) -> dict[str, Any]:
        return {"shadows": self._shadows}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        # The stock class swaps in copies of the parameters here, and so averages nothing.
        for name, shadow in self._shadows.items():
            shadow.copy_(state_dict["shadows"][name])
