"""The user's own classes: importing them, and hashing the source that a config depends on.

A class's hash covers its definition, every top-level statement of its module that it reaches by
name, and the user's other modules that those import. Comments, docstrings, layout and unrelated
definitions are left out, so writing a second feature beside the first costs no runs.
"""

import ast
import hashlib
import importlib
import inspect
import sys
import sysconfig
from collections.abc import Iterator, Sequence
from contextlib import suppress
from importlib.util import resolve_name
from pkgutil import resolve_name as resolve_object
from types import ModuleType
from typing import Any

from allennlp.common import Registrable
from allennlp.common.plugins import discover_plugins
from allennlp.common.util import import_module_and_submodules
from allennlp.training import TrainerCallback

from qafeatures.errors import UserError
from qafeatures.study.planning.jobs import CODE, Config

#: Their versions are recorded instead.
_LIBRARIES = ("qafeatures", "allennlp", "allennlp_models", "torch")
_INSTALLED = tuple(map(sysconfig.get_path, ("stdlib", "platstdlib", "purelib", "platlib")))
_DEFINITIONS = ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef


def import_packages(packages: Sequence[str]) -> None:
    """The user's own registrations: those in the plugin files, and `--include-package`."""
    try:
        for plugin in discover_plugins():
            importlib.import_module(plugin)
        for package in packages:
            import_module_and_submodules(package)
    except ModuleNotFoundError as error:
        raise UserError(f"a plugin or an included package cannot be loaded: {error}.") from None


def code_hashes(config: Config) -> dict[str, str]:
    """By role. Callbacks are left out, since they watch a run and do not make it."""
    return {
        f"{CODE}{name}": source_hash(found)
        for name in sorted(set(_type_names(config)))
        for found in _classes_named(name)
        if _package(found.__module__) not in _LIBRARIES and not issubclass(found, TrainerCallback)
    }


def source_hash(own: type) -> str:
    sources = _sources(sys.modules[own.__module__], {own.__qualname__.partition(".")[0]}, set())
    return hashlib.sha256("\n".join(sources).encode()).hexdigest()


def _type_names(value: Any) -> Iterator[str]:
    if isinstance(value, dict) and isinstance(value.get("type"), str):
        yield value["type"]
    for part in value.values() if isinstance(value, dict) else value if type(value) is list else ():
        yield from _type_names(part)


def _classes_named(name: str) -> Iterator[type]:
    for registry in list(Registrable._registry.values()):
        if name in registry:
            yield registry[name][0]
    if "." in name:
        with suppress(ImportError, AttributeError, ValueError):
            if isinstance(found := resolve_object(name), type):
                yield found


def _sources(module: ModuleType, names: set[str] | None, seen: set[object]) -> Iterator[str]:
    """The statements that `names` reach, or all of them for None, and then what they import."""
    if (visit := (module, names and frozenset(names))) in seen:
        return
    seen.add(visit)
    try:
        statements = ast.parse(inspect.getsource(module)).body
    except (OSError, TypeError):  # compiled, or empty
        return
    if names is not None:
        statements = _reached(statements, names)
    for statement in statements:
        if isinstance(statement, ast.Import | ast.ImportFrom):
            statement.names = [a for a in statement.names if names is None or _binds(a, names)]
        if not _is_docstring(statement):
            yield ast.unparse(_without_docstrings(statement))
        for name, wanted in _imports(statement, module):
            if (other := sys.modules.get(name)) and _is_own(other, module):
                yield from _sources(other, wanted, seen)


def _reached(statements: list[ast.stmt], names: set[str]) -> list[ast.stmt]:
    """Adds to `names` all that they reach."""
    while True:
        reached = [each for each in statements if _concerns(each, names)]
        used = {name for each in reached for name in _mentioned(each)}
        if used <= names:
            return reached
        names |= used


def _concerns(statement: ast.stmt, names: set[str]) -> bool:
    """Whether it defines one of the names, or may change one, as `WORDS.add("x")` does."""
    if isinstance(statement, _DEFINITIONS):
        return statement.name in names
    if isinstance(statement, ast.Import | ast.ImportFrom):
        return any(_binds(alias, names) for alias in statement.names)
    if isinstance(statement, ast.Assign | ast.AnnAssign):
        targets = statement.targets if isinstance(statement, ast.Assign) else [statement.target]
        return any(names & _mentioned(target) for target in targets)
    return bool(names & _mentioned(statement)) or any(
        isinstance(node, ast.stmt) and node is not statement and _concerns(node, names)
        for node in ast.walk(statement)
    )


def _mentioned(tree: ast.AST) -> set[str]:
    return {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}


def _binds(alias: ast.alias, names: set[str]) -> bool:
    return alias.name == "*" or (alias.asname or _package(alias.name)) in names


def _imports(statement: ast.stmt, module: ModuleType) -> Iterator[tuple[str, set[str] | None]]:
    """Each module that it may import, and the names that it takes, or None for all."""
    for node in ast.walk(statement):
        if isinstance(node, ast.Import):
            yield from ((alias.name, None) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            source = resolve_name("." * node.level + (node.module or ""), module.__package__)
            for alias in node.names:
                yield source, None if alias.name == "*" else {alias.name}
                yield f"{source}.{alias.name}", None


def _is_own(other: ModuleType, module: ModuleType) -> bool:
    package, file = _package(other.__name__), getattr(other, "__file__", None)
    if not file or package in _LIBRARIES:
        return False
    return package == _package(module.__name__) or not file.startswith(_INSTALLED)


def _package(module: str) -> str:
    return module.partition(".")[0]


def _is_docstring(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)


def _without_docstrings(statement: ast.stmt) -> ast.stmt:
    for node in ast.walk(statement):
        if isinstance(node, _DEFINITIONS):
            node.body = [each for each in node.body if not _is_docstring(each)] or [ast.Pass()]
    return statement
