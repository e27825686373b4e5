"""A BERT-like encoder's forward pass for a CPU, on transformers' own weights.

- Windows lie end to end, and each attends to itself, so next to nothing is spent on padding.
- In bf16 the states stay in bf16 throughout, and prediction casts the weights only once.
- A dropout mask is a slice of one long random pattern, which costs nothing to draw.
- With native bf16, the linear layers call oneDNN's kernels in the ways that are fastest.
"""

import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import LayerNorm, Linear, functional

from qafeatures.models.encoders.relative_positions import has_relative_positions
from qafeatures.models.hardware import has_native_bf16

#: A linear layer with its weights bound, from (rows, width) to (rows, outputs).
Product = Callable[[Tensor], Tensor]

#: The types of model whose positions are counted from their padding id.
_COUNT_FROM_PADDING = ("roberta", "xlm-roberta", "camembert")
#: oneDNN compiles a kernel for each shape, in about 2 ms, so sizes are rounded up to these steps.
_WINDOW_STEP, _ROW_STEP = 8, 32
#: The number of places in the pattern at which a mask may begin.
_MASK_STARTS = 1 << 18
#: The rows of a weight's gradient that are summed at once. More fall out of the cache.
BLOCK_ROWS = 768


@dataclass(frozen=True)
class _Layer:
    """One layer's modules, whatever its type calls them."""

    query_key_value: tuple[Linear, Linear, Linear]
    attended: Linear
    attended_norm: LayerNorm
    widen: Linear
    activation: Callable[[Tensor], Tensor]
    narrow: Linear
    norm: LayerNorm
    #: On the attention weights, on the attention's output, and on the feed-forward output.
    dropouts: tuple[float, float, float]


def _bert_layer(layer: Any) -> _Layer:
    heads, attended = layer.attention.self, layer.attention.output
    return _Layer(
        (heads.query, heads.key, heads.value),
        attended.dense,
        attended.LayerNorm,
        layer.intermediate.dense,
        layer.intermediate.intermediate_act_fn,
        layer.output.dense,
        layer.output.LayerNorm,
        (heads.dropout.p, attended.dropout.p, layer.output.dropout.p),
    )


def _distilbert_layer(layer: Any) -> _Layer:
    heads = layer.attention
    return _Layer(
        (heads.q_lin, heads.k_lin, heads.v_lin),
        heads.out_lin,
        layer.sa_layer_norm,
        layer.ffn.lin1,
        layer.ffn.activation,
        layer.ffn.lin2,
        layer.output_layer_norm,
        (heads.dropout.p, 0.0, layer.ffn.dropout.p),
    )


