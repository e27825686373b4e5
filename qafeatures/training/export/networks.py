"""The graphs of each kind of model, as `qafeatures.runtime` calls them."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from allennlp.data import TextFieldTensors
from torch import Tensor

from qafeatures.archive_format import asset_path
from qafeatures.models.encoders.model import EncoderReader, feature_tables, mean_pieces_as_words
from qafeatures.models.encoders.padded import read_rows
from qafeatures.models.layers.fusion import WORDS, text_mask
from qafeatures.models.span_model import SpanModel
from qafeatures.runtime.inputs import VECTORS
from qafeatures.runtime.manifest import END_GRAPH, FEATURES_GRAPH, PIECE_TABLE, READ_GRAPH
from qafeatures.training.export.tracing import Tensors, replace_lstms, trace

_SIDES = ("passage", "question")


class _GivenVectors(torch.nn.Module):
    """Stands for a table whose words have been looked up before the graph starts."""

    def forward(self, vectors: Tensor, **ids: Tensor) -> Tensor:
        return vectors


def write_word_graphs(model: SpanModel, batch: dict, outside: bool, folder: Path) -> list[str]:
    """Write a word-level model's graphs.

    Args:
        model: The model, which cannot be run afterwards.
        batch: One question, to trace it on.
        outside: Whether the graph is given the words' vectors, and so holds no table of them.
        folder: The export's folder.

    Returns:
        The names of the inputs that the main graph reads.
    """
    inputs = _flat(batch)
    states = model.read_text(batch["passage"], batch["question"]).end_states
    if outside:
        for side in _SIDES:
            inputs[f"{side}.{VECTORS}"] = model.embedder.words(batch[side][WORDS]["tokens"])
        model.embedder.words = _GivenVectors()
    replace_lstms(model)

    def read(model: SpanModel, inputs: Tensors) -> tuple[Tensor, Tensor]:
        reading = model.read_text(*_texts(inputs))
        return reading.start_logits, reading.end_states

    def end(model: SpanModel, inputs: Tensors) -> tuple[Tensor]:
        return (model.end_logits(inputs["end_states"], inputs.get("starts")),)

    starts = {"starts": torch.ones(1, dtype=torch.long)} if model.conditional_end else {}
    trace(model, end, {"end_states": states, **starts}, ["end_logits"], folder / END_GRAPH)
    return trace(model, read, inputs, ["start_logits", "end_states"], folder / READ_GRAPH)


def write_piece_graphs(model: EncoderReader, batch: dict, int8: bool, folder: Path) -> list[str]:
    """Write an encoder's graphs, and its table of pieces' vectors, in half precision with `int8`.

    The other arguments are those of `write_word_graphs`. Returns the names of the inputs that the
    features' graph reads.
    """
    table = model.encoder.table.weight.detach()
    np.save(asset_path(folder, PIECE_TABLE), (table.half() if int8 else table).numpy())
    model.encoder.table.weight = torch.nn.Parameter(table[:2].clone())
    widths = model.embedder.widths()

    def features(model: EncoderReader, inputs: Tensors) -> tuple[Tensor]:
        texts = _texts(inputs)
        words = [mean_pieces_as_words(text, text[WORDS]["vectors"]) for text in texts]
        tables = feature_tables(*model.embedder.values(texts[0], texts[1], words))
        return (torch.cat([tables[name].float() for name in widths], dim=2),)

    def read(model: EncoderReader, inputs: Tensors) -> tuple[Tensor]:
        columns = inputs["features"][0].split(list(widths.values()), dim=1) if widths else ()
        body: Any = model.encoder.body

        def encode(vectors: Tensor) -> Tensor:
            return read_rows(body, vectors[None], inputs["types"], None)[0]

        values = dict(zip(widths, columns, strict=True))
        return (model.piece_logits(inputs["vectors"][0], values, encode)[None],)

    window = {"vectors": torch.zeros(1, 11, table.size(1)), "types": torch.zeros(1, 11).long()}
    used = []
    if widths:
        window["features"] = torch.zeros(1, 11, sum(widths.values()))
        inputs = _flat(batch)
        for side in _SIDES:
            inputs[f"{side}.{VECTORS}"] = torch.zeros(*text_mask(batch[side]).shape, table.size(1))
        used = trace(model, features, inputs, ["features"], folder / FEATURES_GRAPH)
    trace(model, read, window, ["logits"], folder / READ_GRAPH)
    return used


def _flat(batch: dict[str, Any]) -> dict[str, Tensor]:
    return {
        f"{side}.{name}.{key}": tensor
        for side in _SIDES
        for name, tensors in batch[side].items()
        for key, tensor in tensors.items()
        if (name, key) != (WORDS, "mask")
    }


def _texts(inputs: Tensors) -> list[TextFieldTensors]:
    """The passage and the question. Neither has padding, so the mask need not be given."""
    texts: dict[str, TextFieldTensors] = {side: {} for side in _SIDES}
    for path, tensor in inputs.items():
        side, name, key = path.split(".")
        texts[side].setdefault(name, {})[key] = tensor
    for text in texts.values():
        words = text[WORDS]
        some = words.get("vectors", words["tokens"])
        words["mask"] = torch.ones(some.shape[:2], dtype=torch.bool)
    return list(texts.values())
