"""Finds a config's faults before any data is read, by building all its parts on no data."""

import difflib
import inspect
import logging
import re
import tempfile
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any

import torch
from allennlp.commands.train import TrainModel
from allennlp.common import Params
from allennlp.common.checks import ConfigurationError
from allennlp.data import DataLoader, DatasetReader, Instance, Vocabulary
from allennlp.models import Model
from allennlp.models.archival import get_weights_path
from allennlp.training import Trainer

from qafeatures.data.reader import inherit_keys
from qafeatures.errors import MissingPiece, SetupError, check_probability
from qafeatures.models.span_model import SpanModel
from qafeatures.models.vector_files import vector_width
from qafeatures.training.checkpointer import check_weights
from qafeatures.training.fine_tuning import (
    FINE_TUNE_KEY,
    find_starting_point,
    linked_vectors,
    model_outline,
)

DATA_KEYS = ("train_data_path", "validation_data_path", "test_data_path")
SEED_KEYS = ("random_seed", "numpy_seed", "pytorch_seed")
_TOP_LEVEL_KEYS = {
    *inspect.signature(TrainModel.from_partial_objects).parameters,
    *SEED_KEYS,
    *("type", "evaluation", "include_in_archive", "distributed", FINE_TUNE_KEY),
}
_DOWNLOADS = {"v1.1.json": "squad1", "v2.0.json": "squad2"}
_ADVICE = "In jsonnet, `{0}: {{...}}` replaces the base's object, and `{0}+: {{...}}` changes it."


class _NoData(DatasetReader):
    def _read(self, file_path: str) -> Iterator[Instance]:
        return iter(())


def check_config(params: Params, require_files: bool = True) -> None:
    """Raise SetupError if the config cannot train.

    Args:
        params: The whole config, which is left as it is.
        require_files: Whether the data, the vectors and the language data must be there already.
    """
    config = params.duplicate().as_dict(quiet=True)
    _check_keys(config)
    _check_devices(config)
    _check_evaluation(config)
    embedders = _members(config, "model.text_field_embedder.token_embedders")
    indexers = _members(config, "dataset_reader.token_indexers")
    _check_stock_transformers(indexers, embedders)
    _check_features(indexers, embedders)
    allow_missing = nullcontext() if require_files else suppress(MissingPiece)
    with _as_setup_error(), logs_hidden(logging.WARNING):  # the real run logs the same again
        validation = Params(evaluation_keys(config))
        for reader in Params(config["dataset_reader"], "dataset_reader."), validation:
            with allow_missing:
                DatasetReader.from_params(reader.duplicate())
        for path in filter(None, map(config.get, DATA_KEYS)):
            with allow_missing:
                _check_file(path)
        if start := config.get(FINE_TUNE_KEY):
            with allow_missing:
                _check_file(str(find_starting_point(start)))
                linked_vectors(start)
            check_weights(get_weights_path(start))
        for embedder in embedders.values():
            source = embedder.pop("pretrained_file", None)
            if source and embedder.get("type") == "word_vectors" and not config.get(FINE_TUNE_KEY):
                with allow_missing:
                    embedder["embedding_dim"] = vector_width(source)
        _build(config | {"model": model_outline(config, require_files)})


def check_top_level(keys: Iterable[str]) -> None:
    """Raise SetupError for a key that a config's top level does not take."""
    _check_names("The top level", keys, _TOP_LEVEL_KEYS)


def evaluation_keys(config: dict[str, Any]) -> dict[str, Any]:
    """The keys of the validation dataset reader, with those that it inherits from training's."""
    keys = Params(config.get("validation_dataset_reader") or {}).duplicate()
    inherit_keys(keys, config["dataset_reader"])
    return keys.as_dict(quiet=True)


def doubts(config: dict[str, Any]) -> Iterator[str]:
    """A warning for each part of a config that can train, but is probably a mistake."""
    for key in ("data_loader", "trainer"):
        if "type" not in config[key]:
            yield f"The {key} has no type, so it is AllenNLP's stock one. {_ADVICE.format(key)}"


def configuration_fault(error: Exception) -> str:
    """One of AllenNLP's complaints about a config, as one line."""
    # What follows this sentence is AllenNLP's advice on importing packages.
    cause = " ".join(str(error).partition(" You should either use")[0].split())
    if section := re.search(r'is required at location "(?:\w+\.)*(\w+)\."', cause):
        return f"{cause}. {_ADVICE.format(section[1])}"
    return cause


def _check_keys(config: dict[str, Any]) -> None:
    """Check the top level and the vocabulary by their keys, since building them takes data."""
    check_top_level(config)
    vocabulary = config.get("vocabulary")
    if isinstance(vocabulary, dict) and "type" not in vocabulary:
        known = inspect.signature(Vocabulary.from_instances).parameters
        _check_names("vocabulary", vocabulary, known)
    for key in ("dataset_reader", "model", "data_loader", "trainer", "train_data_path"):
        if config.get(key) is None:
            raise SetupError(f"The config has no {key}.")
    for key in ("data_loader", "trainer"):
        _section(config, key)
    for key in ("dataset_reader", "model"):
        if not (isinstance(config[key], dict) and "type" in config[key]):
            raise SetupError(f"The config's {key} has no type. {_ADVICE.format(key)}")


