"""Fine-tuning an exported reader many times over, in this process, by `fine_tune.libsonnet`.

`allennlp train` would read the vectors, compute the features and trace the network for each run.
Here those are done once, and a run only builds the network, trains it and writes its graphs. The
questions are never written to disk.
"""

import json
import tempfile
from collections.abc import Hashable, Iterator, Sequence
from copy import deepcopy
from pathlib import Path
from typing import Any

import torch
from allennlp.common import Params
from allennlp.data import DataLoader, DatasetReader, Instance, Vocabulary
from allennlp.models import Model
from allennlp.models.archival import CONFIG_NAME, get_weights_path
from allennlp.modules import TokenEmbedder
from allennlp.training import Trainer

from qafeatures.archive_format import asset_path
from qafeatures.corpus import Example
from qafeatures.corpus.fingerprint import Fingerprint
from qafeatures.data.fields import make_instance, metadata_of
from qafeatures.data.reader import QuestionReader
from qafeatures.data.selection import Filters
from qafeatures.data.trust import check_classes
from qafeatures.errors import SetupError
from qafeatures.features.function import FunctionFeature
from qafeatures.files import write_text
from qafeatures.install.starter_files import STARTER
from qafeatures.models.encoders.encoder import stored_keys
from qafeatures.models.hardware import choose_device
from qafeatures.models.layers.fusion import ADDED_FILE, WORDS, read_added
from qafeatures.models.span_model import SpanModel
from qafeatures.packages import plugins
from qafeatures.runtime.inputs import Unglued
from qafeatures.runtime.manifest import TRAINING_CONFIG, LinkedVectors, damaged
from qafeatures.runtime.reader import Reader
from qafeatures.runtime.trust import check_keys, import_named
from qafeatures.training.added_features import embedder_keys, indexer_keys
from qafeatures.training.config_file import evaluate
from qafeatures.training.export.sources import Config, TrainedModel
from qafeatures.training.export.writing import ExportOptions, SharedWork, write_reader
from qafeatures.training.fine_tuning import fitted_weights, linked_vectors, unpack_export

_SEED = 1
#: Added features start at zero and have far to go. An encoder's config has a rate of its own.
_NEW_FEATURES_RATE = 0.01
#: More features than this share that rate. Adam moves each one's weights equally far, so together
#: many would swamp the word vectors.
_FEATURES_AT_FULL_RATE = 5
#: The decoder's longest answer is raised to the length of this share of the labels.
_LABELS_WITHIN_REACH = 0.99


