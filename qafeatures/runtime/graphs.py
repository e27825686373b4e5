"""A graph in ONNX Runtime. It reads one window at a time, so no answer depends on a batch."""

from collections.abc import Mapping
from pathlib import Path

import onnxruntime
from numpy.typing import NDArray

from qafeatures.runtime.manifest import damaged

#: By name, with no batch axis.
Arrays = Mapping[str, NDArray]
#: On a CPU, this one operator is several times slower than the sum and the norm that it replaces.
SLOWER_FUSIONS = ["SkipLayerNormFusion"]


class Graph:
    """An ONNX graph that runs on one example at a time.

    Args:
        path: The `.onnx` file.
        threads: The threads that share each operation.
        keep_memory: Whether to keep working memory for the next call. Turn it off for a graph
            that is given whole passages, where one long passage would pin a large block.
    """

    def __init__(self, path: Path, threads: int = 1, keep_memory: bool = True) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.log_severity_level = 3  # errors
        options.enable_mem_pattern = False  # it plans for each shape, and few come twice
        options.enable_cpu_mem_arena = keep_memory
        try:
            self._session = onnxruntime.InferenceSession(
                path, options, ["CPUExecutionProvider"], disabled_optimizers=SLOWER_FUSIONS
            )
        except Exception as error:  # ONNX Runtime's errors have no other base
            raise damaged(path, error) from None
        self.inputs = [each.name for each in self._session.get_inputs()]
        self._outputs = [each.name for each in self._session.get_outputs()]

    def __call__(self, arrays: Arrays) -> list[NDArray]:
        """The graph's outputs, without a batch axis. Arrays that it does not read are ignored."""
        given = {name: arrays[name][None] for name in self.inputs}
        return [output[0] for output in self._session.run(self._outputs, given)]


def named(side: str, arrays: Arrays, tokens: slice = slice(None)) -> dict[str, NDArray]:
    """A text's arrays as a graph's inputs, such as "passage.exact_match.tokens"."""
    return {f"{side}.{name}": values[tokens] for name, values in arrays.items()}
