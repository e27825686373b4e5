"""Tracing each kind of model into the ONNX graphs that `qafeatures.runtime` runs."""

import logging
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, redirect_stderr
from io import StringIO
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from allennlp.data import TextFieldTensors
from onnxruntime.quantization import quant_pre_process, quantize_dynamic
from onnxscript import ir, optimizer
from torch import Tensor
from torch.export import Dim

from qafeatures.archive_format import asset_path
from qafeatures.errors import SetupError
from qafeatures.models.encoders.encoder import read_rows
from qafeatures.models.encoders.model import EncoderModel, feature_tables, mean_pieces_as_words
from qafeatures.models.layers.bilstm import BiLstm
from qafeatures.models.layers.fusion import WORDS, text_mask
from qafeatures.models.span_model import SpanModel
from qafeatures.runtime.inputs import VECTORS
from qafeatures.runtime.manifest import (
    END_GRAPH,
    FEATURES_GRAPH,
    PIECE_SCALES,
    PIECE_TABLE,
    READ_GRAPH,
)
from qafeatures.training.checks import logs_hidden
from qafeatures.training.export.attention import fuse_attention

Tensors = Mapping[str, Tensor]
#: The graphs of one network with their weights as inputs, by their files' names.
Traces = dict[str, ir.Model]
_OPSET = 20
_SIDES = ("passage", "question")


class _GivenVectors(torch.nn.Module):
    """Stands for a table whose words have been looked up before the graph starts."""

    def forward(self, vectors: Tensor, **ids: Tensor) -> Tensor:
        return vectors


def write_word_graphs(
    model: SpanModel, batch: dict, outside: bool, folder: Path, traces: Traces
) -> list[str]:
    """Write a word-level model's graphs.

    Args:
        model: The model, which cannot be run afterwards.
        batch: One question, to trace it on.
        outside: Whether the graph is given the words' vectors, and so holds no table of them.
        folder: The export's folder.
        traces: The graphs that need no tracing. The others are added to it.

    Returns:
        The names of the inputs that the main graph reads.
    """
    inputs = _flat(batch)
    states = model.read_text(batch["passage"], batch["question"]).end_states
    if outside:
        for side in _SIDES:
            inputs[f"{side}.{VECTORS}"] = model.embedder.words(batch[side][WORDS]["tokens"])
        model.embedder.words = _GivenVectors()
    _replace_lstms(model)

    def read(model: SpanModel, inputs: Tensors) -> tuple[Tensor, Tensor]:
        reading = model.read_text(*_texts(inputs))
        return reading.start_logits, reading.end_states

    def end(model: SpanModel, inputs: Tensors) -> tuple[Tensor]:
        return (model.end_logits(inputs["end_states"], inputs.get("starts")),)

    starts = {"starts": torch.ones(1, dtype=torch.long)} if model.conditional_end else {}
    _write_graph(
        model, end, {"end_states": states, **starts}, ["end_logits"], folder / END_GRAPH, traces
    )
    return _write_graph(
        model, read, inputs, ["start_logits", "end_states"], folder / READ_GRAPH, traces
    )


def write_piece_graphs(model: EncoderModel, batch: dict, folder: Path, traces: Traces) -> list[str]:
    """Write an encoder's graphs, and its table of pieces' vectors.

    The arguments are those of `write_word_graphs`. Returns the names of the inputs that the
    features' graph reads.
    """
    table = model.encoder.table.weight.detach()
    np.save(asset_path(folder, PIECE_TABLE), table.numpy())
    model.encoder.table.weight = torch.nn.Parameter(table[:2].clone())
    fuse_attention(model.encoder.body)
    widths = model.embedder.widths()

    def features(model: EncoderModel, inputs: Tensors) -> tuple[Tensor]:
        texts = _texts(inputs)
        words = [mean_pieces_as_words(text, text[WORDS]["vectors"]) for text in texts]
        tables = feature_tables(*model.embedder.values(texts[0], texts[1], words))
        return (torch.cat([tables[name].float() for name in widths], dim=2),)

    def read(model: EncoderModel, inputs: Tensors) -> tuple[Tensor]:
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
        used = _write_graph(model, features, inputs, ["features"], folder / FEATURES_GRAPH, traces)
    _write_graph(model, read, window, ["logits"], folder / READ_GRAPH, traces)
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


