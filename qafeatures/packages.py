"""The user's own code: which packages they named, and importing those.

A package is named in a plugin file, as for AllenNLP, or included: by `--include-package` or
`load(include_package=...)`. A stored model may run no other code of its choosing.
"""

import importlib
import os
import pkgutil
import shlex
import sys
from collections.abc import Collection, Iterable
from pathlib import Path
from types import ModuleType

from qafeatures.errors import MissingPiece, SetupError

PLUGIN_FILE = ".allennlp_plugins"
STOCK = ("allennlp", "allennlp_models")
#: The packages that nobody has to name.
FRAMEWORK = ("qafeatures", *STOCK)


def plugins(model: Path | None = None, working_folder: bool = True) -> list[str]:
    """Those in the working and the home folder. A file that came with `model` is a stranger's."""
    files = [PLUGIN_FILE, os.path.expanduser("~/.allennlp/plugins")]
    if not working_folder or (model and Path.cwd().is_relative_to(model.resolve())):
        del files[0]
    names = []
    for file in filter(os.path.isfile, files):
        try:
            names += Path(file).read_text(encoding="utf-8-sig").split()
        except UnicodeError:
            raise SetupError(f"{file} is not UTF-8 text. Save it as that.") from None
    return names


def import_packages(
    included: Iterable[str] = (),
    model: Path | None = None,
    but: Collection[str] = (),
    working_folder: bool = True,
) -> None:
    """The plugins, then `included` with its public submodules, as AllenNLP imports them."""
    for plugin in plugins(model, working_folder):
        if not is_inside(plugin, but):
            import_module(plugin)
    for package in included:
        if not (is_inside(package, but) or package.endswith(".py")):
            _import_tree(package)


def _import_tree(package: str) -> None:
    for found in pkgutil.iter_modules(getattr(import_module(package), "__path__", [])):
        if not found.name.startswith(("_", "test")):
            _import_tree(f"{package}.{found.name}")


def import_module(name: str) -> ModuleType:
    """From the working folder too. A name from a stored model must pass `require_named` first."""
    if name in sys.modules:
        return sys.modules[name]
    here = str(Path.cwd())
    sys.path.insert(0, here)
    importlib.invalidate_caches()
    try:
        return importlib.import_module(name)
    except ImportError as error:
        raise MissingPiece(
            f"The module {name} cannot be loaded: {error}. Install it and whatever it imports, "
            "or work in the folder that holds it."
        ) from None
    finally:
        sys.path.remove(here)


def is_inside(module: str, packages: Iterable[str]) -> bool:
    """A package's `__main__` is a program, and no part of it."""
    is_program = "__main__" in module.split(".")
    return any(
        module == package or (module.startswith(f"{package}.") and not is_program)
        for package in packages
    )


def require_named(module: str, named: Iterable[str], use: str = "runs code from") -> None:
    """Refuse a module that a stored model asks for, unless it lies in one of `named`."""
    if not is_inside(module, named):
        shown = module if module.isprintable() else repr(module)
        raise SetupError(
            f"This model {use} the module {shown}. If you trust it, add --include-package "
            f"{shlex.quote(shown)} (in Python, include_package={module!r}), or name it in "
            f"{PLUGIN_FILE}."
        )
