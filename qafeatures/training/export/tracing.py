"""From torch modules to ONNX files."""

import logging
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, redirect_stderr
from io import StringIO
from pathlib import Path

import onnx
import torch
from onnxruntime.quantization import quant_pre_process, quantize_dynamic
from torch import Tensor
from torch.export import Dim

from qafeatures.errors import SetupError
from qafeatures.models.layers.bilstm import BiLstm

Tensors = Mapping[str, Tensor]
_OPSET = 20


class _Call(torch.nn.Module):
    """A function of named tensors, as a module that owns the weights which it uses."""

    def __init__(self, model: torch.nn.Module, function: Callable, names: Sequence[str]) -> None:
        super().__init__()
        self.model, self._function, self._names = model, function, names

    def forward(self, tensors: list[Tensor]) -> tuple[Tensor, ...]:
        return self._function(self.model, dict(zip(self._names, tensors, strict=True)))


def trace(
    model: torch.nn.Module, function: Callable, inputs: Tensors, outputs: Sequence[str], path: Path
) -> list[str]:
    """Write the graph of `function(model, inputs)`, and give the inputs that it turns out to read.

    Axis 0 of each input is a batch of one, and axis 1 counts tokens.
    """
    shapes = [
        {axis: Dim.DYNAMIC if axis == 1 else Dim.AUTO for axis in _free_axes(tensor)}
        for tensor in inputs.values()
    ]
    try:
        with _quiet(), torch.no_grad():
            program = torch.onnx.export(
                _Call(model, function, list(inputs)).eval(),
                ([tensor.clone() for tensor in inputs.values()],),
                input_names=list(inputs),
                output_names=list(outputs),
                dynamic_shapes=(shapes,),
                opset_version=_OPSET,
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
    graph = program.model.graph
    for unused in [value for value in graph.inputs if not value.uses()]:
        graph.inputs.remove(unused)
    proto = program.model_proto
    _drop_notes(proto.graph)
    onnx.save(proto, path)
    return [value.name for value in proto.graph.input]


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
        quantize_dynamic(model, path, ["MatMul", "LSTM"], per_channel=True, reduce_range=True)


def _unshare_lstms(graph: onnx.GraphProto) -> None:
    """The quantizer spoils weights that two LSTMs read, as the passage's and the question's do."""
    weights, seen = {each.name: each for each in graph.initializer}, set()
    for number, node in enumerate(graph.node):
        for place in (1, 2) if node.op_type == "LSTM" else ():
            if (name := node.input[place]) in seen:
                copy = graph.initializer.add()
                copy.CopyFrom(weights[name])
                copy.name = node.input[place] = f"{name}.{number}"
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


def replace_lstms(model: torch.nn.Module) -> None:
    """Put ONNX's operator in place of each BiLSTM. The model can then be traced, but not run."""
    for name, module in list(model.named_modules(remove_duplicate=False)):
        if isinstance(module, BiLstm):
            layers = (_OnnxLayer(layer.ahead, layer.behind) for layer in module.layers)  # type: ignore[arg-type]
            model.set_submodule(name, _OnnxBiLstm(*layers))


@contextmanager
def _quiet() -> Iterator[None]:
    before = logging.root.manager.disable
    logging.disable(logging.ERROR)
    try:
        # On a failure, torch prints its graphs.
        with warnings.catch_warnings(action="ignore"), redirect_stderr(StringIO()):
            yield
    finally:
        logging.disable(before)
