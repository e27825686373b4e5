"""Fine-tunes an exported reader into another, by the recipe of `fine_tune.jsonnet`."""

import io
import json
import os
import random
import sys
import tempfile
import warnings
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, redirect_stderr
from pathlib import Path

import numpy as np
import torch
from allennlp.data import DatasetReader
from allennlp.models import Model
from tqdm import tqdm

from qafeatures.corpus import Example
from qafeatures.data.trust import check_classes
from qafeatures.errors import SetupError
from qafeatures.evaluation.folds import FOLDS
from qafeatures.features.gazetteer import restore_list
from qafeatures.features.kept_code import code_from
from qafeatures.install.starter_files import STARTER
from qafeatures.models.layers.fusion import WORDS
from qafeatures.packages import plugins
from qafeatures.runtime.manifest import TRAINING_CONFIG, damaged, is_export
from qafeatures.runtime.reader import Reader
from qafeatures.runtime.shipped import reader_path
from qafeatures.runtime.trust import check_keys, import_named, objects_in
from qafeatures.training.checked import set_up
from qafeatures.training.config_file import evaluate
from qafeatures.training.export.places import locate
from qafeatures.training.export.sources import Config, open_source
from qafeatures.training.export.writing import ExportOptions, SharedWork, write_reader
from qafeatures.training.fine_tuning import linked_vectors

#: Many questions get fewer epochs, down to one, so that a run reads about this many in all.
_QUESTIONS_READ = 5000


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


class FineTuning:
    """The method that trains the starting reader's weights on the questions.

    Args:
        start: The starting reader, which was exported with its trainable weights.
        questions: How many questions there are in all. Every fit gets the epochs that suit those,
            so that the folds judge the recipe of the reader that is kept.
        scratch: A folder for the runs, and for the readers that `fit` returns.
        threads: How many threads to train with. None leaves that to PyTorch.
    """

    name = "fine-tuned"

    def __init__(self, start: Reader, questions: int, scratch: Path, threads: int | None) -> None:
        if not (start.folder / TRAINING_CONFIG).exists():
            raise SetupError(
                f"{start.folder} has no weights to train. Add --calibrate-only (in Python, "
                'method="calibrate"), or name the archive that it came from.'
            )
        self._start, self._scratch, self._threads = start, scratch, threads
        self._config, self._runs = _recipe(start, questions), 0
        self._shared = SharedWork()
        for keys in objects_in(self._config["dataset_reader"]):
            if "entries_file" in keys:  # a gazetteer's, which may be on another machine
                keys["entries_file"] = str(
                    restore_list(keys["entries_file"], start.folder, scratch)
                )

    def fit(self, examples: Sequence[Example]) -> Reader:
        """Train from the starting weights, and export the last weights as the start was."""
        self._runs += 1
        start, target = self._start, self._scratch / f"tuned-{self._runs}"
        with (
            _status(f"Fine-tuning, run {self._runs} of at most {len(FOLDS) + 1}"),
            _leaving_no_trace(self._threads),
            code_from(start.folder),
            tempfile.TemporaryDirectory(dir=self._scratch, ignore_cleanup_errors=True) as run,
        ):
            set_up(self._config, Path(run), train_data_path=_Questions(examples)).run()
            with open_source(Path(run), start.packages) as trained:
                options = ExportOptions(start.manifest.int8, trainable=True)
                write_reader(trained, target, options, self._shared)
        return Reader(target, self._threads or start.threads, start.packages)


class _Questions(list[Example]):
    """Training data that stands in for a path, so that it is never written to disk."""

    def __str__(self) -> str:
        return "the data"


def _status(text: str) -> tqdm:
    """A line that a terminal or a notebook shows for as long as its block lasts."""
    hidden = False if "ipykernel" in sys.modules else None  # None shows it only on a terminal
    return tqdm(desc=text, bar_format="{desc} ...", leave=False, disable=hidden)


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


def _recipe(start: Reader, questions: int) -> Config:
    """The config that goes on training `start`, but for its data. It abstains as `start` does."""
    import_named(start.folder, start.packages)
    manifest, named = start.manifest, [*plugins(working_folder=False), *start.packages]
    windows = {"size": manifest.window_size, "overlap": manifest.window_overlap}
    model = {"windows": windows} | _model_keys(start.folder) | {"teacher": None}
    text = manifest.text.model_dump()
    check_keys(model, start.folder, named, start.packages)  # they may be a stranger's
    check_classes(model, Model, named)
    check_classes(text | {"type": "questions"}, DatasetReader, named)
    base = "encoder.jsonnet" if manifest.kind == "pieces" else "lib/base.libsonnet"
    config = evaluate(
        f"{_imported(base)} + {json.dumps({'model': model})} "
        f"+ {_imported('lib/fine_tune.libsonnet')}",
        "the fine-tuning recipe",
    )
    text["token_indexers"] = config["dataset_reader"]["token_indexers"] | text["token_indexers"]
    config["dataset_reader"] |= text | {"cache": False}
    if vectors := linked_vectors(str(start.folder)):
        embedders = config["model"]["text_field_embedder"]["token_embedders"]
        embedders[WORDS]["pretrained_file"] = vectors
    epochs = min(config["trainer"]["num_epochs"], max(1, round(_QUESTIONS_READ / questions)))
    config["trainer"] |= {"num_epochs": epochs, "callbacks": []}
    data = {"train_data_path": os.devnull, "validation_data_path": None}
    return config | data | {"fine_tune_from": str(start.folder.absolute())}


def _model_keys(export: Path) -> Config:
    try:
        return dict(json.loads((export / TRAINING_CONFIG).read_bytes())["model"])
    except (ValueError, KeyError, TypeError) as error:
        raise damaged(export / TRAINING_CONFIG, error) from None


def _imported(name: str) -> str:
    return f"(import {json.dumps(str(STARTER / 'training_config' / name))})"
