"""A bidirectional LSTM over padded rows that equals a packed one.

Packed sequences miss the fused CPU kernel and need the lengths on the host. Instead each
direction runs on dense rows, the backward one on rows reversed within their own length, so that
padding only ever comes after the real tokens and cannot reach them.
"""

from typing import Any

import torch
from allennlp.modules import Seq2SeqEncoder
from torch import Tensor

from qafeatures.models.layers.dropout import Dropout
from qafeatures.models.layers.side_by_side import side_by_side


class _Swap(torch.autograd.Function):
    """Reorders rows by a permutation that is its own inverse, so the gradient needs no scatter."""

    @staticmethod
    def forward(ctx: Any, rows: Tensor, order: Tensor) -> Tensor:
        ctx.save_for_backward(order)
        return rows.index_select(0, order)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return gradient.index_select(0, *ctx.saved_tensors), None


class _Reversal:
    """Reverses each row of a (tokens, batch, width) tensor within its own length."""

    def __init__(self, mask: Tensor) -> None:
        batch, tokens = mask.shape
        positions = torch.arange(tokens, device=mask.device).unsqueeze(1)
        reversed_positions = torch.where(mask.T, mask.sum(1) - 1 - positions, positions)
        self._order = (reversed_positions * batch + torch.arange(batch, device=mask.device)).ravel()

    def __call__(self, steps: Tensor) -> Tensor:
        return _Swap.apply(steps.flatten(0, 1), self._order).view_as(steps)


def _lstm(steps: Tensor, *weights: Tensor) -> Tensor:
    """A one-way `torch.nn.LSTM`, as a function of its weights."""
    if torch.is_autocast_enabled("cpu"):
        # Torch picks its kernel by this type, and oneDNN has none for bf16 on an AVX2 processor.
        steps = steps.to(torch.get_autocast_dtype("cpu"))
    zeros = steps.new_zeros(1, steps.size(1), weights[1].size(1))
    outputs, _, _ = torch.lstm(
        steps,
        (zeros, zeros),
        weights,
        has_biases=True,
        num_layers=1,
        dropout=0.0,
        train=torch.is_grad_enabled(),
        bidirectional=False,
        batch_first=False,
    )
    return outputs


class _Layer(torch.nn.Module):
    def __init__(self, input_size: int, hidden_size: int) -> None:
        super().__init__()
        self.ahead = torch.nn.LSTM(input_size, hidden_size)
        self.behind = torch.nn.LSTM(input_size, hidden_size)

    def forward(self, steps: Tensor, reverse: _Reversal) -> Tensor:
        if steps.device.type == "cpu":
            first = steps, *self.ahead.parameters()
            second = reverse(steps), *self.behind.parameters()
            ahead, behind = side_by_side(_lstm, first, second)
        else:
            # Autocast may run cuDNN's LSTM in fp16 when asked for bf16, and fp16 gradients
            # underflow without loss scaling. In fp32, cuDNN still uses tensor cores, through TF32.
            with torch.autocast("cuda", enabled=False):
                steps = steps.float()
                (ahead, _), (behind, _) = self.ahead(steps), self.behind(reverse(steps))
        return torch.cat([ahead, reverse(behind)], dim=-1)


@Seq2SeqEncoder.register("dense_bilstm")
class BiLstm(Seq2SeqEncoder):
    """A stack of bidirectional LSTM layers. Its outputs at padding are arbitrary but finite.

    Args:
        input_size: The width of each input token.
        hidden_size: The size of each direction, so the output is twice as wide.
        num_layers: The number of layers.
        dropout: The element-wise dropout rate between layers.
    """

    def __init__(
        self, input_size: int, hidden_size: int, num_layers: int = 1, dropout: float = 0.0
    ) -> None:
        super().__init__()
        self._input_size, self._hidden_size = input_size, hidden_size
        sizes = [input_size] + [2 * hidden_size] * (num_layers - 1)
        self.layers = torch.nn.ModuleList(_Layer(size, hidden_size) for size in sizes)
        self.dropout = Dropout(dropout)

    def get_input_dim(self) -> int:
        return self._input_size

    def get_output_dim(self) -> int:
        return 2 * self._hidden_size

    def is_bidirectional(self) -> bool:
        return True

    def forward(self, inputs: Tensor, mask: Tensor) -> Tensor:
        reverse = _Reversal(mask)
        # The kernels want time first. Inputs that already lie that way in memory are not copied.
        steps = inputs.transpose(0, 1).contiguous()  # (tokens, batch, input)
        for depth, layer in enumerate(self.layers):
            steps = layer(self.dropout(steps) if depth else steps, reverse)
        return steps.transpose(0, 1)  # (batch, tokens, 2 * hidden)


def join_time_first(*parts: Tensor) -> Tensor:
    """`torch.cat(parts, -1)`, laid out in memory as the LSTM that reads it next wants it."""
    return torch.cat([part.transpose(0, 1) for part in parts], dim=-1).transpose(0, 1)


def per_token(layer: torch.nn.Module, tokens: Tensor) -> Tensor:
    """Apply a layer to (batch, tokens, width) that lies time first, without copying it."""
    return layer(tokens.transpose(0, 1)).transpose(0, 1)
