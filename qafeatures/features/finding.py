"""Finding a feature's function: in the library by its name, or in the user's module or file."""

import difflib
import functools
import importlib
import inspect
import pkgutil
import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from types import ModuleType

from qafeatures.features import library
from qafeatures.features.base import FeatureError
from qafeatures.packages import import_module


def functions_in(module: ModuleType) -> dict[str, Callable]:
    """The public ones that it defines, in order. Those that it imports are no part of it."""
    return {
        name: each
        for name, each in vars(module).items()
        if inspect.isfunction(inspect.unwrap(each) if callable(each) else each)
        and each.__module__ == module.__name__
        and not name.startswith("_")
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


def find_named(names: Iterable[str]) -> dict[str, Callable]:
    """By reference, what a command line names: references, and files that stand for all theirs."""
    found: dict[str, Callable] = {}
    for name in names:
        if name.endswith(".py"):
            module = _import_file(Path(name))
            if not (functions := functions_in(module)):
                raise FeatureError(f"{name} defines no public function. Write a feature in it.")
            found |= {f"{module.__name__}:{each}": functions[each] for each in functions}
        else:
            found[name] = find_function(name)
    return found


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


def _import(module: str) -> ModuleType:
    try:
        return import_module(module)
    except (SyntaxError, NameError, TypeError, AttributeError, ValueError) as error:
        cause = f"{type(error).__name__}: {error}"
        raise FeatureError(f"The module {module} cannot be loaded. {cause}") from error
