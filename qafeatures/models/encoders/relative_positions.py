"""The relative positions of BERT and its relatives, which transformers 5 no longer computes.

No vector is added for a piece's place. Each attention layer has a vector r for every distance i - j
instead, and the score of query i for key j is

    q_i · k_j + q_i · r                with `position_embedding_type` "relative_key"
    q_i · k_j + q_i · r + k_j · r      with "relative_key_query"
"""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from transformers import AttentionInterface, AttentionMaskInterface, PreTrainedConfig
from transformers.masking_utils import eager_mask

_ATTENTION = "qafeatures_relative"


def has_relative_positions(config: PreTrainedConfig) -> bool:
    """Whether an encoder's config asks for either kind of relative positions."""
    return str(getattr(config, "position_embedding_type", "")).startswith("relative_key")


def with_relative_positions(kind: Any) -> Any:
    """A subclass of one of transformers' models, with the weights that transformers 4 gave it."""

    class WithRelativePositions(kind):
        def post_init(self) -> None:
            if not self._supports_attention_backend:
                raise ValueError("transformers 5 cannot give this type of model relative positions")
            self.config._attn_implementation = _ATTENTION
            absolute = self.base_model.embeddings.position_embeddings  # unused, but always saved
            absolute.register_forward_hook(_zeros)
            distances = 2 * self.config.max_position_embeddings - 1
            for layer in [each for each in self.modules() if hasattr(each, "attention_head_size")]:
                layer.distance_embedding = torch.nn.Embedding(distances, layer.attention_head_size)
            super().post_init()

    return WithRelativePositions


def _zeros(module: torch.nn.Module, inputs: object, vectors: Tensor) -> Tensor:
    return torch.zeros_like(vectors)


def _attend(
    layer: Any,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    mask: Tensor | None,
    scaling: float,
    dropout: float = 0.0,
    **_: object,
) -> tuple[Tensor, Tensor]:
    """The query, key and value are (windows, heads, positions, width). `mask` is added."""
    places = torch.arange(query.size(2), device=query.device)
    distances = places[:, None] - places + layer.config.max_position_embeddings - 1
    vectors = layer.distance_embedding(distances).to(query.dtype)  # (positions, positions, width)
    scores = query @ key.transpose(2, 3) + torch.einsum("bhid,ijd->bhij", query, vectors)
    if layer.config.position_embedding_type == "relative_key_query":
        scores = scores + torch.einsum("bhjd,ijd->bhij", key, vectors)
    weights = (scores * scaling + (0 if mask is None else mask)).softmax(3)
    weights = functional.dropout(weights, dropout, layer.training)
    return (weights @ value).transpose(1, 2).contiguous(), weights


AttentionInterface.register(_ATTENTION, _attend)
AttentionMaskInterface.register(_ATTENTION, eager_mask)