def _section(config: dict[str, Any], place: str) -> dict[str, Any]:
    """The object at a dotted place, which is empty if it is absent."""
    for name in place.split("."):
        config = config.get(name, {})
        if not isinstance(config, dict):
            raise SetupError(f"{name} must be an object, such as {{type: ...}}, not {config!r}.")
    return config


def _members(config: dict[str, Any], place: str) -> dict[str, Any]:
    members = _section(config, place)
    if null := [name for name, each in members.items() if each is None]:
        raise SetupError(f"{place}.{null[0]} cannot be null. Take the feature out of the config.")
    return members


def _check_names(place: str, given: Iterable[str], known: Collection[str]) -> None:
    for key in given:
        if key not in known:
            (nearest,) = difflib.get_close_matches(key, known, n=1, cutoff=0)
            raise SetupError(f'{place} takes no key "{key}". The nearest is "{nearest}".')


def _check_devices(config: dict[str, Any]) -> None:
    """Check that the GPU exists. Only the process that trains tries to compute on it."""
    device = config["trainer"].get("cuda_device")
    if not isinstance(device, int | None):
        raise SetupError(f"trainer.cuda_device must be a GPU's number or -1, not {device!r}.")
    if device is not None and device >= torch.cuda.device_count():
        raise SetupError(
            f"The config asks for GPU {device}, but torch finds {torch.cuda.device_count()} GPUs. "
            "Remove trainer.cuda_device, or set it to -1 for the CPU."
        )


def _is_distributed(config: dict[str, Any]) -> bool:
    """AllenNLP moves the key into the trainer for its workers."""
    return bool(config.get("distributed") or config["trainer"].get("distributed"))


def _check_evaluation(config: dict[str, Any]) -> None:
    if not (config.get("validation_dataset_reader") or {}).get("evaluation"):
        raise SetupError(
            "Evaluation must score every question. Give the config a validation_dataset_reader "
            "with `evaluation: true`, as training_config/lib/base.libsonnet does."
        )
    schedule = config["trainer"].get("learning_rate_scheduler")
    if (
        isinstance(schedule, dict)
        and schedule.get("type") == "plateau"
        and not config.get("validation_data_path")
    ):
        raise SetupError("The plateau schedule needs a validation_data_path.")
    if _is_distributed(config) and config.get("evaluate_on_test"):
        raise SetupError(
            "evaluate_on_test cannot be distributed. Run `allennlp evaluate` on the archive."
        )


def _check_stock_transformers(indexers: dict[str, Any], embedders: dict[str, Any]) -> None:
    for each in (*indexers.values(), *embedders.values()):
        kind = str(each.get("type") if isinstance(each, dict) else each)
        if "pretrainedtransformer" in kind.lower().replace("_", ""):
            raise SetupError(
                f'AllenNLP\'s "{kind}" does not work with current transformers, nor with windows. '
                "For a pretrained encoder, build on training_config/encoder.jsonnet."
            )


def _check_features(indexers: dict[str, Any], embedders: dict[str, Any]) -> None:
    if embedders and (lonely := sorted(indexers.keys() ^ embedders.keys())):
        raise SetupError(
            f"The feature {', '.join(lonely)} must be in both dataset_reader.token_indexers and "
            "model.text_field_embedder.token_embedders, under the same name."
        )
    tables = [each for each in embedders.values() if each.get("type") == "word_vectors"]
    if len({each.get("vocab_namespace", "tokens") for each in tables}) < len(tables):
        raise SetupError(
            "Two tables of word vectors share a namespace. Give the second its own, as its "
            "indexer's `namespace` and its embedder's `vocab_namespace`."
        )


def _check_file(path: str) -> None:
    if not Path(path).exists():
        names = (name for ending, name in _DOWNLOADS.items() if path.endswith(ending))
        fix = next((f"Run `qafeatures download {name}`" for name in names), "Check the path")
        raise MissingPiece(f"The file {path} is missing. {fix}.")


def _build(config: dict[str, Any]) -> None:
    loaders: dict[str, Any] = {
        key: DataLoader.from_params(
            Params(config[key] | {"quiet": True, "num_workers": 0}), reader=_NoData(), data_path=""
        )
        for key in ("data_loader", "validation_data_loader")
        if config.get(key)
    }
    alone = {"cuda_device": -1, "distributed": False, "world_size": 1, "local_rank": 0}
    # No callbacks, since they may start logging to a service.
    trainer = config["trainer"] | alone | {"callbacks": [], "use_amp": False}
    with torch.random.fork_rng(devices=[]), tempfile.TemporaryDirectory() as folder:
        model = Model.from_params(Params(config["model"], "model."), vocab=Vocabulary())
        _check_model(model, config)
        Trainer.from_params(
            Params(trainer, "trainer."), model=model, serialization_dir=folder, **loaders
        )


def _check_model(model: Model, config: dict[str, Any]) -> None:
    if isinstance(model, SpanModel):
        check_probability("model.no_answer_threshold", model.no_answer_threshold)
    elif _is_distributed(config):
        raise SetupError("Stock models' metrics hang on unequal shards. Remove `distributed`.")


@contextmanager
def _as_setup_error() -> Iterator[None]:
    try:
        yield
    except (ConfigurationError, TypeError, ValueError) as error:
        raise SetupError(f"The config cannot work: {configuration_fault(error)}") from None


@contextmanager
def logs_hidden(level: int) -> Iterator[None]:
    """Drop every log message of this level or below, for as long as the block lasts."""
    before = logging.root.manager.disable
    logging.disable(level)
    try:
        yield
    finally:
        logging.disable(before)