class _Call(torch.nn.Module):
    """A function of named tensors, as a module that owns the weights which it uses."""

    def __init__(self, model: torch.nn.Module, function: Callable, names: Sequence[str]) -> None:
        super().__init__()
        self.model, self._function, self._names = model, function, names

    def forward(self, tensors: list[Tensor]) -> tuple[Tensor, ...]:
        return self._function(self.model, dict(zip(self._names, tensors, strict=True)))


def _write_graph(
    model: torch.nn.Module,
    function: Callable,
    inputs: Tensors,
    outputs: Sequence[str],
    path: Path,
    traces: Traces,
) -> list[str]:
    """Write the graph of `function(model, inputs)`, and give the inputs that it really reads."""
    call = _Call(model, function, list(inputs)).eval()
    weights = call.state_dict()
    if path.name not in traces:
        traces[path.name] = _without_weights(_trace(call, inputs, outputs), weights)
    onnx_model = traces[path.name].clone()
    graph = onnx_model.graph
    for value in list(graph.inputs):
        if value.name in weights or not value.uses():
            graph.inputs.remove(value)
        if value.name in weights:
            value.const_value = ir.tensor(weights[value.name].numpy(), name=value.name)
            graph.register_initializer(value)
    optimizer.fold_constants(onnx_model)  # such as the transposes of weights
    optimizer.remove_unused_nodes(onnx_model)
    proto = ir.to_proto(onnx_model)
    _drop_notes(proto.graph)
    onnx.save(proto, path)
    return [value.name for value in proto.graph.input]


def _without_weights(program: torch.onnx.ONNXProgram, weights: Tensors) -> ir.Model:
    """The optimised graph, with its weights as inputs, so that it holds for any values of them."""
    graph = program.model.graph
    for name in [name for name in graph.initializers if name in weights]:
        value = graph.initializers.pop(name)
        value.const_value = None
        graph.inputs.append(value)
    with _quiet():
        program.optimize()
    return program.model


