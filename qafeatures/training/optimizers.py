"""Optimisers, schedules and a moving average that AllenNLP lacks, or has in a broken form."""

import math
from typing import Any, Optional

import torch
from allennlp.training.learning_rate_schedulers import LearningRateScheduler, LinearWithWarmup
from allennlp.training.learning_rate_schedulers.learning_rate_scheduler import (
    _PyTorchLearningRateSchedulerWithMetricsWrapper,
)
from allennlp.training.moving_average import ExponentialMovingAverage, MovingAverage
from allennlp.training.optimizers import Optimizer, ParameterGroupsType, make_parameter_groups

from qafeatures.errors import SetupError

NamedParameters = list[tuple[str, torch.nn.Parameter]]

#: In an `encoder_reader`, the weights that are not pretrained, and one that is always among them.
_NEW_WEIGHTS, ENCODER_CUTS = r"embedder\.|encoder\.new_", "encoder.new_cuts.weight"
#: In any model, the weights through which added features reach it.
_ADDED_FEATURES = "zero_start"


@Optimizer.register("fused_adam")
class FusedAdam(Optimizer, torch.optim.AdamW):
    """Adam in one fused kernel, on a CPU or a GPU.

    Args:
        model_parameters: The named parameters, which the trainer supplies.
        parameter_groups: AllenNLP's settings for the parameters whose names match a pattern.
        lr: The learning rate.
        betas: The decay rates of the gradient's first and second moments.
        eps: Added to the denominator, for numerical stability.
        weight_decay: Decoupled weight decay, as in AdamW.
        new_lr: The rate for the features that fine-tuning has added, if it is not `lr`.
    """

    def __init__(
        self,
        model_parameters: NamedParameters,
        parameter_groups: Optional[ParameterGroupsType] = None,
        lr: float = 0.001,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0.0,
        new_lr: Optional[float] = None,
    ) -> None:
        if new_lr is not None and any(_ADDED_FEATURES in name for name, _ in model_parameters):
            parameter_groups = [*(parameter_groups or ()), ([_ADDED_FEATURES], {"lr": new_lr})]
        groups = make_parameter_groups(model_parameters, parameter_groups)
        super().__init__(groups, lr=lr, betas=betas, eps=eps, weight_decay=weight_decay, fused=True)


def encoder_rate(width: int) -> float:
    """The usual learning rate for the pretrained weights of an encoder that is this wide."""
    return 2e-4 * min(1, 384 / width) ** 2


@Optimizer.register("encoder_adam")
class EncoderAdam(FusedAdam):
    """Adam for an `encoder_reader`, with a higher learning rate for the weights that are new.

    Args:
        model_parameters: The named parameters, which the trainer supplies.
        lr: The rate for the pretrained weights. A rate that suits a small encoder wrecks a large
            one, so the default falls with the square of the width: 2e-4 up to 384, 5e-5 at 768
            and 2.8e-5 at 1,024.
        new_lr: The rate for the features and for a new span head.
        betas: The decay rates of the gradient's first and second moments.
        weight_decay: Decoupled weight decay, as in AdamW.
    """

    def __init__(
        self,
        model_parameters: NamedParameters,
        lr: Optional[float] = None,
        new_lr: float = 0.002,
        betas: tuple[float, float] = (0.9, 0.999),
        weight_decay: float = 0.0,
    ) -> None:
        widths = [each.size(1) for name, each in model_parameters if name.endswith(ENCODER_CUTS)]
        if not widths:
            raise SetupError('The optimizer "encoder_adam" needs the model "encoder_reader".')
        if lr is None:
            lr = encoder_rate(widths[0])
        groups: ParameterGroupsType = [([_NEW_WEIGHTS], {"lr": new_lr})]
        super().__init__(model_parameters, groups, lr, betas, weight_decay=weight_decay)


@LearningRateScheduler.register("plateau")
class Plateau(_PyTorchLearningRateSchedulerWithMetricsWrapper):
    """Scales the rate after each epoch whose validation metric is no better than the best.

    AllenNLP's `reduce_on_plateau` passes `verbose`, which torch no longer takes.

    Args:
        optimizer: The optimiser, which the trainer supplies.
        factor: What the rate is multiplied by.
        patience: How many epochs may fail to improve before the rate is scaled.
        min_lr: The lowest rate.
    """

    def __init__(
        self, optimizer: Optimizer, factor: float = 0.5, patience: int = 0, min_lr: float = 0.0
    ) -> None:
        # The trainer hands over the metric signed so that more is better.
        schedule = torch.optim.lr_scheduler.ReduceLROnPlateau(
            optimizer, "max", factor, patience, threshold=0, threshold_mode="abs", min_lr=min_lr
        )
        super().__init__(schedule)  # type: ignore[arg-type]


@LearningRateScheduler.register("warm_up_and_decay")
class WarmUpAndDecay(LinearWithWarmup):
    """A rate that rises linearly from zero, and then falls linearly to zero at the run's end.

    Args:
        optimizer, num_epochs, num_steps_per_epoch: The trainer supplies these.
        warmup_share: The share of all steps over which the rate rises.
    """

    def __init__(
        self,
        optimizer: Optimizer,
        num_epochs: int,
        num_steps_per_epoch: int,
        warmup_share: float = 0.1,
    ) -> None:
        if not 0 <= warmup_share < 1:
            raise SetupError(f"warmup_share must be at least 0 and below 1, not {warmup_share}.")
        # The trainer counts steps from one, so the stock schedule would spend the last at zero.
        steps = num_epochs * num_steps_per_epoch
        super().__init__(optimizer, 1, steps + 1, math.ceil(warmup_share * steps))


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
