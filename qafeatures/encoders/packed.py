"""A BERT-like encoder's forward pass for a CPU, on transformers' own weights.

- Windows lie end to end, and each attends to itself, so next to nothing is spent on padding.
- They go through a layer in groups whose activations fit the processor's cache.
- In bf16 the states stay in bf16 throughout, and prediction casts the weights only once.
- A dropout mask is a slice of one long random pattern, which costs nothing to draw.
"""

import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from more_itertools import constrained_batches
from torch import Tensor
from torch.nn import LayerNorm, Linear, functional
from transformers import PreTrainedModel

_COUNT_FROM_PADDING = ("roberta", "xlm-roberta", "camembert")
#: Positions in a group, for each thread.
GROUP_POSITIONS = 768
#: oneDNN compiles a kernel for each shape, in about 2 ms, so lengths are rounded up to these.
_WINDOW_STEP, _GROUP_STEP = 8, 32
#: The number of places in the pattern at which a mask may begin.
_MASK_STARTS = 1 << 18

Affine = tuple[Tensor, Tensor]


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


def _bert_layer(layer: torch.nn.Module) -> _Layer:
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


def _distilbert_layer(layer: torch.nn.Module) -> _Layer:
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


def can_pack(body: PreTrainedModel) -> bool:
    config = body.config
    return (
        config.model_type in ("bert", "distilbert", *_COUNT_FROM_PADDING)
        and getattr(config, "position_embedding_type", "absolute") == "absolute"
        and not config.is_decoder
    )


class PackedReader:
    """Equals `read_padded`, but for dropout's draws and bf16's rounding."""

    def __init__(self, body: PreTrainedModel) -> None:
        self._body = body
        if body.config.model_type == "distilbert":
            self._layers = [_distilbert_layer(layer) for layer in body.transformer.layer]
        else:
            self._layers = [_bert_layer(layer) for layer in body.encoder.layer]
        self._heads = body.config.num_attention_heads
        self._kept: dict[tuple[int, torch.dtype], list[Affine]] = {}

    def forget(self) -> None:
        """Call this when the weights may have changed."""
        self._kept = {}

    def __call__(self, vectors: Tensor, types: Tensor, lengths: Sequence[int]) -> Tensor:
        dtype = torch.bfloat16 if torch.is_autocast_enabled("cpu") else vectors.dtype
        limit = GROUP_POSITIONS * torch.get_num_threads()
        groups = list(map(_Group, constrained_batches(lengths, limit, get_len=int, strict=False)))
        places = np.concatenate([group.places for group in groups])
        real = places >= 0
        sources = torch.from_numpy((real.cumsum() - 1) * real)
        with torch.autocast("cpu", enabled=False):
            states = self._embed(
                vectors.index_select(0, sources), types[sources], torch.from_numpy(places * real)
            )
            parts = states.to(dtype).split([len(group.places) for group in groups])
            parts = [self._dropped(part, self._body.embeddings.dropout.p) for part in parts]
            for number, layer in enumerate(self._layers):
                weights = self._weights(number, dtype)
                parts = [
                    self._layer(layer, weights, *each) for each in zip(parts, groups, strict=True)
                ]
        return torch.cat(parts).index_select(0, torch.from_numpy(np.flatnonzero(real)))

    def _embed(self, vectors: Tensor, types: Tensor, places: Tensor) -> Tensor:
        tables, config = self._body.embeddings, self._body.config
        if config.model_type in _COUNT_FROM_PADDING:
            places = places + config.pad_token_id + 1
        vectors = vectors + tables.position_embeddings(places)
        if config.model_type != "distilbert":
            vectors = vectors + tables.token_type_embeddings(types * (config.type_vocab_size > 1))
        return tables.LayerNorm(vectors)

    def _weights(self, number: int, dtype: torch.dtype) -> list[Affine]:
        """A layer's four products. The first gives the query, the key and the value at once."""
        constant = not (self._body.training or torch.is_grad_enabled())
        if constant and (kept := self._kept.get((number, dtype))):
            return kept
        layer = self._layers[number]
        joined = (
            torch.cat([each.weight.to(dtype) for each in layer.query_key_value]),
            torch.cat([each.bias.to(dtype) for each in layer.query_key_value]),
        )
        others = layer.attended, layer.widen, layer.narrow
        weights = [joined, *((each.weight.to(dtype), each.bias.to(dtype)) for each in others)]
        if constant:
            self._kept[number, dtype] = weights
        return weights

    def _layer(
        self, layer: _Layer, weights: list[Affine], states: Tensor, group: "_Group"
    ) -> Tensor:
        joined, attended, widen, narrow = weights
        *windows, _ = functional.linear(states, *joined).split([*group.sizes, group.filler])
        mixed = [
            self._attend(window, length, layer.dropouts[0])
            for window, length in zip(windows, group.lengths, strict=True)
        ]
        filler = states.new_zeros(group.filler, *mixed[0].shape[1:])
        update = functional.linear(torch.cat([*mixed, filler]).flatten(1), *attended)
        states = layer.attended_norm(self._add(states, update, layer.dropouts[1]))
        update = functional.linear(layer.activation(functional.linear(states, *widen)), *narrow)
        return layer.norm(self._add(states, update, layer.dropouts[2]))

    def _attend(self, window: Tensor, length: int, rate: float) -> Tensor:
        """From (size, 3 * hidden), of which `length` are real, to (size, heads, head's width)."""
        query, key, value = (
            window.unflatten(1, (3, self._heads, -1)).permute(1, 2, 0, 3).contiguous()
        )
        scores = (query * query.size(2) ** -0.5) @ key.mT  # (heads, size, size)
        scores.detach()[..., length:] = -math.inf
        return (self._dropped(scores.softmax(2), rate) @ value).transpose(0, 1)

    def _add(self, states: Tensor, update: Tensor, rate: float) -> Tensor:
        if not (self._body.training and rate):
            return states + update
        return torch.addcmul(states, update, dropout_mask(update, rate))

    def _dropped(self, values: Tensor, rate: float) -> Tensor:
        return values * dropout_mask(values, rate) if self._body.training and rate else values


class _Group:
    """Windows that go through a layer together, each padded to its size, and then some filler."""

    def __init__(self, lengths: Sequence[int]) -> None:
        self.lengths = lengths
        self.sizes = [length + -length % _WINDOW_STEP for length in lengths]
        self.filler = -sum(self.sizes) % _GROUP_STEP
        #: Each position's place in its window, or -1 for padding.
        self.places = np.full(sum(self.sizes) + self.filler, -1)
        for start, length in zip(np.cumsum([0, *self.sizes[:-1]]), lengths, strict=True):
            self.places[start : start + length] = np.arange(length)


def dropout_mask(like: Tensor, rate: float) -> Tensor:
    """Zeros for the dropped values, and for the others the scale that keeps the mean."""
    start, count = int(torch.randint(_MASK_STARTS, ())), like.numel()
    pattern = _pattern(rate, like.dtype, 1 << (_MASK_STARTS + count).bit_length())
    return pattern[start : start + count].view(like.shape)


@functools.cache
def _pattern(rate: float, dtype: torch.dtype, length: int) -> Tensor:
    kept = np.random.default_rng(0).random(length, np.float32) >= rate
    return torch.from_numpy(kept).to(dtype) / (1 - rate)
