"""Finding a feature's function: in the library by its name, or in the user's module or file.

A reference is what a config calls a function: "bigram_match" for one of the library's, and
"module:name" for one of the user's.
"""

import difflib
import functools
import importlib
import inspect
import pkgutil
import sys
from collections import defaultdict
from collections.abc import Callable, Mapping
from importlib.machinery import PathFinder
from pathlib import Path
from types import ModuleType
from typing import Any

from qafeatures.features import library
from qafeatures.features.base import FeatureError
from qafeatures.features.user_code import UserCode, is_library, location_of, usual_spec
from qafeatures.packages import FRAMEWORK, import_module, is_inside

#: The imports that can be used again, by module and folder.
_imports: dict[tuple[str, Path | None], list[UserCode]] = defaultdict(list)
#: The functions that no file defines, by the references that `hold` gave them.
_held: dict[str, Callable] = {}
_HELD = "unsaved_function_"


def module_of(reference: object) -> str | None:
    """The user's module that a reference names, if it names one."""
    module = reference.rpartition(":")[0] if isinstance(reference, str) else ""
    return module if module and not is_inside(module, FRAMEWORK) else None


def label_of(reference: str, options: Mapping[str, Any] | None) -> str:
    """Tells apart the features of one config. Stored models name a file by it."""
    return f"{reference} {sorted((options or {}).items())!r}"


def defined(function: Callable) -> Callable:
    """The `def` behind a partial or a wrapper."""
    function = inspect.unwrap(function)
    return defined(function.func) if isinstance(function, functools.partial) else function


def functions_in(module: ModuleType) -> dict[str, Callable]:
    """The public functions that a module defines, in order, without those that it imports."""
    found = {name: defined(each) for name, each in vars(module).items() if callable(each)}
    return {
        name: vars(module)[name]
        for name, each in found.items()
        if inspect.isfunction(each) and each.__module__ == module.__name__ and name[0] != "_"
    }


@functools.cache
def library_functions() -> dict[str, Callable]:
    """The built-in features, by name."""
    names = (found.name for found in pkgutil.iter_modules(library.__path__))
    modules = (importlib.import_module(f"{library.__name__}.{name}") for name in names)
    return {name: each for module in modules for name, each in functions_in(module).items()}


def hold(function: Callable) -> str:
    """A reference that works only in this process, for a function that no file defines."""
    _held[reference := f"{_HELD}{id(function)}"] = function
    return reference


def is_held(reference: object) -> bool:
    """Whether `hold` made this reference."""
    return isinstance(reference, str) and reference.startswith(_HELD) and ":" not in reference


def find_function(reference: str, code: UserCode | None = None) -> Callable:
    """The function that a reference names. `code` imports a module of the user's."""
    if reference in _held:
        return _held[reference]
    if is_held(reference):
        raise FeatureError(
            "This reader has a feature that was in no file, so it runs only in the process that "
            "made it. Move the function to a .py file, and adapt again."
        )
    module, _, name = reference.rpartition(":")
    load = code.import_module if code else import_module
    loaded = load(module) if module else None
    known = functions_in(loaded) if loaded else library_functions()
    if name not in known:
        nearest = difflib.get_close_matches(name, known, n=1)
        hint = "" if module else " Name one of your own as module:function."
        file = f" ({path})" if (path := getattr(loaded, "__file__", None)) else ""
        place = f"The module {module}{file} defines" if module else "The library has"
        raise FeatureError(
            f'{place} no feature "{name}".'
            + (f' The nearest is "{nearest[0]}".' if nearest else hint)
        )
    return known[name]


def reference_to(function: Callable) -> str | None:
    """What a config would call this function, or None if no module's file defines it."""
    if name := next((n for n, each in library_functions().items() if each is function), None):
        return name
    module = sys.modules.get(getattr(defined(function), "__module__", ""))
    if not module or module.__name__ == "__main__" or not getattr(module, "__file__", None):
        return None
    code = getattr(defined(function), "__code__", None)
    if not code or code.co_filename != module.__file__:
        return None
    names = (name for name, each in functions_in(module).items() if each is function)
    return next((f"{module.__name__}:{name}" for name in names), None)


def code_for(module: str, label: str = "", folder: Path | None = None) -> UserCode:
    """A private import of a module, as its file is now, for the feature with this label.

    Features share an import only while none of them has loaded anything more as it ran. So what a
    feature is seen to depend on never varies with the features that ran before it.
    """
    if module == "__main__":
        raise FeatureError(
            "A study or a saved model needs its feature to be in a file of its own, and __main__ "
            'is a notebook or a running script. Move it to ideas.py, say, and name "ideas:NAME".'
        )
    folder = folder or folder_of(module)
    known = _imports[module, folder]
    known[:] = [code for code in known if not code.is_stale()]
    for user in label, None:
        if code := next((each for each in known if each.used_by == user), None):
            return code
    code = UserCode(folder)
    code.import_module(module)
    known.append(code)
    return code


def file_of(module: str) -> Path | None:
    """The file of a module of the user's, found without importing it. An installed one has none.

    The working folder comes last, so that nothing in it stands in for a module that Python finds.
    """
    package, *inner = module.split(".")
    usual = location_of(usual_spec(package))
    if usual and is_library(usual):
        return None
    folders = [usual.parents[usual.stem == "__init__"]] if usual else []
    paths = (folder.joinpath(package, *inner) for folder in (*folders, Path.cwd()))
    files = (file for path in paths for file in (path / "__init__.py", Path(f"{path}.py")))
    return next(filter(Path.is_file, files), None)


def folder_of(module: str, file: Path | None = None) -> Path | None:
    """The folder from which a module of the user's is imported, given its file if that is known."""
    file = file or file_of(module)
    return file and file.parents[module.count(".") + (file.stem == "__init__")]


def has_module(module: str) -> bool:
    """Whether the user has a module or package of this top-level name, here or installed."""
    package = module.partition(".")[0]
    return bool(usual_spec(package) or PathFinder.find_spec(package, [str(Path.cwd())]))


def is_installed(module: str) -> bool:
    """Whether its top-level name is taken by Python itself or by an installed package."""
    spec = usual_spec(module.partition(".")[0])
    return is_inside(module, FRAMEWORK) or bool(spec and is_library(location_of(spec)))


def module_at(file: Path) -> tuple[str, Path]:
    """A file's module name and the folder from which it has that name.

    That is the working folder if it can be, since a config then needs nothing more to find it.
    """
    if not file.is_file():
        raise FeatureError(f"The file {file} is missing. Check the path.")
    path, here = file.absolute(), Path.cwd()
    names = path.relative_to(here).with_suffix("").parts if path.is_relative_to(here) else ()
    if not (names and all(map(str.isidentifier, names))):
        names, here = (path.stem,), path.parent
    if is_installed(names[0]) and not is_library(path):
        raise FeatureError(f"Another module is already called {names[0]}. Rename {file}.")
    return ".".join(names), here
