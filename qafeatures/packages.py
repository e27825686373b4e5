"""Which code the user has vouched for: the packages that they name, and what they made here.

A package is named in a plugin file, as for AllenNLP, or included by `--include-package` or
`load(include_package=...)`. A stored model may run no other code of its choosing.
"""

import hashlib
import importlib
import importlib.util
import json
import os
import pkgutil
import shlex
import sys
from collections.abc import Collection, Iterable
from pathlib import Path
from types import ModuleType

from qafeatures.errors import MissingPiece, SetupError

PLUGIN_FILE = ".allennlp_plugins"
HOME_PLUGIN_FILE = "~/.allennlp/plugins"
STOCK = ("allennlp", "allennlp_models")
#: The packages that nobody has to name.
FRAMEWORK = ("qafeatures", *STOCK)

#: What `remember` could not write down, and so knows only until the process ends.
_unwritten: set[Path] = set()


def plugins(model: Path | None = None, working_folder: bool = True) -> list[str]:
    """The packages that the plugin files name.

    Args:
        model: A model's folder. A plugin file inside it came with the model, and is ignored.
        working_folder: Whether the working folder's file counts, beside the home folder's. It
            does not for commands that only answer questions, which may be run in any folder.
    """
    files = [os.path.expanduser(HOME_PLUGIN_FILE)]
    if working_folder and not (model and Path.cwd().is_relative_to(model.resolve())):
        files.insert(0, PLUGIN_FILE)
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
    """Import the plugins, and then `included` with its public submodules, as AllenNLP does.

    Args:
        included: The names of packages. A file of features among them is not imported here.
        model, working_folder: As for `plugins`.
        but: Packages to leave out.
    """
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
    """Import a module that the user has named, from the working folder if it is nowhere else.

    That folder is searched last and only for such a module, so nothing in it can stand in for an
    installed one. A name from a stored model must pass `require_named` first.
    """
    if name in sys.modules:
        return sys.modules[name]
    importlib.invalidate_caches()
    here, spec = str(Path.cwd()), importlib.util.find_spec(name.partition(".")[0])
    is_here = not (spec and spec.origin) or spec.origin.startswith(os.path.join(here, spec.name))
    if is_here:
        sys.path.append(here)
    try:
        return importlib.import_module(name)
    except ImportError as error:
        raise cannot_import(name, error) from None
    finally:
        if is_here:
            del sys.path[-1 - sys.path[::-1].index(here)]


def cannot_import(module: str, error: ImportError) -> MissingPiece:
    """The error to raise when a module that the user has named fails to import."""
    return MissingPiece(
        f"The module {module} cannot be loaded: {error}. Install it and whatever it imports, "
        "or work in the folder that holds it."
    )


def is_inside(module: str, packages: Iterable[str]) -> bool:
    """Whether a module is one of the packages or lies in one. A `__main__` is never part of one."""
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
            f"{HOME_PLUGIN_FILE}."
        )


def remember(made: object) -> None:
    """Note that this user has made something here: a run's config, or a model's record of its code.

    Only a hash of its JSON is kept, as the name of an empty file in the user's state folder.
    """
    mark = _mark_of(made)
    try:
        mark.parent.mkdir(parents=True, exist_ok=True)
        mark.touch()
    except OSError:
        _unwritten.add(mark)


def is_own(made: object) -> bool:
    """Whether `remember` has been given exactly this, by this user on this machine."""
    return (mark := _mark_of(made)) in _unwritten or os.path.exists(mark)


def _mark_of(made: object) -> Path:
    state = os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state")
    digest = hashlib.sha256(json.dumps(made, sort_keys=True).encode()).hexdigest()
    return Path(state, "qafeatures", "made-here", digest)
