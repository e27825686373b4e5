"""An encoder's attention, traced as ONNX Runtime's one fused operator.

Traced as it is written, each layer's attention is about twenty operators, which build a mask that
hides nothing, copy the heads to and fro, and search the weights for NaN.
"""

from typing import Any

import torch
from torch import Tensor
from transformers import AttentionInterface, AttentionMaskInterface, PreTrainedModel
from transformers.masking_utils import eager_mask

_FUSED = "qafeatures_fused"


def fuse_attention(body: PreTrainedModel) -> None:
    """Give `body` the fused operator if its attention is the usual kind. It can then be traced on
    a row with no padding, but not run."""
    config = body.config
    heads = getattr(config, "num_attention_heads", None)
    shares_keys = getattr(config, "num_key_value_heads", heads) != heads
    usual = body._supports_attention_backend and config._attn_implementation == "sdpa"
    if usual and not shares_keys:
        config._attn_implementation = _FUSED


def _attend(
    layer: torch.nn.Module,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    mask: Tensor | None,
    scaling: float | None = None,
    **_: object,
) -> tuple[Tensor, None]:
    """The query, key and value are (1, heads, positions, width). `mask` is added to the scores."""
    _batch, heads, positions, width = query.shape
    inputs = [each.transpose(1, 2).reshape(1, -1, heads * width) for each in (query, key, value)]
    mixed = torch.onnx.ops.symbolic(
        "com.microsoft::MultiHeadAttention",
        inputs if mask is None else [*inputs, None, None, mask],
        {"num_heads": heads, "scale": scaling or width**-0.5},
        dtype=query.dtype,
        shape=(1, positions, heads * width),
        version=1,
    )
    return mixed, None


def _mask(local_size: int | None = None, **keys: Any) -> Tensor | None:
    """With no padding, only a layer that sees a few neighbours, as in ModernBERT, needs a mask."""
    return None if local_size is None else eager_mask(local_size=local_size, **keys)


AttentionInterface.register(_FUSED, _attend)
AttentionMaskInterface.register(_FUSED, _mask)
