"""Opening what can be exported: an archive, a run folder, or a Hugging Face checkpoint."""

import json
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from allennlp.common import Params
from allennlp.common.checks import ConfigurationError
from allennlp.data import DatasetReader, Vocabulary
from allennlp.models import Model, load_archive

import qafeatures.plugin  # noqa: F401
from qafeatures.data.reader import QuestionReader
from qafeatures.errors import SetupError
from qafeatures.models.span_model import SpanDecoder, SpanModel
from qafeatures.packages import FRAMEWORK, is_inside
from qafeatures.runtime.trust import import_named
from qafeatures.training.archives import StoredModel, open_model
from qafeatures.training.checks import configuration_fault, evaluation_keys
from qafeatures.training.export.places import is_checkpoint

Config = dict[str, Any]


@dataclass(frozen=True)
class TrainedModel:
    """A trained model that has been loaded for exporting, with the keys that it was built from."""

    model: SpanModel
    dataset_reader: QuestionReader
    #: The config's `model`, and the keys of the dataset reader that prediction uses.
    model_keys: Config
    text_keys: Config
    #: Where the assets are.
    folder: Path
    #: The packages that the user has allowed it to run code from.
    packages: Sequence[str] = ()

    @property
    def has_own_modules(self) -> bool:
        """Whether the user's code is traced into the graphs."""
        libraries = (*FRAMEWORK, "torch", "transformers")
        return not all(is_inside(type(each).__module__, libraries) for each in self.model.modules())


@contextmanager
def open_source(
    place: Path,
    packages: Sequence[str] = (),
    decoding: Mapping[str, Any] | None = None,
    working_folder: bool = False,
) -> Iterator[TrainedModel]:
    """Load a model for exporting, once its code has passed the checks.

    Args:
        place: An archive, a run folder or a checkpoint's folder.
        packages: Those that the user has named for it.
        decoding: Keys to replace in the config's `model`.
        working_folder: Whether the working folder's plugin file counts.
    """
    # Windows cannot delete the vectors while they are mapped.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        if is_checkpoint(place):
            trained = _from_checkpoint(place, Path(scratch), decoding or {})
        else:
            stored = open_model(place, Path(scratch))
            trained = _from_run(stored, place, packages, decoding or {}, working_folder)
        trained.model.eval().requires_grad_(False)
        trained.model.precision = "fp32"
        yield trained


def _from_run(
    run: StoredModel,
    shown: Path,
    packages: Sequence[str],
    decoding: Mapping[str, Any],
    working_folder: bool,
) -> TrainedModel:
    import_named(run.folder, packages, working_folder)
    config = run.config
    model_keys = config["model"] = config["model"] | dict(decoding)
    try:
        run.check_code(config, packages, working_folder=working_folder)
        archive = load_archive(run.folder, overrides=json.dumps({"model": model_keys}))
    except ConfigurationError as error:
        raise SetupError(
            f"{shown} cannot be loaded: {configuration_fault(error)} If that class is your own, "
            "name its package with --include-package."
        ) from None
    dataset_reader = archive.validation_dataset_reader
    if not (isinstance(archive.model, SpanModel) and isinstance(dataset_reader, QuestionReader)):
        raise SetupError(f"{shown} has one of AllenNLP's stock models. Use `allennlp predict`.")
    _refuse_own_steps(archive.model, dataset_reader, shown)
    text_keys = evaluation_keys(config)
    return TrainedModel(archive.model, dataset_reader, model_keys, text_keys, run.folder, packages)


def _refuse_own_steps(model: SpanModel, dataset_reader: QuestionReader, shown: Path) -> None:
    """An export cannot hold these classes, and would answer differently without them."""
    own = {
        "dataset reader": type(dataset_reader) is not QuestionReader,
        "predictor": model.default_predictor != SpanModel.default_predictor,
        "decoder": type(model.decoder) is not SpanDecoder,
    }
    if parts := [part for part, is_own in own.items() if is_own]:
        raise SetupError(
            f"{shown} has its own {' and '.join(parts)}, which an export cannot hold. "
            "Use `allennlp predict`."
        )


def _from_checkpoint(place: Path, scratch: Path, decoding: Mapping[str, Any]) -> TrainedModel:
    """Wrap a Hugging Face checkpoint in the model of encoder.jsonnet. Like transformers' pipeline,
    it abstains only when asked to."""
    text: Config = {"tokenizer": "blank:en", "token_indexers": {"tokens": {"type": "words"}}}
    keys = {
        "type": "encoder_reader",
        "encoder": {"name": str(place)},
        "text_field_embedder": {
            "type": "encoder_features",
            "token_embedders": {"tokens": {"type": "empty"}},
        },
        "decoder": {"max_answer_tokens": 30},
        "no_answer_threshold": 1,
        **decoding,
    }
    model: Any = Model.from_params(
        Params(keys).duplicate(), vocab=Vocabulary(), serialization_dir=str(scratch)
    )
    if not hasattr(model.encoder, "head"):
        raise SetupError(
            "That checkpoint has no question-answering head, so its answers would be random. "
            "Train one with training_config/encoder.jsonnet."
        )
    dataset_reader: Any = DatasetReader.from_params(
        Params(text | {"type": "questions"}).duplicate()
    )
    return TrainedModel(model, dataset_reader, keys, text, scratch)
