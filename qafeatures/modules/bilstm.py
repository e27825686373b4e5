"""A bidirectional LSTM over padded rows that equals a packed one.

Packed sequences miss the fused CPU kernel and need the lengths on the host. Instead each
direction runs on dense rows, the backward one on rows reversed within their own length, so that
padding only ever comes after the real tokens and cannot reach them.
"""

from typing import Any

import torch
from allennlp.modules import Seq2SeqEncoder
from torch import Tensor

from qafeatures.modules.dropout import Dropout


class _Permute(torch.autograd.Function):
    """Reorders a matrix's rows. Knowing the inverse spares the gradient a slow scatter."""

    @staticmethod
    def forward(ctx: Any, rows: Tensor, order: Tensor, inverse: Tensor) -> Tensor:
        ctx.save_for_backward(inverse)
        return rows.index_select(0, order)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        return gradient.index_select(0, ctx.saved_tensors[0]), None, None


class _Reversal:
    """Reverses each row of a (tokens, batch, width) tensor within its own length."""

    def __init__(self, mask: Tensor) -> None:
        batch, tokens = mask.shape
        positions = torch.arange(tokens, device=mask.device).unsqueeze(1)
        reversed_positions = torch.where(mask.T, mask.sum(1) - 1 - positions, positions)
        self._order = (reversed_positions * batch + torch.arange(batch, device=mask.device)).ravel()

    def __call__(self, steps: Tensor) -> Tensor:
        return _Permute.apply(steps.flatten(0, 1), self._order, self._order).view_as(steps)


class _Layer(torch.nn.Module):
    def __init__(self, input_size: int, hidden_size: int) -> None:
        super().__init__()
        self.ahead = torch.nn.LSTM(input_size, hidden_size)
        self.behind = torch.nn.LSTM(input_size, hidden_size)

    def forward(self, steps: Tensor, reverse: _Reversal) -> Tensor:
        if steps.is_cuda:
            # Autocast may run cuDNN's LSTM in fp16 when asked for bf16, and fp16 gradients
            # underflow without loss scaling. In fp32, cuDNN still uses tensor cores, through TF32.
            steps = steps.float()
        with torch.autocast("cuda", enabled=False):
            ahead, _ = self.ahead(steps)
            behind, _ = self.behind(reverse(steps))
        return torch.cat([ahead, reverse(behind)], dim=-1)


@Seq2SeqEncoder.register("dense_bilstm")
class BiLstm(Seq2SeqEncoder):
    """Stacked layers, with dropout between them. Outputs at padding are arbitrary but finite."""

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
