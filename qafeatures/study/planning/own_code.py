"""Hashing the user's own functions and classes that a config names."""

from collections.abc import Iterator
from contextlib import suppress
from pkgutil import resolve_name
from typing import Any

from allennlp.common import Registrable
from allennlp.training import TrainerCallback

from qafeatures.features.finding import find_function
from qafeatures.features.source import is_users, source_hash
from qafeatures.study.planning.jobs import CODE, Config


def code_hashes(config: Config) -> dict[str, str]:
    """By role. Callbacks are left out, since they watch a run and do not make it."""
    return {
        f"{CODE}{role}": source_hash(found.__module__, name)
        for role, found, name in _named(config)
        if is_users(found) and not (isinstance(found, type) and issubclass(found, TrainerCallback))
    }


def _named(value: Any, key: object = None) -> Iterator[tuple[str, Any, str]]:
    """Any string may name a class, since AllenNLP takes a bare name for `{type: NAME}`."""
    if isinstance(value, dict | list):
        if isinstance(value, dict) and value.get("type") == "function" and "function" in value:
            reference = value["function"]
            yield reference, find_function(reference), reference.rpartition(":")[2]
        for inner, part in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _named(part, inner)
    elif isinstance(value, str):
        classes = [each[value][0] for each in list(Registrable._registry.values()) if value in each]
        if key == "type" and "." in value:
            with suppress(ImportError, AttributeError, ValueError):
                classes.append(resolve_name(value))
        yield from ((value, each, each.__qualname__) for each in classes if isinstance(each, type))
