"""Fine-tuning an exported reader into another, as `fine_tune.jsonnet` would, with no config."""

import io
import json
import sys
import tempfile
from collections.abc import Collection, Sequence
from contextlib import redirect_stderr
from pathlib import Path

from allennlp.data import DatasetReader
from allennlp.models import Model

from qafeatures.corpus import Example
from qafeatures.corpus.record import Record
from qafeatures.corpus.writing import squad_text
from qafeatures.data.trust import check_classes
from qafeatures.errors import SetupError
from qafeatures.evaluation.folds import FOLDS
from qafeatures.features.gazetteer import restore_list
from qafeatures.files import write_text
from qafeatures.install.starter_files import STARTER
from qafeatures.models.hardware import tune_process
from qafeatures.models.layers.fusion import WORDS
from qafeatures.packages import PLUGIN_FILE, import_packages, plugins
from qafeatures.runtime.manifest import TRAINING_CONFIG, damaged, is_export
from qafeatures.runtime.reader import Reader
from qafeatures.runtime.shipped import reader_path
from qafeatures.runtime.trust import check_keys, objects_in
from qafeatures.training.checked import set_up
from qafeatures.training.config_file import evaluate
from qafeatures.training.export.places import locate
from qafeatures.training.export.sources import Config, open_source
from qafeatures.training.export.writing import Options, write_reader
from qafeatures.training.starting_points import linked_vectors

#: A large file gets fewer epochs, down to one, so that a run reads about this many questions.
_QUESTIONS_READ = 5000


def trainable(model: str, spare: Path, packages: Sequence[str]) -> Reader:
    """What is no export yet is exported to `spare`."""
    folder = reader_path(model)
    if plugins(folder) != plugins():  # the tuned readers lie elsewhere, and would trust it
        raise SetupError(f"{PLUGIN_FILE} came with {model}. Work in a folder outside it.")
    if not is_export(folder):
        with open_source(locate(model), packages) as trained:
            write_reader(trained, folder := spare, Options(trainable=True))
    elif not (folder / TRAINING_CONFIG).exists():
        raise SetupError(
            f"{model} has no weights to train. Add --calibrate-only, or name the archive that it "
            "came from."
        )
    return Reader(folder, packages=packages)


class Tuner:
    """Its readers lie in `scratch`."""

    def __init__(
        self,
        start: Reader,
        questions: Sequence[tuple[Record, Example]],
        scratch: Path,
        packages: Sequence[str],
    ) -> None:
        self._start, self._questions = start, questions
        self._scratch, self._packages = scratch, packages
        self._config, self._runs = _recipe(start, len(questions), packages), 0
        for keys in objects_in(self._config["dataset_reader"]):
            if "entries_file" in keys:  # a gazetteer's, which may be on another machine
                keys["entries_file"] = str(
                    restore_list(keys["entries_file"], start.folder, scratch)
                )
        tune_process()

    def tune(self, but: Collection[int] = ()) -> Reader:
        """The last weights, from all the questions but those in the given places."""
        self._runs += 1
        left_out, target = set(but), self._scratch / f"reader-{self._runs}"
        kept = [each for place, each in enumerate(self._questions) if place not in left_out]
        write_text(data := self._scratch / "train.json", squad_text(kept, "adapt", ""))
        what = f"for fold {self._runs} of {len(FOLDS)}" if but else "the reader to keep"
        print(f"Fine-tuning {what}, on {len(kept):,} questions ...", file=sys.stderr, flush=True)
        with (
            tempfile.TemporaryDirectory(dir=self._scratch, ignore_cleanup_errors=True) as run,
            redirect_stderr(io.StringIO()),  # the trainer's bars and counts
        ):
            set_up(self._config | {"train_data_path": str(data)}, Path(run)).run()
            with open_source(Path(run), self._packages) as trained:
                write_reader(trained, target, Options(self._start.manifest.int8, trainable=True))
        return Reader(target, packages=self._packages)


def _recipe(start: Reader, questions: int, packages: Sequence[str]) -> Config:
    """The config that trains `start` on, but for its data. It abstains as `start` does."""
    import_packages(packages)
    manifest, named = start.manifest, [*plugins(), *packages]
    windows = {"size": manifest.window_size, "overlap": manifest.window_overlap}
    model = {"windows": windows} | _model_keys(start.folder) | {"teacher": None}
    text = manifest.text.model_dump()
    check_keys(model, start.folder, named)  # they may be a stranger's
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
    return config | {"fine_tune_from": str(start.folder.absolute()), "validation_data_path": None}


def _model_keys(export: Path) -> Config:
    try:
        return dict(json.loads((export / TRAINING_CONFIG).read_bytes())["model"])
    except (ValueError, KeyError, TypeError) as error:
        raise damaged(export / TRAINING_CONFIG, error) from None


def _imported(name: str) -> str:
    return f"(import {json.dumps(str(STARTER / 'training_config' / name))})"
