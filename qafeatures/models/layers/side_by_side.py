"""Running two independent computations at once on a CPU, each on half of torch's threads.

An LSTM's steps are too small to share well among threads, which meet at a barrier after each.
Its two directions share nothing, so giving each its own threads scales almost perfectly. In
prediction whole batches share nothing, and the layers between the LSTMs gain as well.
"""

import functools
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier, current_thread
from typing import Any, TypeVar

import torch
from torch import Tensor

Function = Callable[..., Tensor]
Item = TypeVar("Item")
Result = TypeVar("Result")

_WORKER_NAME = "side-by-side"


def two_at_a_time(function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """`list(map(function, items))`, perhaps in other threads, which have their own grad mode."""
    if len(items) < 2 or not _can_divide():
        return list(map(function, items))
    return list(_workers().map(function, items))


def side_by_side(
    function: Function, first: Sequence[Tensor], second: Sequence[Tensor]
) -> tuple[Tensor, Tensor]:
    """`function(*first), function(*second)`. It must draw no random numbers."""
    if not _can_divide():
        return function(*first), function(*second)
    return _SideBySide.apply(function, torch.is_grad_enabled(), len(first), *first, *second)


class _SideBySide(torch.autograd.Function):
    """Each side builds a graph of its own, which its thread later differentiates."""

    @staticmethod
    def forward(
        ctx: Any, function: Function, with_grad: bool, split: int, *tensors: Tensor
    ) -> tuple[Tensor, ...]:
        # These settings belong to the calling thread.
        autocast = torch.get_autocast_dtype("cpu"), torch.is_autocast_enabled("cpu")

        def run(arguments: Sequence[Tensor]) -> Tensor:
            with torch.set_grad_enabled(with_grad), torch.autocast("cpu", *autocast):
                return function(*arguments)

        leaves = [tensor.detach().requires_grad_(with_grad) for tensor in tensors]
        ctx.inputs = leaves[:split], leaves[split:]
        ctx.outputs = list(_workers().map(run, ctx.inputs))
        return tuple(output.detach() for output in ctx.outputs)

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        first, second = _workers().map(torch.autograd.grad, ctx.outputs, ctx.inputs, gradients)
        del ctx.inputs, ctx.outputs
        return None, None, None, *first, *second


def _can_divide() -> bool:
    """Whether there are threads to divide. A worker may not, since it would wait for itself."""
    return torch.get_num_threads() >= 2 and not current_thread().name.startswith(_WORKER_NAME)


def _workers() -> ThreadPoolExecutor:
    return _start_workers(torch.get_num_threads(), os.getpid())


@functools.lru_cache(1)
def _start_workers(threads: int, process: int) -> ThreadPoolExecutor:
    """Two threads with half of torch's each. The cache is by `process`, as a fork loses them."""
    workers, both = ThreadPoolExecutor(2, _WORKER_NAME), Barrier(2)

    def take_half(_: int) -> None:
        torch.get_num_threads()  # a thread's first call applies the process's default
        torch.set_num_threads(threads // 2)
        both.wait()

    list(workers.map(take_half, range(2)))
    torch.set_num_threads(threads)  # the workers have also changed that default
    return workers
