"""Muon (Jordan et al. 2024): momentum whose matrices are orthogonalised, and Adam for the rest.

For a weight matrix with Nesterov momentum M = UΣVᵀ the step is along UVᵀ, so that rare directions
move as far as common ones. It is scaled to the size of a typical Adam step, and one rate serves
both. `torch.optim.Muon` takes matrices only, and always orthogonalises in bf16, which most
processors emulate very slowly. This one does so only where bf16 is native.
"""

import math
import re
from collections import defaultdict
from collections.abc import Callable
from typing import Any, Optional

import torch
from allennlp.modules import Embedding
from allennlp.training.optimizers import Optimizer, ParameterGroupsType, make_parameter_groups
from torch import Tensor
from torch.optim.adamw import adamw

from qafeatures.models.hardware import has_native_bf16
from qafeatures.training.optimizers import NamedParameters

#: A matrix with a shorter side than this is an output layer or the like, and is left to Adam.
_SMALLEST_SIDE = 16
#: The root mean square of a typical Adam step, at a rate of one.
_ADAM_STEP = 0.2
#: The names of lookup tables: ours, AllenNLP's and transformers'. Features count as tables.
_TABLE = re.compile(
    r"(embedding[^.]*|token_embedder_[^.]*|embedder\.words)(\._module)?\.weight$"
    r"|\.(features|zero_start)\."
)


def orthogonalise(matrices: Tensor) -> Tensor:
    """Bring the singular values of (count, rows, columns) near one, by Newton-Schulz iteration."""
    if matrices.size(1) > matrices.size(2):
        return orthogonalise(matrices.mT).mT
    matrices = matrices / matrices.norm(dim=(1, 2), keepdim=True).clamp(min=1e-7)
    for _ in range(5):
        gram = matrices @ matrices.mT
        polynomial = torch.baddbmm(gram, gram, gram, beta=-4.7750, alpha=2.0315)
        matrices = torch.baddbmm(matrices, polynomial, matrices, beta=3.4445)
    return matrices


def _count_matrices(name: str, parameter: Tensor) -> int:
    """How many matrices a parameter holds: four for an LSTM's gates, and none if Adam takes it."""
    if parameter.dim() != 2 or min(parameter.shape) < _SMALLEST_SIDE:
        return 0
    if _TABLE.search(name):
        return 0
    is_lstm = ("weight_ih" in name or "weight_hh" in name) and parameter.size(0) % 4 == 0
    return 4 if is_lstm else 1


@Optimizer.register("muon")
class Muon(Optimizer):
    """Muon for the weight matrices, and Adam for biases, lookup tables and output layers.

    Args:
        model_parameters: The named parameters, which the trainer supplies.
        parameter_groups: AllenNLP's settings for the parameters whose names match a pattern.
        lr: The learning rate of both.
        momentum: Muon's Nesterov momentum.
        betas: Adam's decay rates.
        eps: Adam's term for numerical stability.
        weight_decay: Decoupled weight decay, which acts on the matrices alone.
    """

    def __init__(
        self,
        model_parameters: NamedParameters,
        parameter_groups: Optional[ParameterGroupsType] = None,
        lr: float = 0.003,
        momentum: float = 0.95,
        betas: tuple[float, float] = (0.9, 0.99),
        eps: float = 1e-8,
        weight_decay: float = 0.0,
    ) -> None:
        super().__init__(
            make_parameter_groups(model_parameters, parameter_groups),
            {
                "lr": lr,
                "momentum": momentum,
                "betas": betas,
                "eps": eps,
                "weight_decay": weight_decay,
            },
        )
        self._matrices: dict[Tensor, int] = {
            value: _count_matrices(name, value) for name, value in model_parameters
        }

    def leave_tables_to_adam(self, model: torch.nn.Module) -> None:
        """Give every embedding module of `model` to Adam, whatever its parameter is called."""
        for module in model.modules():
            if isinstance(module, torch.nn.Embedding | torch.nn.EmbeddingBag | Embedding):
                self._matrices[module.weight] = 0

    @torch.no_grad()
    def step(self, closure: Callable[[], float] | None = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            moving = [each for each in group["params"] if each.grad is not None]
            self._step_matrices([each for each in moving if self._matrices[each]], group)
            self._step_others([each for each in moving if not self._matrices[each]], group)

    def _step_matrices(self, parameters: list[Any], group: dict[str, Any]) -> None:
        by_shape = defaultdict(list)
        for parameter in parameters:
            state = self.state[parameter]
            if not state:
                state["momentum"] = torch.zeros_like(parameter)
            state["momentum"].lerp_(parameter.grad, 1 - group["momentum"])
            ahead = parameter.grad.lerp(state["momentum"], group["momentum"])
            blocks = ahead.unflatten(0, (self._matrices[parameter], -1))
            by_shape[blocks.shape].append((parameter, blocks))
        for (count, *sides), alike in by_shape.items():
            matrices = torch.cat([blocks for _, blocks in alike])
            if has_native_bf16(matrices.device):
                matrices = matrices.bfloat16()
            steps = orthogonalise(matrices).split(count)
            rate = group["lr"] * _ADAM_STEP * math.sqrt(max(sides))
            for (parameter, _), step in zip(alike, steps, strict=True):
                parameter.mul_(1 - group["lr"] * group["weight_decay"])
                parameter.add_(step.flatten(0, 1), alpha=-rate)

    def _step_others(self, parameters: list[Any], group: dict[str, Any]) -> None:
        states = [self.state[parameter] for parameter in parameters]
        for parameter, state in zip(parameters, states, strict=True):
            if not state:
                state["step"] = torch.zeros((), device="cpu")
                state["mean"], state["square"] = (torch.zeros_like(parameter) for _ in range(2))
        adamw(
            parameters,
            [parameter.grad for parameter in parameters],
            [state["mean"] for state in states],
            [state["square"] for state in states],
            [],
            [state["step"] for state in states],
            foreach=True,
            amsgrad=False,
            beta1=group["betas"][0],
            beta2=group["betas"][1],
            lr=group["lr"],
            weight_decay=0.0,
            eps=group["eps"],
            maximize=False,
        )
