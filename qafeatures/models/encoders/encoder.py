"""A pretrained encoder with its tokenizer and its span head."""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Optional, Self

import torch
from allennlp.common import FromParams
from torch import Tensor

from qafeatures.archive_format import asset_path
from qafeatures.errors import MissingPiece, SetupError
from qafeatures.models.encoders.checkpoint import load_checkpoint, stand_in
from qafeatures.models.encoders.packed import PackedReader, can_pack
from qafeatures.models.encoders.padded import read_padded
from qafeatures.models.encoders.source import encoder_folder
from qafeatures.models.layers.zero_start import zero_linear
from qafeatures.runtime.encoders.layout import DEPTHS
from qafeatures.runtime.encoders.pieces import Cutter

_ASSET = "encoder"
_FREEZES = ("nothing", "pieces", "all")
#: Until the model learns otherwise, a cut inside a piece is this much less likely than its edge.
_INSIDE = -3.0


def stored_keys(run: str | os.PathLike[str]) -> dict[str, Any]:
    """The keys that rebuild a run's encoder from its own folder, ready for that run's weights."""
    return {"name": str(asset_path(run, _ASSET)), "load_weights": False}


def outline_keys(name: object, require_files: bool, unread: bool) -> dict[str, Any]:
    """The keys that build an encoder's shape alone, or a stand-in if `name` is not at hand."""
    if not (isinstance(name, str) and name):
        return {}  # for the constructor to refuse
    if not unread:
        with suppress(*() if require_files else (MissingPiece,)):
            encoder_folder(name, download=require_files)
            return {"load_weights": False}
    return {"name": None, "load_weights": False}


class Encoder(torch.nn.Module, FromParams):
    """`freeze` is "nothing", "pieces" (their table), "all", or a number n: all below layer n.

    `dropout` replaces every rate of the encoder's own. Without `load_weights` there is only the
    shape, and a `name` of null then gives a stand-in.
    """

    def __init__(
        self,
        name: Optional[str],
        freeze: Any = "pieces",  # as an int, AllenNLP would turn `true` into one layer
        dropout: Optional[float] = None,
        load_weights: bool = True,
        serialization_dir: Optional[str] = None,
    ) -> None:
        super().__init__()
        if not name and load_weights:
            raise SetupError("model.encoder.name must be a hub name or a folder.")
        if not (freeze in _FREEZES or (type(freeze) is int and freeze >= 0)):
            raise SetupError(
                f"model.encoder.freeze cannot be {freeze!r}. Choose from {', '.join(_FREEZES)}, "
                "or give the number of layers to freeze."
            )
        if dropout is not None and not 0 <= dropout < 1:
            raise SetupError(
                f"model.encoder.dropout must be at least 0 and below 1, not {dropout}."
            )
        checkpoint = load_checkpoint(name, load_weights) if name else stand_in()
        self.cut = Cutter(checkpoint.tokenizer)
        self.body = checkpoint.model.base_model.train()
        # The optimiser's groups go by name, and only a new head is to have the higher rate.
        self._head_name = "head" if checkpoint.has_head else "new_head"
        self.add_module(self._head_name, checkpoint.model.qa_outputs)
        self.new_cuts = zero_linear(self.width, 2 * (DEPTHS - 1))
        #: The most positions that a window may have, where that is known.
        self.positions = self._positions() if name else None
        self._freeze(freeze if name else "nothing")
        if dropout is not None:
            self._set_dropout(dropout)
        self._packed = PackedReader(self.body) if can_pack(self.body) else None
        self.register_load_state_dict_post_hook(_forget)
        if name and serialization_dir:
            folder = asset_path(serialization_dir, _ASSET)
            if Path(name) != folder:
                checkpoint.store(folder)

    @property
    def table(self) -> torch.nn.Embedding:
        return self.body.get_input_embeddings()

    @property
    def width(self) -> int:
        return self.body.config.hidden_size

    def forward(self, vectors: Tensor, types: Tensor, lengths: Sequence[int]) -> Tensor:
        """From (positions, table's width) vectors, windows end to end, to (positions, width)."""
        if self._packed and vectors.device.type == "cpu":
            return self._packed(vectors, types, lengths)
        return read_padded(self.body, vectors, types, lengths)

    def point(self, states: Tensor) -> Tensor:
        """(positions, 2, DEPTHS) logits for the start and the end, always in fp32."""
        with torch.autocast("cuda" if states.is_cuda else "cpu", enabled=False):
            edges = self.get_submodule(self._head_name)(states).unsqueeze(2)
            cuts = self.new_cuts(states).unflatten(1, (2, -1))
        return torch.cat([edges, edges + cuts + _INSIDE], dim=2)

    def train(self, mode: bool = True) -> Self:
        _forget(self)
        return super().train(mode)

    def _positions(self) -> int | None:
        """RoBERTa's positions begin after its padding id."""
        count = getattr(self.body.config, "max_position_embeddings", None)
        table = getattr(getattr(self.body, "embeddings", None), "position_embeddings", None)
        padding = getattr(table, "padding_idx", None)
        return count if count is None or padding is None else count - padding - 1

    def _freeze(self, freeze: int | str) -> None:
        if freeze == "pieces":
            self.table.requires_grad_(False)
        elif freeze == "all":
            self.body.requires_grad_(False)
        elif isinstance(freeze, int):
            count = self.body.config.num_hidden_layers
            stacks = (each for each in self.body.modules() if isinstance(each, torch.nn.ModuleList))
            layers = next((stack for stack in stacks if len(stack) == count), ())
            if freeze > len(layers):
                raise SetupError(
                    f"model.encoder.freeze is {freeze}, but the encoder has {len(layers)} layers "
                    "that can be frozen apart."
                )
            self.body.requires_grad_(False)
            for layer in layers[freeze:]:
                layer.requires_grad_(True)

    def _set_dropout(self, rate: float) -> None:
        for module in self.body.modules():
            if isinstance(module, torch.nn.Dropout):
                module.p = rate
            if hasattr(module, "dropout_prob"):  # fused attention keeps a rate of its own
                module.dropout_prob = rate


def _forget(encoder: Encoder, *_: object) -> None:
    if encoder._packed:
        encoder._packed.forget()
