"""Each run's config: the variant's, at one tuned setting, training size and seed.

A config that would fail in every run is refused here, before anything is trained. The user's own
functions and classes that a config names are hashed here too, for the run's key.
"""

import hashlib
from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import replace
from functools import reduce
from math import ceil
from pathlib import Path
from typing import Any

from allennlp.common import Params
from allennlp.common.params import remove_keys_from_params
from allennlp.data import DatasetReader, Vocabulary
from allennlp.models import Model
from allennlp.predictors import Predictor
from allennlp.training import Trainer, TrainerCallback
from more_itertools import flatten

from qafeatures.corpus import Example
from qafeatures.data.own_code import code_of, own_classes
from qafeatures.data.reader import QuestionReader
from qafeatures.errors import UserError
from qafeatures.features.function import FunctionFeature
from qafeatures.features.source import older_hash
from qafeatures.files import content_hash
from qafeatures.models.span_model import SpanModel
from qafeatures.predictor import AnswerPredictor
from qafeatures.runtime.trust import objects_in
from qafeatures.study.planning.jobs import CODE, DECODING_DEFAULTS, Config
from qafeatures.study.planning.study_file import VariantEntry
from qafeatures.study.storage.manifest import Design, Variant
from qafeatures.study.storage.records import score_lines
from qafeatures.training.checks import SEED_KEYS, check_config
from qafeatures.training.config_file import override
from qafeatures.training.trainer import CurveTrainer

_PROBE = Example("probe", "The mill opened in 1902.", "When did the mill open?", "", ("1902",))

_SIZE_KEYS = ("dataset_reader.max_instances", "dataset_reader.sample_seed")
_THRESHOLD = "model.no_answer_threshold"
_STUDYS_OWN = (*SEED_KEYS, "trainer.cuda_device", "validation_data_path")


def checked_config(config: Config) -> Config:
    """Check a variant's config, and remove the seeds and the device, which the study sets."""
    config = deepcopy(config)
    for key in ("model", "trainer"):
        if not isinstance(config[key], dict):
            raise UserError(f"{key} must be an object.")
    for key in ("train_data_path", "validation_data_path"):
        if not (isinstance(config.get(key), str) and "://" not in config[key] and config[key]):
            raise UserError(f"a study needs the path of one local file as {key}.")
    if config.pop("distributed", None):
        raise UserError("each run of a study has one device. Remove `distributed`.")
    config["trainer"].pop("cuda_device", None)
    config = {key: value for key, value in config.items() if key not in SEED_KEYS}
    trainer = config["trainer"].get("type", Trainer.default_implementation)
    known = trainer in Trainer.list_available()  # `check_config` reports any other
    if known and not issubclass(Trainer.resolve_class_name(trainer)[0], CurveTrainer):
        raise UserError('a study needs learning curves. Set trainer.type to "curves".')
    check_config(Params(deepcopy(config)), require_files=False)
    model = Model.resolve_class_name(config["model"]["type"])[0]
    if not issubclass(model, SpanModel) and not _own_predictor(config):
        raise UserError(
            f"the model {config['model']['type']!r} has no predictor that gives character offsets, "
            "which a study needs. Use one of qafeatures' models, or a subclass of SpanModel."
        )
    return config


def require_our_predictor(config: Config) -> None:
    """Refuse a user's own predictor, which may abstain by any rule and has no threshold."""
    if predictor := _own_predictor(config):
        raise UserError(
            f'`choose_threshold` needs the predictor "answers", and not {predictor.__name__}.'
        )


def probe_predictor(config: Config) -> None:
    """Check a user's own predictor by having an untrained model answer one question."""
    predictor = _own_predictor(config)
    if not predictor:
        return
    reader = DatasetReader.from_params(Params(deepcopy(config["dataset_reader"])))
    if not isinstance(reader, QuestionReader):
        return
    needs = flatten(getattr(each, "needs", ()) for each in reader.token_indexers.values())
    probe = replace(_PROBE, features=dict.fromkeys(needs, ()))
    instances, params = reader.examples_to_instances([probe]), Params(deepcopy(config["model"]))
    remove_keys_from_params(params, ["pretrained_file"])
    model = Model.from_params(params, vocab=Vocabulary.from_instances(instances))
    try:
        score_lines([_PROBE], predictor(model, reader).predict_batch_instance(instances))
    except (UserError, KeyError) as error:
        raise UserError(
            f"a study cannot use {predictor.__name__}, whose lines must have id, answer, start "
            f"and end: {error}"
        ) from None


