"""A model's own copy of the user's modules and data files: making it, and running it.

The copy keeps the files' places relative to each other, so a path built from `__file__` works as it
is. Any other path to a copied file, whether relative, absolute or under `~`, is redirected to the
copy while the code runs.
"""

import atexit
import builtins
import functools
import hashlib
import io
import os
import shutil
import sqlite3
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from importlib.machinery import ModuleSpec
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
from pydantic import BaseModel

from qafeatures.archive_format import asset_path
from qafeatures.errors import SetupError
from qafeatures.features.base import FeatureError
from qafeatures.features.user_code import RUNNING, UserCode, location_of, path_hash, usual_spec
from qafeatures.files import atomic_path, cache_directory

#: A data file of more bytes than this is checked by its hash, but is not copied into each model.
LARGEST_COPIED = 50_000_000
#: The functions through which Python code reaches a file. Each takes the path first.
_REDIRECTED = {
    builtins: ("open",),
    io: ("open",),
    os: ("stat", "listdir", "scandir"),
    sqlite3: ("connect",),
    np: ("loadtxt", "genfromtxt"),
}


class Listing(BaseModel):
    """What a copy holds. Its files are named by their paths inside its folder."""

    #: Each module's file, or its folder if it is a namespace package.
    modules: dict[str, str]
    #: The SHA-256 of each file, whether it is a module or data.
    files: dict[str, str]
    #: The ways in which the code may name each data file.
    spellings: dict[str, list[str]]
    #: The SHA-256 of each file that was too large to copy, by its path.
    large_files: dict[str, str]

    @property
    def name(self) -> str:
        """That of its folder among a model's assets."""
        return f"code-{hashlib.sha256(self.model_dump_json().encode()).hexdigest()[:16]}"


def copy_code(code: UserCode, model: Path) -> Listing:
    """Copy the modules and data files that `code` depends on into a model's assets."""
    large = {file for file in code.files if file.stat().st_size > LARGEST_COPIED}
    data = sorted(code.files - large)
    paths = [*code.sources.values(), *data]
    base = os.path.commonpath([path.parent for path in paths])
    names = {path: path.relative_to(base).as_posix() for path in paths}
    listing = Listing(
        modules={module: names[path] for module, path in sorted(code.sources.items())},
        files={names[path]: path_hash(path) for path in sorted(paths) if path.is_file()},
        spellings={names[file]: _spellings(file) for file in data},
        large_files={str(file): path_hash(file) for file in sorted(large)},
    )
    copy_files(listing, Path(base), asset_path(model, listing.name))
    return listing


def copy_files(listing: Listing, source: Path, target: Path) -> None:
    """Only the listed files, and only if each is as listed. Those that are there already stay."""
    for name, expected in listing.files.items():
        if os.path.isabs(name) or ".." in Path(name).parts or path_hash(source / name) != expected:
            raise SetupError(
                f"{source / name} is missing, or is not the file that the model was trained with. "
                "Copy the model again. To change a feature, train a new model."
            )
        if path_hash(target / name) != expected:
            with atomic_path(target / name) as partial:
                shutil.copyfile(source / name, partial)


def _spellings(file: Path) -> list[str]:
    found = [file.as_posix(), Path(os.path.relpath(file)).as_posix()]
    if file.is_relative_to(Path.home()):
        found.append(f"~/{file.relative_to(Path.home()).as_posix()}")
    return found


