"""Linear layers as oneDNN runs them fastest on a processor with native bf16."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import Linear, functional

from qafeatures.models.hardware import has_native_bf16

Product = Callable[[Tensor], Tensor]

#: The rows of a weight's gradient that are summed at once. More fall out of the cache.
BLOCK_ROWS = 768


def product(linears: Sequence[Linear], dtype: torch.dtype, constant: bool) -> Product:
    """From (rows, width) to the outputs of `linears`, side by side. `constant` has no gradient."""
    weight = _joined([each.weight.to(dtype) for each in linears])
    bias = _joined([each.bias.to(dtype) for each in linears])
    if not (dtype == torch.bfloat16 and has_native_bf16(weight.device)):
        return lambda inputs: functional.linear(inputs, weight, bias)
    if constant:  # the kernel would otherwise rearrange the weight on every call
        ready = torch.ops.mkldnn._reorder_linear_weight(weight, BLOCK_ROWS)
        return lambda inputs: _linear(inputs, ready, bias)
    return lambda inputs: _Linear.apply(inputs, weight, bias)


def _joined(parts: list[Tensor]) -> Tensor:
    return torch.cat(parts) if len(parts) > 1 else parts[0]


def _linear(inputs: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """Torch's own first copies the bias into every row of the result."""
    return torch.ops.mkldnn._linear_pointwise(inputs, weight, bias, "none", [], "")


class _Linear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, inputs: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        ctx.save_for_backward(inputs, weight)
        return _linear(inputs, weight, bias)

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        inputs, weight = ctx.saved_tensors
        for_inputs = gradient @ weight if ctx.needs_input_grad[0] else None
        if not any(ctx.needs_input_grad[1:]):
            return for_inputs, None, None
        for_bias = torch.stack([rows.sum(0) for rows in _blocks(gradient)]).sum(0)
        return for_inputs, _outer(gradient, inputs), for_bias


def _outer(left: Tensor, right: Tensor) -> Tensor:
    """`left.T @ right`. The kernel is slow on a transposed left side, so the narrower is copied."""
    if left.size(1) > right.size(1):
        return _outer(right, left).T.contiguous()
    total = left.new_zeros(left.size(1), right.size(1))
    for left_rows, right_rows in zip(_blocks(left), _blocks(right), strict=True):
        total.addmm_(left_rows.T.contiguous(), right_rows)
    return total


def _blocks(rows: Tensor) -> Sequence[Tensor]:
    return rows.split(BLOCK_ROWS * torch.get_num_threads())
