"""Evaluating a config and its `-o` overrides, with a one-line message for each fault."""

import difflib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from allennlp.common import Params
from allennlp.common.params import parse_overrides, with_overrides

from qafeatures.errors import SetupError


def read_config(path: str | os.PathLike[str], overrides: str = "") -> dict[str, Any]:
    """The jsonnet config at `path`, with the text of `-o` applied to it."""
    if os.path.isdir(path):
        raise SetupError(f"{path} is a folder. Name a config file.")
    with _jsonnet_errors(os.fspath(path)):
        config = Params.from_file(path).params
    if not isinstance(config, dict):
        raise SetupError(f"{path} is not a config: it must evaluate to an object.")
    if "model" not in config and config.keys() & {"base", "variants"}:
        raise SetupError(f"{path} is a study, not one run. Give it to `qafeatures study`.")
    return overridden(config, overrides)


def overridden(config: dict[str, Any], overrides: str) -> dict[str, Any]:
    """`config`, with the text of `-o` applied to it."""
    return override(config, read_overrides(overrides), "-o")


def read_overrides(overrides: str) -> dict[str, Any]:
    """The dotted keys and their values in the text of `-o`."""
    changes = evaluate(overrides, "-o")
    if not isinstance(changes, dict):
        raise SetupError("""-o takes an object, such as '{"trainer.num_epochs": 3}'.""")
    return changes


def evaluate(jsonnet: str, source: str) -> Any:
    """Evaluate jsonnet text, whose `std.extVar` reads the environment. Errors name `source`."""
    with _jsonnet_errors(source):
        return parse_overrides(jsonnet)


def override(config: dict[str, Any], changes: dict[str, Any], source: str) -> dict[str, Any]:
    """`config`, with one value replaced for each dotted key of `changes`. Errors name `source`."""
    for key in changes:
        _check_parents(config, key, source)
    try:
        return with_overrides(config, changes)
    except ValueError as error:
        raise SetupError(f"{source} cannot be applied: {error}. Check those keys.") from None


def _check_parents(config: dict[str, Any], key: str, source: str) -> None:
    """Refuse a dotted key whose parents are not in `config`. Its last part may be new."""
    *parents, _ = key.split(".")
    level: Any = config
    sets = f'{source} sets "{key}"'
    for depth, name in enumerate(parents):
        children = {str(n): each for n, each in enumerate(level)} if type(level) is list else level
        if name not in children:
            nearest = difflib.get_close_matches(name, children, n=1)
            fix = f'The nearest is "{nearest[0]}"' if nearest else "Give the whole object instead"
            missing = ".".join(parents[: depth + 1])
            raise SetupError(f'{sets}, but the config has no "{missing}". {fix}.')
        level = children[name]
        if not isinstance(level, dict | list):
            parent = ".".join(parents[: depth + 1])
            raise SetupError(f'{sets}, but "{parent}" holds no keys. Set it as a whole.')


@contextmanager
def _jsonnet_errors(source: str) -> Iterator[None]:
    try:
        yield
    except UnicodeError:
        raise SetupError(f"{source} is not UTF-8 text. Name a jsonnet or JSON config.") from None
    except RuntimeError as error:
        cause, *trace = str(error).strip().splitlines()
        cause = cause.removeprefix("STATIC ERROR: ").removeprefix("RUNTIME ERROR: ").rstrip(".")
        place = next((f" (at {line.split()[0]})" for line in trace if ":" in line), "")
        raise SetupError(f"jsonnet cannot evaluate {source}: {cause}{place}.") from None
