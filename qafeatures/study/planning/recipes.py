"""A variant's config at each training size and tuned setting."""

from collections.abc import Mapping
from copy import deepcopy
from functools import reduce
from math import ceil
from typing import Any

from qafeatures.errors import UserError
from qafeatures.study.planning.jobs import Config
from qafeatures.study.storage.manifest import Design
from qafeatures.training.checks import SEED_KEYS
from qafeatures.training.config_file import override

_SIZE_KEYS = ("dataset_reader.max_instances", "dataset_reader.sample_seed")
_THRESHOLD = "model.no_answer_threshold"
_STUDYS_OWN = (*SEED_KEYS, "trainer.cuda_device", "validation_data_path")


def check_variant(design: Design, base: Config, config: Config) -> None:
    """Refuse a variant whose change a key of the study would silently undo."""
    for key, owner in (_decided(design) | dict.fromkeys(design.tune, "tune")).items():
        if _value(config, key) != _value(base, key):
            raise UserError(f"it sets {key}, which `{owner}` decides for every variant alike.")
    if design.sizes and _value(config, "data_loader.type") != "length_buckets":
        raise UserError('`sizes` needs data_loader.type "length_buckets".')


def check_tuned_keys(design: Design) -> None:
    for key in design.tune:
        if key in _STUDYS_OWN or key in _decided(design):
            raise UserError(f"{key} cannot be tuned, since the study itself decides it.")


def tuned(config: Config, setting: Mapping[str, Any]) -> Config:
    return override(deepcopy(config), deepcopy(dict(setting)), "tune")


def for_run(config: Config, design: Design, size: int | None, seed: int) -> Config:
    """A sample is the first `size` questions of the seed's shuffle, so the samples are nested."""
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
    """The config's keys that a key of the study decides, each with that key."""
    owned = dict.fromkeys(_SIZE_KEYS if design.sizes else (), "sizes")
    return owned | ({_THRESHOLD: "choose_threshold"} if design.choose_threshold else {})


def _value(config: Config, key: str) -> Any:
    def step(part: Any, name: str) -> Any:
        if isinstance(part, list) and name.isdecimal() and int(name) < len(part):
            return part[int(name)]
        return part.get(name) if isinstance(part, dict) else None

    return reduce(step, key.split("."), config)