def describe_variants(
    entries: Sequence[VariantEntry], configs: Mapping[str, Config]
) -> list[Variant]:
    """Describe each variant. One that changes only the decoding rescores an earlier one."""

    def training(name: str) -> Config:
        model = {k: v for k, v in configs[name]["model"].items() if k not in DECODING_DEFAULTS}
        return configs[name] | {"model": model}

    variants: list[Variant] = []
    for entry in entries:
        if entry.reference and configs[entry.name] == configs[entry.reference]:
            raise UserError(
                f"variant {entry.name!r} has the same config as its reference, "
                f"{entry.reference!r}. Change it, or leave it out with `only`."
            )
        alike = (each.name for each in variants if training(each.name) == training(entry.name))
        variants.append(Variant(**entry.model_dump(exclude={"change"}), rescores=next(alike, None)))
    return variants


def _own_predictor(config: Config) -> type[Predictor] | None:
    """The model's predictor, if that is neither ours nor a stock one."""
    name = Model.resolve_class_name(config["model"]["type"])[0].default_predictor
    if not name or (name not in Predictor.list_available() and "." not in name):
        return None
    predictor = Predictor.resolve_class_name(name)[0]
    stock = predictor.__module__.partition(".")[0] in ("allennlp", "allennlp_models")
    return None if stock or predictor is AnswerPredictor else predictor


def check_variant(design: Design, base: Config, config: Config) -> None:
    """Refuse a variant whose change a key of the study would silently undo."""
    for key, owner in (_decided(design) | dict.fromkeys(design.tune, "tune")).items():
        if _value(config, key) != _value(base, key):
            raise UserError(f"it sets {key}, which `{owner}` decides for every variant alike.")
    if design.sizes and _value(config, "data_loader.type") != "length_buckets":
        raise UserError('`sizes` needs data_loader.type "length_buckets".')


def check_tuned_keys(design: Design) -> None:
    """Refuse to tune a key that the study itself decides."""
    for key in design.tune:
        if key in _STUDYS_OWN or key in _decided(design):
            raise UserError(f"{key} cannot be tuned, since the study itself decides it.")


def tuned(config: Config, setting: Mapping[str, Any]) -> Config:
    """A copy of the config with one setting of the grid."""
    return override(deepcopy(config), deepcopy(dict(setting)), "tune")


def for_run(config: Config, design: Design, size: int | None, seed: int) -> Config:
    """Give a config its seeds and, in a study with `sizes`, its sample of the training data.

    A sample is the first `size` questions of the seed's shuffle, so one seed's samples are nested.
    """
    config = config | dict.fromkeys(SEED_KEYS, seed)
    if size is None:
        return config
    trainer = config["trainer"]
    batches = (design.min_updates or 0) * (trainer.get("num_gradient_accumulation_steps") or 1)
    repeating = {
        "type": "qafeatures.data.repeating.RepeatingLoader",
        "min_batches": ceil(batches / max(1, trainer.get("num_epochs", 20))),
    }
    return config | {
        "dataset_reader": config["dataset_reader"] | {"max_instances": size, "sample_seed": seed},
        "data_loader": config["data_loader"] | repeating,
        "validation_data_loader": config.get("validation_data_loader") or config["data_loader"],
    }


def _decided(design: Design) -> dict[str, str]:
    """The config keys that the study decides, each with the key of the study file that does."""
    owned = dict.fromkeys(_SIZE_KEYS if design.sizes else (), "sizes")
    return owned | ({_THRESHOLD: "choose_threshold"} if design.choose_threshold else {})


def _value(config: Config, key: str) -> Any:
    def step(part: Any, name: str) -> Any:
        if isinstance(part, list) and name.isdecimal() and int(name) < len(part):
            return part[int(name)]
        return part.get(name) if isinstance(part, dict) else None

    return reduce(step, key.split("."), config)


#: How the role starts of the hash of all that a function or a class depends on.
READS = "reads."


def code_hashes(config: Config) -> dict[str, str]:
    """Two hashes for each function and class of the user's, from the files as they are now.

    "reads.NAME" covers the user's modules that it imports and the data files that it opens.
    "code.NAME" is the narrower hash that the keys of stored runs hold. Callbacks are left out,
    since they watch a run and do not make it.
    """
    hashes: dict[str, str] = {}

    def add(role: str, *parts: str) -> None:
        """A config may name one function several times, with different options."""
        hashes[role] = hashlib.sha256(" ".join([hashes.get(role, ""), *parts]).encode()).hexdigest()

    for keys in objects_in(config):
        if keys.get("type") == "function" and ":" in (name := keys.get("function", "")):
            feature = FunctionFeature(name, keys.get("options"))
            files = (content_hash(Path(path)) for path in feature.named_paths().values())
            add(CODE + name, older_hash(name), *files)
            if feature.code:
                add(READS + name, feature.code.digest())
    for each in own_classes(config):
        if not issubclass(each.kind, TrainerCallback):
            reference = f"{each.kind.__module__}:{each.kind.__qualname__}"
            hashes[CODE + each.name] = older_hash(reference, effects=False)
            if code := code_of([each, *own_classes(each.keys)]):
                add(READS + each.name, code.digest())
    return hashes
