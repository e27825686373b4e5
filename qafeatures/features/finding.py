"""Finding a feature's function: in the library by its name, or in the user's module or file."""

import difflib
import functools
import importlib
import inspect
import pkgutil
import sys
import traceback
from collections.abc import Callable, Iterable
from pathlib import Path
from types import ModuleType

from qafeatures.errors import UserError
from qafeatures.features import library
from qafeatures.features.base import FeatureError
from qafeatures.packages import import_module


def defined(function: Callable) -> Callable:
    """The `def` behind a partial or a wrapper."""
    function = inspect.unwrap(function)
    return defined(function.func) if isinstance(function, functools.partial) else function


def functions_in(module: ModuleType) -> dict[str, Callable]:
    """The public ones that it defines, in order. Those that it imports are no part of it."""
    found = {name: defined(each) for name, each in vars(module).items() if callable(each)}
    return {
        name: vars(module)[name]
        for name, each in found.items()
        if inspect.isfunction(each) and each.__module__ == module.__name__ and name[0] != "_"
    }


@functools.cache
def library_functions() -> dict[str, Callable]:
    names = (found.name for found in pkgutil.iter_modules(library.__path__))
    modules = (importlib.import_module(f"{library.__name__}.{name}") for name in names)
    return {name: each for module in modules for name, each in functions_in(module).items()}


def find_function(reference: str) -> Callable:
    """`reference` is "module:name", or a name in the library."""
    module, _, name = reference.rpartition(":")
    known = functions_in(_import(module)) if module else library_functions()
    if name not in known:
        nearest = difflib.get_close_matches(name, known, n=1)
        hint = "" if module else " Name one of your own as module:function."
        place = f"The module {module} defines" if module else "The library has"
        raise FeatureError(
            f'{place} no feature "{name}".'
            + (f' The nearest is "{nearest[0]}".' if nearest else hint)
        )
    return known[name]


def find_named(names: Iterable[str]) -> list[str]:
    """The references for what a command line names. A file stands for all its functions."""
    found = []
    for name in names:
        if ".py:" not in f"{name}:":
            found.append(name)
            continue
        path, _, one = f"{name}:".partition(".py:")
        module = _import_file(Path(f"{path}.py"))
        if not (own := [one[:-1]] if one else list(functions_in(module))):
            raise FeatureError(f"{name} defines no public function. Write a feature in it.")
        found += (f"{module.__name__}:{each}" for each in own)
    return list(dict.fromkeys(found))


def _import_file(path: Path) -> ModuleType:
    """Under the name that it has from the working folder, if it has one, as a config needs."""
    if not path.is_file():
        raise FeatureError(f"The file {path} is missing. Check the path.")
    path = path.absolute()
    inside = path.is_relative_to(Path.cwd())
    names = path.relative_to(Path.cwd()).with_suffix("").parts if inside else ()
    if names and all(map(str.isidentifier, names)):
        module = _import(".".join(names))
    else:
        sys.path.append(str(path.parent))
        module = _import(path.stem)
    if not (module.__file__ and path.samefile(module.__file__)):
        raise FeatureError(f"Another module is already called {module.__name__}. Rename {path}.")
    return module


def _import(name: str) -> ModuleType:
    try:
        module = import_module(name)
    except UserError:
        raise
    except Exception as error:
        last = traceback.extract_tb(error.__traceback__)
        place = next((f"line {f.lineno}: " for f in last if f.name == "<module>"), "")
        cause = f"{place}{type(error).__name__}: {error}"
        raise FeatureError(f"The module {name} cannot be loaded: {cause}") from error
    # A function may import a file beside it only when it runs.
    if Path(module.__file__ or "").parent == Path.cwd() and str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    return module