class Retraining:
    """An exported reader, with any new features, that is ready to be fine-tuned again and again.

    Args:
        start: The reader, which was exported with its trainable weights.
        features: The features to add. Their weights start at zero.
        sample: Questions that show the range of those features' values. No label is looked at.
        folder: An empty folder, which must last as long as this object.
    """

    def __init__(
        self,
        start: Reader,
        features: Sequence[FunctionFeature],
        sample: Sequence[Example],
        folder: Path,
    ) -> None:
        self._start, self._folder = start, unpack_export(start.folder, folder)
        self._config = _recipe(start, len(features))
        self._vocabulary = Vocabulary.from_files(folder / "vocabulary")
        text = self._config["dataset_reader"]
        embedders = self._config["model"]["text_field_embedder"]["token_embedders"]

        added = indexer_keys(features, text["token_indexers"], self._vocabulary, folder)
        text["token_indexers"] |= added
        if added:
            names = [*read_added(folder), *added]
            write_text(asset_path(folder, ADDED_FILE), json.dumps(names) + "\n")
        # With this, the dataset reader runs the model's copy of a class that has since been edited.
        write_text(folder / CONFIG_NAME, json.dumps(self._config))
        self._dataset_reader: QuestionReader = _build(DatasetReader, text, folder)
        self._dataset_reader.tokenizer = Unglued(self._dataset_reader.tokenizer)  # as in answering
        self._prepare = self._dataset_reader.preparer(self._dataset_reader.layers)
        self._instances: dict[Hashable, Instance] = {}

        pairs = [metadata_of(each).pair for each in self._instances_of(sample)]
        indexers: Any = {name: self._dataset_reader.token_indexers[name] for name in added}
        embedders |= embedder_keys(indexers, pairs, self._vocabulary)

        link = start.manifest.vectors
        self._shared = SharedWork(link=link if isinstance(link, LinkedVectors) else None)
        if vectors := linked_vectors(str(start.folder.absolute())):
            # This fills the vocabulary, and leaves the table in the folder for every run.
            keys = embedders[WORDS] | {"pretrained_file": vectors}
            _build(TokenEmbedder, keys, folder, vocab=self._vocabulary)

    def run(self, examples: Sequence[Example], epochs: int, rate: float, target: Path) -> None:
        """Train from the starting weights, and export the last weights.

        Args:
            examples: The questions to learn from.
            epochs: How many times to read them.
            rate: The peak learning rate, for the weights that the reader already has.
            target: An empty folder for the export.
        """
        start, instances = self._start, self._instances_of(examples)
        keys = deepcopy(self._config["model"])
        limits = (each["max_answer_tokens"] for each in (keys["decoder"], start.manifest.decoder))
        keys["decoder"]["max_answer_tokens"] = max(_long_answer(instances), *limits)
        torch.manual_seed(_SEED)
        model = self._starting_model(keys)
        self._train(model, instances, epochs, rate)

        learnt = Fingerprint.of(metadata_of(each).example for each in instances)
        (start.fingerprint | learnt).write(self._folder)
        model.cpu().eval().requires_grad_(False)
        model.precision = "fp32"
        text, packages = self._config["dataset_reader"], start.packages
        trained = TrainedModel(model, self._dataset_reader, keys, text, self._folder, packages)
        options = ExportOptions(start.manifest.int8, trainable=True)
        write_reader(trained, target, options, self._shared)

    def _instances_of(self, examples: Sequence[Example]) -> list[Instance]:
        """Instances of the examples that can be trained on. Each is made and indexed only once."""
        usable = {(e.id, e.passage, e.question, e.label): e for e in examples if not e.rejection}
        new = {key: example for key, example in usable.items() if key not in self._instances}
        questions = self._prepare(list(enumerate(new.values(), len(self._instances))))
        for key, question in zip(new, questions, strict=True):
            self._instances[key] = instance = make_instance(question)
            self._dataset_reader.apply_token_indexers(instance)
        made, objection = (self._instances[key] for key in usable), Filters().objection
        if instances := [each for each in made if not objection(metadata_of(each))]:
            return instances
        raise SetupError("None of the questions can be trained on. `qafeatures check` says why.")

    def _starting_model(self, keys: Config) -> SpanModel:
        if self._start.manifest.kind == "pieces":
            keys = keys | {"encoder": keys["encoder"] | stored_keys(self._folder)}
        model = _build(Model, keys, self._folder, vocab=self._vocabulary)
        weights = torch.load(get_weights_path(self._folder))
        model.load_state_dict(fitted_weights(model, weights, str(self._start.folder)))
        return model

    def _train(self, model: SpanModel, instances: list[Instance], epochs: int, rate: float) -> None:
        loader = _build(
            DataLoader,
            self._config["data_loader"],
            None,
            reader=_InMemoryReader(),
            data_path=instances,
        )
        loader.index_with(self._vocabulary)
        keys = deepcopy(self._config["trainer"])
        keys |= {"num_epochs": epochs, "cuda_device": choose_device(None)}
        keys["optimizer"]["lr"] = rate
        with tempfile.TemporaryDirectory(dir=self._folder) as run:
            _build(Trainer, keys, Path(run), model=model, data_loader=loader).train()


class _InMemoryReader(DatasetReader):
    """Lets a data loader take a list of instances as its `data_path`."""

    def _read(self, instances: Sequence[Instance]) -> Iterator[Instance]:
        return iter(instances)


def _build(base: Any, keys: Config, folder: Path | None, **objects: Any) -> Any:
    """Build a registered class from a copy of its keys, with `folder` as its run's folder."""
    params = Params(deepcopy(keys))
    return base.from_params(params, serialization_dir=folder and str(folder), **objects)


def _long_answer(instances: Sequence[Instance]) -> int:
    """The length in tokens that nearly all the labels stay within."""
    spans = filter(None, (metadata_of(each).span for each in instances))
    lengths = sorted(last - first + 1 for first, last in spans) or [1]
    return lengths[int(_LABELS_WITHIN_REACH * len(lengths))]


def _recipe(start: Reader, new_features: int) -> Config:
    """The config for fine-tuning `start`, without data paths. It keeps `start`'s threshold."""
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
    crowding = max(1, new_features / _FEATURES_AT_FULL_RATE)
    config["trainer"]["optimizer"].setdefault("new_lr", _NEW_FEATURES_RATE / crowding)
    # No validation data picks a good checkpoint, so the rate decays and the last weights are kept.
    trainer = {"grad_norm": 5.0} | config["trainer"] | {"callbacks": [], "checkpointer": None}
    config["trainer"] = trainer | {"learning_rate_scheduler": {"type": "warm_up_and_decay"}}
    return config


def _model_keys(export: Path) -> Config:
    try:
        return dict(json.loads((export / TRAINING_CONFIG).read_bytes())["model"])
    except (ValueError, KeyError, TypeError) as error:
        raise damaged(export / TRAINING_CONFIG, error) from None


def _imported(name: str) -> str:
    return f"(import {json.dumps(str(STARTER / 'training_config' / name))})"
