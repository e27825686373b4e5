"""Reading Python source, and the hash by which earlier releases knew a function or a class.

That hash covers the definition, every top-level statement of its module that it reaches by name,
and the user's other modules that those import. It misses data files, and helpers that are reached
indirectly, so `UserCode.digest` now decides whether code has changed. It must still be computed
exactly as it was, since it is part of stored studies' keys and of models in function format 1.
"""

import ast
import hashlib
import sysconfig
from collections.abc import Iterator
from contextlib import suppress
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import find_spec, resolve_name, spec_from_file_location
from pathlib import Path

#: Their code is never hashed, since a study records their versions.
LIBRARIES = ("qafeatures", "allennlp", "allennlp_models", "torch")
_INSTALLED = tuple(map(sysconfig.get_path, ("stdlib", "platstdlib", "purelib", "platlib")))
_DEFINITIONS = ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef


def older_hash(reference: str, effects: bool = True) -> str:
    """The hash of what "module:name" names. With `effects`, it also covers each call at the top
    level that may change a variable which it reads. Classes were hashed without."""
    module, _, name = reference.rpartition(":")
    found = _find(module)
    sources = _sources(found, {name.partition(".")[0]}, set(), effects) if found else ()
    return hashlib.sha256("\n".join(sources).encode()).hexdigest()


def _find(name: str) -> ModuleSpec | None:
    """Without importing it, so that a hash does not depend on what has run so far."""
    parent, _, last = name.rpartition(".")
    if not parent:
        with suppress(ImportError, ValueError):
            return find_spec(name) or PathFinder.find_spec(name, [str(Path.cwd())])
        return None
    package = _find(parent)
    for folder in (package and package.submodule_search_locations) or ():
        for file in (Path(folder, last, "__init__.py"), Path(folder, f"{last}.py")):
            if file.is_file():
                return spec_from_file_location(name, file)
        if Path(folder, last).is_dir():  # a namespace package
            return spec_from_file_location(name, Path(folder, last, "__init__.py"))
    return None


def _sources(
    module: ModuleSpec, names: set[str] | None, seen: set[object], effects: bool
) -> Iterator[str]:
    """The statements that `names` reach, or all of them for None, and then what they import."""
    file, visit = Path(module.origin or ""), (module.name, names and frozenset(names))
    if visit in seen or not (file.suffix == ".py" and file.is_file()):
        return
    seen.add(visit)
    statements = ast.parse(file.read_bytes()).body
    if names is not None:
        statements = _reached(statements, names, effects)
    for statement in statements:
        if isinstance(statement, ast.Import | ast.ImportFrom):
            statement.names = [a for a in statement.names if names is None or _binds(a, names)]
        if not _is_docstring(statement):
            yield ast.unparse(without_docstrings(statement))
        for name, wanted in imported_names(statement, module.parent):
            if (other := _find(name)) and _is_own(other, module):
                yield from _sources(other, wanted, seen, effects)


def _reached(statements: list[ast.stmt], names: set[str], effects: bool) -> list[ast.stmt]:
    """Adds to `names` all that they reach."""
    changed = _may_change(statements) if effects else {}
    while True:
        reached = [s for s in statements if _concerns(s, names) or names & changed.get(s, set())]
        used = {name for each in reached for name in _mentioned(each)}
        if used <= names:
            return reached
        names |= used


def _may_change(statements: list[ast.stmt]) -> dict[ast.stmt, set[str]]:
    """For each statement, the module's variables that its calls and decorators reach."""
    definitions = {each.name: each for each in statements if isinstance(each, _DEFINITIONS)}
    variables: set[str] = set()
    for statement in statements:
        for node in ast.walk(statement):
            if isinstance(node, ast.Global):
                variables.update(node.names)
            elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
                variables.update(() if isinstance(statement, _DEFINITIONS) else [node.id])
    found = {}
    for statement in statements:
        calls: list[ast.expr] = [node for node in ast.walk(statement) if isinstance(node, ast.Call)]
        if isinstance(statement, _DEFINITIONS):
            calls = statement.decorator_list
        names: set[str] = set()
        new = set().union(*map(_mentioned, calls))
        while new:
            names |= new
            new = (
                set().union(*(_mentioned(definitions[n]) for n in new & definitions.keys())) - names
            )
        found[statement] = names & variables
    return found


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


def imported_names(tree: ast.AST, package: str | None) -> Iterator[tuple[str, set[str] | None]]:
    """Each module that the code may import, and the names that it takes, or None for all."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from ((alias.name, None) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            source = resolve_name("." * node.level + (node.module or ""), package)
            for alias in node.names:
                yield source, None if alias.name == "*" else {alias.name}
                yield f"{source}.{alias.name}", None


def _is_own(other: ModuleSpec, module: ModuleSpec) -> bool:
    package, installed = _package(other.name), (other.origin or "").startswith(_INSTALLED)
    return package not in LIBRARIES and (package == _package(module.name) or not installed)


def _package(module: str) -> str:
    return module.partition(".")[0]


def _is_docstring(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)


def without_docstrings(tree: ast.AST) -> ast.AST:
    """Removes them in place."""
    for node in ast.walk(tree):
        if isinstance(node, _DEFINITIONS | ast.Module):
            node.body = [each for each in node.body if not _is_docstring(each)] or [ast.Pass()]
    return tree
