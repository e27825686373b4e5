"""Hashing the user's own functions and classes that a config names."""

import hashlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from allennlp.common import Registrable
from allennlp.training import TrainerCallback

from qafeatures.features.function import FunctionFeature
from qafeatures.features.source import is_users, source_hash
from qafeatures.study.planning.jobs import CODE, Config


def code_hashes(config: Config, study: Path | None = None) -> dict[str, str]:
    """By role. Callbacks are left out, since they watch a run and do not make it."""
    hashes: dict[str, str] = {}
    for key, value in _entries(config):
        if isinstance(value, dict) and value.get("type") == "function":
            if ":" in value.get("function", ""):
                own = FunctionFeature(value["function"], value.get("options"))
                role = f"{CODE}{own.reference}"  # which a config may name with several options
                # From the file as it is now, so that an edit during a study is noticed.
                source = source_hash(value["function"].partition(":")[0], own.name, effects=True)
                parts = [hashes.get(role, ""), source, *own.file_hashes()]
                hashes[role] = hashlib.sha256(" ".join(parts).encode()).hexdigest()
        elif isinstance(value, str):
            for each in _classes(key, value):
                if is_users(each) and not issubclass(each, TrainerCallback):
                    hashes[f"{CODE}{value}"] = source_hash(each.__module__, each.__qualname__)
    return hashes


def _entries(value: Any, key: object = None) -> Iterator[tuple[object, Any]]:
    yield key, value
    if isinstance(value, dict | list):
        for inner, part in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _entries(part, inner)


def _classes(key: object, value: str) -> list[type]:
    """Any string may name one, since AllenNLP takes a bare name for `{type: NAME}`."""
    found = [each[value][0] for each in list(Registrable._registry.values()) if value in each]
    if key == "type" and "." in value:
        with suppress(ImportError, AttributeError, ValueError):
            found.append(resolve_name(value))
    return [each for each in found if isinstance(each, type)]