class CopiedCode(UserCode):
    """Runs a model's copy, and refuses any module or data file of the user's that is not in it.

    Args:
        listing: What the copy holds.
        source: The folder that holds it.
        model: The model's folder.
    """

    def __init__(self, listing: Listing, source: Path, model: Path | None = None) -> None:
        self.listing = listing
        # An archive's unpacked folder is deleted once it has loaded, so the code runs elsewhere.
        self.home = _running_place(listing, source)
        super().__init__(model=model)
        for module, name in listing.modules.items():
            self._add_source(module, self.home / name)
        for name in listing.spellings:
            self.add_file(self.home / name)
        self._expected = {*listing.files.values(), *listing.large_files.values()}
        self._unexpected: list[Path] = []
        self._redirections = functools.cache(self._redirections_from)

    def __reduce__(self) -> tuple[type, tuple]:
        return CopiedCode, (self.listing, self.home, self.model)

    @contextmanager
    def running(self) -> Iterator[None]:
        try:
            with super().running(), _redirecting(bool(self.listing.spellings)):
                yield
        finally:  # not raised where the file is opened, since the code might catch it
            self._refuse_unexpected()

    def path_for(self, path: str | Path) -> str | Path:
        with self.running():
            found = self.redirect(path)
            if os.path.isfile(found):
                self.notice(Path(os.path.abspath(found)), is_listing=False)
        return Path(found) if isinstance(path, Path) else found

    def redirect(self, path: Any) -> Any:
        """The copy of the file or folder that `path` named in training, or else `path` itself."""
        if not isinstance(path, str | os.PathLike):
            return path
        return self._redirections(os.getcwd()).get(os.path.abspath(os.path.expanduser(path)), path)

    def find_spec(self, name: str, path: Sequence[str] | None) -> ModuleSpec | None:
        if name in self.sources:
            return super().find_spec(name, path)
        if self._is_users(name, location_of(spec := usual_spec(name, path))):
            raise ModuleNotFoundError(
                f"{name} was not imported when the model was trained, so the model has no copy of "
                "it. Import it at the top of the feature's module, and train again",
                name=name,
            )
        return spec

    def notice(self, path: Path, is_listing: bool) -> None:
        if is_listing or path.is_relative_to(self.home) or not self._is_dependency(path):
            return
        if path.is_file() and path_hash(path) not in self._expected:
            self._unexpected.append(path)

    def _add_lazy_imports(self) -> None:
        """The listing has them all."""

    def _refuse_unexpected(self) -> None:
        if not self._unexpected:
            return
        path, self._unexpected = self._unexpected[0], []
        names = {
            PurePosixPath(each).name for each in (*self.listing.large_files, *self.listing.files)
        }
        if path.name in names:
            raise FeatureError(
                f"{path} has changed since this model was trained. Restore it, or train again."
            )
        raise FeatureError(
            f"A feature opens {path}, which it did not open when it was first tried, so the model "
            "has no copy of it. Read it at the top of the module, or name it or its folder in a "
            'parameter that ends in "_file". Then train again.'
        )

    def _redirections_from(self, working_folder: str) -> dict[str, str]:
        """From each absolute path that means a data file, or a folder that its path names."""
        table = {}
        for name, spellings in self.listing.spellings.items():
            for spelling in map(PurePosixPath, spellings):
                copy = PurePosixPath(name)
                while copy.name and copy.name == spelling.name:
                    original = os.path.join(working_folder, os.path.expanduser(spelling))
                    table[os.path.normpath(original)] = str(self.home / copy)
                    copy, spelling = copy.parent, spelling.parent
        return table


def _running_place(listing: Listing, source: Path) -> Path:
    place = cache_directory().resolve() / "code" / listing.name
    try:
        copy_files(listing, source, place)
    except OSError:  # the cache may be read-only
        place = Path(tempfile.mkdtemp()).resolve()
        atexit.register(shutil.rmtree, place, ignore_errors=True)
        copy_files(listing, source, place)
    for name in set(listing.modules.values()) - listing.files.keys():
        (place / name).mkdir(parents=True, exist_ok=True)
    return place


@contextmanager
def _redirecting(is_needed: bool) -> Iterator[None]:
    """Other threads call the wrappers too for that while, and get just what they asked for."""
    places = [(module, name) for module, names in _REDIRECTED.items() for name in names]
    originals = {place: getattr(*place) for place in places if is_needed}
    for (module, name), original in originals.items():
        setattr(module, name, _redirected(original))
    try:
        yield
    finally:
        for (module, name), original in originals.items():
            setattr(module, name, original)


@functools.cache
def _redirected(function: Callable) -> Callable:
    @functools.wraps(function)
    def wrapper(*arguments: Any, **keywords: Any) -> Any:
        if arguments and isinstance(code := RUNNING.get(), CopiedCode):
            arguments = (code.redirect(arguments[0]), *arguments[1:])
        return function(*arguments, **keywords)

    return wrapper
