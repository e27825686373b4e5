"""Fine-tuning as a method of `adapt`: its learning rates, its cost, and its many short runs."""

import io
import os
import random
import tempfile
import timeit
import warnings
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, redirect_stderr
from functools import cached_property
from pathlib import Path

import numpy as np
import torch

from qafeatures.corpus import Example
from qafeatures.errors import MissingPiece, SetupError
from qafeatures.features.function import FunctionFeature
from qafeatures.models.hardware import has_native_bf16
from qafeatures.runtime.manifest import READ_GRAPH, TRAINING_WEIGHTS, damaged, is_export
from qafeatures.runtime.reader import Reader
from qafeatures.runtime.shipped import reader_path
from qafeatures.runtime.vector_tables import DAMAGE
from qafeatures.training.export.places import locate
from qafeatures.training.export.sources import open_source
from qafeatures.training.export.writing import ExportOptions, write_reader
from qafeatures.training.fine_tuning import linked_vectors, why_not_trainable
from qafeatures.training.optimizers import ENCODER_CUTS, encoder_rate
from qafeatures.training.retraining import Retraining

#: Many questions get fewer epochs, down to one, so that a run reads about this many in all.
_QUESTIONS_READ = 3200
_MOST_EPOCHS = 5
#: For a reader of word vectors. The higher rate learns a new kind of text, and the lower one
#: forgets less of the old kind.
_WORD_RATES = (0.001, 0.0003)
#: For an encoder, as shares of the usual rate for its width.
_ENCODER_RATES = (1, 0.4)
#: Training computes at about this share of the speed of one large product of matrices.
_EFFICIENCY = 0.25
#: Exporting takes about a second for so many weights.
_WEIGHTS_PER_SECOND = 2e6


def load_trainable(
    model: str | os.PathLike[str], threads: int | None, packages: Sequence[str], scratch: Path
) -> Reader:
    """Load a reader as `qafeatures.load` does, but keep the weights that fine-tuning needs.

    An archive, a run folder or a Hugging Face checkpoint is exported under `scratch`.
    """
    folder = reader_path(model if isinstance(model, str) else Path(model))
    if not is_export(folder):
        folder = scratch / "start"
        with _leaving_no_trace(threads), open_source(locate(os.fspath(model)), packages) as trained:
            write_reader(trained, folder, ExportOptions(trainable=True))
    return Reader(folder, threads, packages)


def why_not_tunable(reader: Reader) -> str | None:
    """Why a reader cannot be fine-tuned, as a sentence, or None if it can be."""
    if reason := why_not_trainable(reader.folder):
        return reason
    try:  # a reader may answer from a compact copy of its vectors, but trains on the whole table
        linked_vectors(str(reader.folder.absolute()))
    except MissingPiece as error:
        return str(error)
    return None


class FineTuning:
    """Fine-tunes a reader on subsets of the questions, and exports each result under `scratch`.

    Args:
        start: The starting reader, which was exported with its trainable weights. Of a reader
            with two stages, the first is tuned, and the result is that stage alone.
        questions: How many questions there are in all. Every fit gets the epochs that suit those,
            so that the folds judge the recipe of the reader that is kept.
        scratch: A folder for the runs, and for the readers that `fit` returns.
        threads: How many threads to train with. None leaves that to PyTorch.
    """

    def __init__(self, start: Reader, questions: int, scratch: Path, threads: int | None) -> None:
        if reason := why_not_tunable(start):
            raise SetupError(reason)
        self._start, self._scratch, self._threads = start, scratch, threads
        self._epochs = min(_MOST_EPOCHS, max(1, round(_QUESTIONS_READ / questions)))
        self._retrainings: dict[tuple[str, ...], Retraining] = {}
        #: The learning rates that are worth trying on this kind of model, likeliest first.
        self.rates: Sequence[float] = _rates_for(start)

    def fit(
        self,
        examples: Sequence[Example],
        rate: float | None = None,
        features: Sequence[FunctionFeature] = (),
    ) -> Reader:
        """Train from the starting weights, and export the last weights as the start was.

        Args:
            examples: The questions to learn from.
            rate: The peak learning rate. By default, the first of `rates`.
            features: Features to add to the reader.
        """
        start, key = self._start, tuple(feature.key for feature in features)
        target = self._new_folder("tuned-")
        with _leaving_no_trace(self._threads):
            if key not in self._retrainings:
                folder = self._new_folder("start-")
                self._retrainings[key] = Retraining(start, features, examples, folder)
            self._retrainings[key].run(examples, self._epochs, rate or self.rates[0], target)
        return Reader(target, self._threads or start.threads, start.packages)

    def seconds(self, questions: int, words: float = 150) -> float:
        """Roughly how long one fit takes on this machine's CPU. A GPU is much faster.

        Args:
            questions: How many questions it learns from.
            words: The mean number of words in their passages.
        """
        size = (self._start.folder / READ_GRAPH).stat().st_size
        weights = size / (1 if self._start.manifest.int8 else 4)
        # Each weight is multiplied and added once on the way forward, and twice on the way back.
        operations = 6 * weights * words * questions * self._epochs
        return operations / self._operations_per_second + weights / _WEIGHTS_PER_SECOND

    @cached_property
    def _operations_per_second(self) -> float:
        kind = torch.bfloat16 if has_native_bf16(torch.device("cpu")) else torch.float32
        matrix = torch.ones(512, 512, dtype=kind)
        with _leaving_no_trace(self._threads):
            quickest = min(timeit.repeat(lambda: matrix @ matrix, number=1, repeat=10))
        return _EFFICIENCY * 2 * len(matrix) ** 3 / quickest

    def _new_folder(self, prefix: str) -> Path:
        return Path(tempfile.mkdtemp(prefix=prefix, dir=self._scratch))


def _rates_for(reader: Reader) -> Sequence[float]:
    if reader.manifest.kind != "pieces":
        return _WORD_RATES
    try:
        with np.load(reader.folder / TRAINING_WEIGHTS) as weights:
            usual = encoder_rate(weights[ENCODER_CUTS].shape[1])
    except DAMAGE as error:
        raise damaged(reader.folder / TRAINING_WEIGHTS, error) from None
    return [float(f"{share * usual:.2g}") for share in _ENCODER_RATES]


@contextmanager
def _leaving_no_trace(threads: int | None) -> Iterator[None]:
    """Hide the trainer's output, and put back the random generators and settings that it sets."""
    with ExitStack() as stack:
        stack.callback(random.setstate, random.getstate())
        stack.callback(np.random.set_state, np.random.get_state())
        stack.enter_context(torch.random.fork_rng(range(torch.cuda.device_count())))
        stack.enter_context(warnings.catch_warnings())
        stack.enter_context(redirect_stderr(io.StringIO()))
        if threads:
            stack.callback(torch.set_num_threads, torch.get_num_threads())
            torch.set_num_threads(threads)
        yield