def _trace(call: _Call, inputs: Tensors, outputs: Sequence[str]) -> torch.onnx.ONNXProgram:
    """Axis 0 of each input is a batch of one, and axis 1 counts tokens."""
    shapes = [
        {axis: Dim.DYNAMIC if axis == 1 else Dim.AUTO for axis in _free_axes(tensor)}
        for tensor in inputs.values()
    ]
    try:
        with _quiet(), torch.no_grad():
            program = torch.onnx.export(
                call,
                ([tensor.clone() for tensor in inputs.values()],),
                input_names=list(inputs),
                output_names=list(outputs),
                dynamic_shapes=(shapes,),
                opset_version=_OPSET,
                optimize=False,
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        cause: BaseException = error
        while cause.__cause__:
            cause = cause.__cause__
        reason = str(cause).strip().partition("\n")[0][:300]
        raise SetupError(
            f"torch cannot export this model ({reason}). A module of your own must not branch on "
            "a tensor's values, nor loop over its tokens, and its LSTMs must be dense_bilstm."
        ) from error
    assert program is not None
    return program


def _free_axes(tensor: Tensor) -> range:
    """Values have a fixed width. Ids may have any, as a word's characters do."""
    return range(1, 2 if tensor.is_floating_point() else tensor.dim())


def _drop_notes(graph: onnx.GraphProto) -> None:
    """The exporter leaves tracebacks, with this machine's paths, on every node."""
    for part in (graph, *graph.node, *graph.input, *graph.output, *graph.initializer):
        del part.metadata_props[:]
    del graph.value_info[:]


def quantize(path: Path) -> None:
    """Quantize a graph's file in place, with a scale for each column.

    Weights get 7 bits, since x86 without VNNI overflows on 8.
    """
    with _quiet():
        # This folds the transposes of weights, which would hide them from the quantizer.
        quant_pre_process(path, path, skip_symbolic_shape=True, skip_onnx_shape=True)
        model = onnx.load(path)
        _unshare_lstms(model.graph)
        quantize_dynamic(
            model,
            path,
            ["MatMul", "LSTM"],
            per_channel=True,
            reduce_range=True,
            # ONNX cannot infer the type of what the fused attention gives.
            extra_options={"DefaultTensorType": onnx.TensorProto.FLOAT},
        )


def quantize_pieces(folder: Path) -> None:
    """Quantize an exported encoder's table of pieces in place, with a scale for each row."""
    table = np.load(asset_path(folder, PIECE_TABLE))
    scales = np.abs(table).max(axis=1).clip(min=1e-9) / 127
    np.save(asset_path(folder, PIECE_TABLE), np.rint(table / scales[:, None]).astype(np.int8))
    np.save(asset_path(folder, PIECE_SCALES), scales)


def _unshare_lstms(graph: onnx.GraphProto) -> None:
    """The quantizer spoils weights that two LSTMs read, as the passage's and the question's do."""
    weights, seen = {each.name: each for each in graph.initializer}, set()
    for number, node in enumerate(graph.node):
        for place in (1, 2) if node.op_type == "LSTM" else ():
            if (name := node.input[place]) in seen:
                twin = graph.initializer.add()
                twin.CopyFrom(weights[name])
                twin.name = node.input[place] = f"{name}.{number}"
            seen.add(name)


class _OnnxLayer(torch.nn.Module):
    """One layer of a `BiLstm` on a row with no padding, as ONNX's own operator."""

    def __init__(self, ahead: torch.nn.LSTM, behind: torch.nn.LSTM) -> None:
        super().__init__()
        self._hidden = ahead.hidden_size

        def both(name: str) -> Tensor:
            gates = (getattr(each, name).detach().chunk(4) for each in (ahead, behind))
            return torch.stack([torch.cat([i, o, f, c]) for i, f, c, o in gates])  # ONNX's order

        self.inputs = torch.nn.Parameter(both("weight_ih_l0"))
        self.states = torch.nn.Parameter(both("weight_hh_l0"))
        self.biases = torch.nn.Parameter(torch.cat([both("bias_ih_l0"), both("bias_hh_l0")], dim=1))

    def forward(self, tokens: Tensor) -> Tensor:
        outputs = torch.onnx.ops.symbolic(
            "::LSTM",
            (tokens.reshape(-1, 1, tokens.size(2)), self.inputs, self.states, self.biases),
            {"hidden_size": self._hidden, "direction": "bidirectional"},
            dtype=tokens.dtype,
            shape=(tokens.size(1), 2, 1, self._hidden),
            version=_OPSET,
        )
        return outputs.reshape(1, -1, 2 * self._hidden)


class _OnnxBiLstm(torch.nn.Sequential):
    def forward(self, inputs: Tensor, mask: Tensor) -> Tensor:  # type: ignore[override]
        return super().forward(inputs)


def _replace_lstms(model: torch.nn.Module) -> None:
    """Put ONNX's operator in place of each BiLSTM. The model can then be traced, but not run."""
    for name, module in list(model.named_modules(remove_duplicate=False)):
        if isinstance(module, BiLstm):
            layers = (_OnnxLayer(layer.ahead, layer.behind) for layer in module.layers)  # type: ignore[arg-type]
            model.set_submodule(name, _OnnxBiLstm(*layers))


@contextmanager
def _quiet() -> Iterator[None]:
    # On a failure, torch prints its graphs.
    with (
        logs_hidden(logging.ERROR),
        warnings.catch_warnings(action="ignore"),
        redirect_stderr(StringIO()),
    ):
        yield