class _Rows:
    """Windows end to end, each padded to its size, and then some filler."""

    def __init__(self, lengths: Sequence[int]) -> None:
        self.lengths = lengths
        self.sizes = [length + -length % _WINDOW_STEP for length in lengths]
        total = sum(self.sizes)
        self.filler = -total % max(_ROW_STEP, (1 << total.bit_length()) // _ROW_STEP)
        #: Each row's place in its window, or -1 for padding.
        self.places = np.full(total + self.filler, -1)
        for start, length in zip(np.cumsum([0, *self.sizes[:-1]]), lengths, strict=True):
            self.places[start : start + length] = np.arange(length)


def can_pack(body: Any) -> bool:
    """Whether `PackedEncoder` knows the layers of `body`."""
    known = body.config.model_type in ("bert", "distilbert", *_COUNT_FROM_PADDING)
    return known and not has_relative_positions(body.config)


class PackedEncoder:
    """Computes what `read_padded` does for `body`, but for dropout's draws and bf16's rounding."""

    def __init__(self, body: Any) -> None:
        self._body = body
        if body.config.model_type == "distilbert":
            self._layers = [_distilbert_layer(layer) for layer in body.transformer.layer]
        else:
            self._layers = [_bert_layer(layer) for layer in body.encoder.layer]
        self._heads = body.config.num_attention_heads
        self._kept: dict[tuple[int, torch.dtype], list[Product]] = {}

    def forget(self) -> None:
        """Drop the weights that were cast for prediction. Call it when they may have changed."""
        self._kept = {}

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_kept": {}}  # a copy has weights of its own

    def __call__(self, vectors: Tensor, types: Tensor, lengths: Sequence[int]) -> Tensor:
        dtype = torch.bfloat16 if torch.is_autocast_enabled("cpu") else vectors.dtype
        rows = _Rows(lengths)
        real = rows.places >= 0
        sources = torch.from_numpy((real.cumsum() - 1) * real)
        places = torch.from_numpy(rows.places * real)
        with torch.autocast("cpu", enabled=False):
            states = self._embed(vectors.index_select(0, sources), types[sources], places)
            states = self._dropped(states.to(dtype), self._body.embeddings.dropout.p)
            for number, layer in enumerate(self._layers):
                states = self._layer(layer, self._products(number, dtype), states, rows)
        return states.index_select(0, torch.from_numpy(np.flatnonzero(real)))

    def _embed(self, vectors: Tensor, types: Tensor, places: Tensor) -> Tensor:
        tables, config = self._body.embeddings, self._body.config
        if config.model_type in _COUNT_FROM_PADDING:
            places = places + config.pad_token_id + 1
        vectors = vectors + tables.position_embeddings(places)
        if config.model_type != "distilbert":
            vectors = vectors + tables.token_type_embeddings(types * (config.type_vocab_size > 1))
        return tables.LayerNorm(vectors)

    def _products(self, number: int, dtype: torch.dtype) -> list[Product]:
        """A layer's four linear maps. The first gives the query, the key and the value at once."""
        constant = not (self._body.training or torch.is_grad_enabled())
        if constant and (kept := self._kept.get((number, dtype))):
            return kept
        layer = self._layers[number]
        parts = layer.query_key_value, [layer.attended], [layer.widen], [layer.narrow]
        products = [product(linears, dtype, constant) for linears in parts]
        if constant:
            self._kept[number, dtype] = products
        return products

    def _layer(self, layer: _Layer, products: list[Product], states: Tensor, rows: _Rows) -> Tensor:
        query_key_value, attended, widen, narrow = products
        *windows, _ = query_key_value(states).split([*rows.sizes, rows.filler])
        mixed = [
            self._attend(window, length, layer.dropouts[0])
            for window, length in zip(windows, rows.lengths, strict=True)
        ]
        filler = states.new_zeros(rows.filler, *mixed[0].shape[1:])
        update = attended(torch.cat([*mixed, filler]).flatten(1))
        states = layer.attended_norm(self._add(states, update, layer.dropouts[1]))
        update = narrow(layer.activation(widen(states)))
        return layer.norm(self._add(states, update, layer.dropouts[2]))

    def _attend(self, window: Tensor, length: int, rate: float) -> Tensor:
        """From (size, 3 * hidden), of which `length` are real, to (size, heads, head's width)."""
        sides = window.unflatten(1, (3, self._heads, -1)).permute(1, 2, 0, 3)
        if not (self._body.training or window.requires_grad):
            # The fused kernel has no dropout, and in bf16 its gradient is four times slower.
            mask = window.new_zeros(1, len(window))
            mask[:, length:] = -math.inf
            query, key, value = sides.unsqueeze(1)
            (mixed,) = functional.scaled_dot_product_attention(query, key, value, mask)
            return mixed.transpose(0, 1)
        query, key, value = sides.contiguous()
        scores = (query * query.size(2) ** -0.5) @ key.mT  # (heads, size, size)
        scores.detach()[..., length:] = -math.inf  # the softmax then passes these no gradient
        return (self._dropped(scores.softmax(2), rate) @ value).transpose(0, 1)

    def _add(self, states: Tensor, update: Tensor, rate: float) -> Tensor:
        if not (self._body.training and rate):
            return states + update
        return torch.addcmul(states, update, dropout_mask(update, rate))

    def _dropped(self, values: Tensor, rate: float) -> Tensor:
        return values * dropout_mask(values, rate) if self._body.training and rate else values


def dropout_mask(like: Tensor, rate: float) -> Tensor:
    """A mask shaped as `like`: 0 with probability `rate`, and otherwise 1 / (1 - rate)."""
    start, count = int(torch.randint(_MASK_STARTS, ())), like.numel()
    pattern = _pattern(rate, like.dtype, 1 << (_MASK_STARTS + count).bit_length())
    return pattern[start : start + count].view(like.shape)


@functools.cache
def _pattern(rate: float, dtype: torch.dtype, length: int) -> Tensor:
    kept = np.random.default_rng(0).random(length, np.float32) >= rate
    return torch.from_numpy(kept).to(dtype) / (1 - rate)


def product(linears: Sequence[Linear], dtype: torch.dtype, constant: bool) -> Product:
    """One linear map that gives the outputs of several layers, side by side.

    Args:
        linears: The layers, which all take the same input.
        dtype: The type to compute in.
        constant: The weights will not change, and need no gradient.
    """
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
    """Torch's own `linear` is slower, since it first copies the bias into every row."""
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
