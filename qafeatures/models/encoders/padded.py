"""Reading windows through transformers' own forward pass: for a GPU, and for any type of model."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from transformers import PreTrainedModel


def read_padded(
    body: PreTrainedModel, vectors: Tensor, types: Tensor, lengths: Sequence[int]
) -> Tensor:
    """The final states of `body`. The other arguments are those of `Encoder.forward`."""
    sizes = np.array(lengths)[:, None]
    steps = np.arange(max(lengths))
    inside = steps < sizes  # (windows, longest)
    sources = send_array(((sizes.cumsum(0) - sizes + steps) * inside).ravel(), vectors.device)
    rows = vectors.index_select(0, sources).unflatten(0, inside.shape)
    mask = send_array(inside.astype(np.int64), vectors.device)
    states = read_rows(body, rows, types[sources].view(inside.shape), mask).flatten(0, 1)
    return states.index_select(0, send_array(np.flatnonzero(inside), vectors.device))


def read_rows(body: PreTrainedModel, vectors: Tensor, types: Tensor, mask: Tensor | None) -> Tensor:
    """The final states of `body`, as (windows, longest, width), for one window in each row.

    Args:
        body: The encoder without its head.
        vectors: The pieces' embeddings, as (windows, longest, the table's width).
        types: Each position's token type.
        mask: 1 for a piece and 0 for padding, or None if there is no padding.
    """
    typed = getattr(body.config, "type_vocab_size", 0) > 1
    more = {"token_type_ids": types} if typed else {}
    return body(inputs_embeds=vectors, attention_mask=mask, **more)[0]


def send_array(values: np.ndarray, device: torch.device) -> Tensor:
    """Copy `values` to `device`, without waiting for the device."""
    return torch.from_numpy(values).to(device, non_blocking=True)
