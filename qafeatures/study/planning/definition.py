"""Evaluating a study file and the command's overrides into one config for each variant."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from qafeatures.errors import UserError
from qafeatures.study.planning.jobs import Config
from qafeatures.study.planning.schema import ConfigChange, StudyFile
from qafeatures.training.config_file import evaluate, override, read_overrides

_PARTS = {"dataset_reader", "model", "trainer"}


class Definition:
    """An override whose first part is a key of the study file goes to the study, and any other
    to the base config. The file sees both, so what it derives from `$.base` follows them."""

    def __init__(self, path: Path, overrides: str = "") -> None:
        self._folder = path.parent
        given = read_overrides(overrides)
        own = {k: v for k, v in given.items() if k.partition(".")[0] in StudyFile.model_fields}
        self._overrides = {key: value for key, value in given.items() if key not in own}

        content = _load(path)
        changed = override({"held_out": {}} | content, own, "-o")
        patch = {name: changed[name] for name in {key.partition(".")[0] for key in own}}
        self.study = _validate(path, _load(path, patch) if patch else content)
        base = self._read(self.study.base)
        if absent := _PARTS - base.keys():
            raise UserError(f"{path}: base must be a whole config, and has no {min(absent)}.")
        self._base = override(base, self._overrides, "-o")
        if self._overrides:
            self.study = _validate(path, _load(path, patch | {"base": self._base}))

    def config(self, changes: Sequence[ConfigChange]) -> Config:
        """The base with each change in turn. A whole config that comes first replaces it."""
        config = self._base
        for position, change in enumerate(map(self._read, changes)):
            if _is_whole(change):
                change = override(change, self._overrides, "-o")
                config = _merge(config, change) if position else change
            else:
                dotted = {key: value for key, value in change.items() if "." in key}
                nested = {key: value for key, value in change.items() if key not in dotted}
                config = override(_merge(config, nested), dotted, "its change")
        return config

    def _read(self, change: ConfigChange) -> Config:
        return _load(self._folder / change) if isinstance(change, str) else change


def _is_whole(change: Config) -> bool:
    """A mere change may touch every part of a config, but does not say what each part is."""
    typed = (change.get(key) for key in ("dataset_reader", "validation_dataset_reader", "model"))
    return change.keys() >= {"train_data_path", "data_loader", "trainer"} and all(
        isinstance(part, dict) and "type" in part for part in typed
    )


def _merge(original: Config, change: Config) -> Config:
    merged = dict(original)
    for key, value in change.items():
        both_objects = isinstance(value, dict) and isinstance(original.get(key), dict)
        merged[key] = _merge(original[key], value) if both_objects else value
    return merged


def _load(path: Path, patch: Mapping[str, Any] | None = None) -> Config:
    if not path.is_file():
        raise UserError(f"there is no file {path}.")
    source = f"(import {json.dumps(str(path.absolute()), ensure_ascii=False)})"
    if patch:
        source += f" + {json.dumps(patch, ensure_ascii=False)}"
    content = evaluate(source, str(path))
    if not isinstance(content, dict):
        raise UserError(f"{path} must give one object, in braces.")
    return content


def _validate(path: Path, content: Config) -> StudyFile:
    if "base" not in content:
        raise UserError(f"{path} is no study file: it needs `base`, the config to vary.")
    try:
        return StudyFile.model_validate({"name": path.stem} | content)
    except ValidationError as error:
        faults = (
            f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}".removeprefix(": ")
            .replace("Value error, ", "")
            .replace("Extra inputs are not permitted", "no such key")
            for fault in error.errors()
        )
        raise UserError(f"{path}: {'; '.join(faults)}.") from None
