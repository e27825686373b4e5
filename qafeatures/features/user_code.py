"""Importing the user's modules privately, and watching what they depend on.

A feature depends on each of the user's modules that it imports and each data file that it opens,
however it reaches them. To see all of those, its module is imported afresh, with an import hook and
an audit hook listening. The modules are in `sys.modules` only while their own code runs, so an
edited file takes effect at once, and two versions of one module can work in the same process.
"""

import ast
import functools
import hashlib
import importlib
import inspect
import os
import sys
import sysconfig
import threading
import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import source_from_cache, spec_from_file_location
from pathlib import Path
from types import CodeType, ModuleType

from qafeatures.errors import UserError
from qafeatures.features.base import FeatureError
from qafeatures.features.source import imported_names, without_docstrings
from qafeatures.files import file_hash
from qafeatures.packages import FRAMEWORK, cannot_import

#: The code that this thread is running, if any.
RUNNING: ContextVar["UserCode | None"] = ContextVar("running", default=None)
#: All threads share `sys.modules`.
_ONE_AT_A_TIME = threading.RLock()

_LIBRARY_FOLDER_NAMES = {"site-packages", "dist-packages", "nltk_data"}
_SYSTEM_FOLDERS = ("/etc", "/proc", "/sys", "/System", "/Library")
_CACHE_VARIABLES = ("QAFEATURES_CACHE", "XDG_CACHE_HOME", "HF_HOME", "TORCH_HOME", "NLTK_DATA")


class UserCode:
    """One private import of the user's modules, with all that they have been seen to depend on.

    Args:
        folder: Where to look for modules before `sys.path`. Installed libraries still come first.
        model: The folder of the model that the code belongs to. Its files are not dependencies.
    """

    def __init__(self, folder: Path | None = None, model: Path | None = None) -> None:
        self.folder, self.model = folder, model
        #: Each module's file by its name, or its folder if it is a namespace package.
        self.sources: dict[str, Path] = {}
        #: The data files that it has opened.
        self.files: set[Path] = set()
        #: The label of the feature whose trial has added to those, if one has.
        self.used_by: str | None = None
        self._modules: dict[str, ModuleType] = {}
        self._search_path = [str(folder)] if folder else []
        #: The packages that were asked for by name. They are the user's even if they are installed.
        self._packages: set[str] = set()
        #: What each path held when the code looked at it.
        self._seen: dict[Path, str] = {}
        #: How many of those it had looked at by the end of its last import or trial.
        self._settled = 0

    def __reduce__(self) -> tuple[type, tuple]:
        """Another process imports the modules again."""
        return UserCode, (self.folder, self.model)

    def import_module(self, name: str) -> ModuleType:
        """Raises SetupError, with the line at fault, for a module that cannot be imported."""
        if name in self._modules:
            return self._modules[name]
        importlib.invalidate_caches()
        try:
            with self.isolated(name):
                return importlib.import_module(name)
        except UserError:
            raise
        except ImportError as error:
            raise cannot_import(name, error) from None
        except Exception as error:
            frames = traceback.extract_tb(error.__traceback__)
            place = next((f"line {f.lineno}: " for f in frames if f.name == "<module>"), "")
            cause = f"{place}{type(error).__name__}: {error}"
            raise FeatureError(f"The module {name} cannot be loaded: {cause}") from error

    @contextmanager
    def running(self) -> Iterator[None]:
        """Wraps each call of the code, so that an import inside a function finds its modules."""
        if RUNNING.get() is self:
            yield
            return
        with _ONE_AT_A_TIME:
            hidden = _take_modules(list(self.sources))
            sys.modules.update(self._modules)
            token = RUNNING.set(self)
            try:
                yield
            finally:
                RUNNING.reset(token)
                self._modules = _take_modules(list(self.sources))
                sys.modules.update(hidden)

    @contextmanager
    def isolated(self, *modules: str) -> Iterator[None]:
        """Like `running`, for the first use, when it is not yet known what the code will import.

        Every module of the user's that the process has is hidden, so that it is imported again.
        The packages of the given `modules` count as the user's even if they are installed.
        """
        self._packages.update(name.partition(".")[0] for name in modules)
        if RUNNING.get() is self:
            yield
            return
        _install_hooks()
        with _ONE_AT_A_TIME:
            hidden = _take_modules(self._imported_modules())
            path = list(sys.path)
            try:
                with _registered_apart(hidden, self.sources), self.running():
                    yield
                    self._add_lazy_imports()
            finally:
                self._settled = len(self._seen)
                self._search_path[:0] = [each for each in sys.path if each not in path]
                sys.path[:] = path
                sys.modules.update(hidden)

    @contextmanager
    def trying(self, label: str) -> Iterator[None]:
        """Wraps the first call of the feature with this label."""
        known = len(self._seen)
        try:
            with self.isolated():
                yield
        finally:
            if len(self._seen) > known:
                self.used_by = label

    def digest(self) -> str:
        """A hash of the modules, less comments and docstrings, and of the data files.

        No folder's name goes into it, so it is the same on any machine.
        """
        modules = [(name, _code_hash(file)) for name, file in sorted(self.sources.items())]
        files = sorted(f"{file.name} {self._seen[file]}" for file in self.files)
        return hashlib.sha256(repr((modules, files)).encode()).hexdigest()

    def is_stale(self) -> bool:
        """Whether a new import would differ: something that the code has read, listed or looked for
        has changed, or it has reached something new on real data."""
        changed = (path_hash(path) != seen for path, seen in self._seen.items())
        return len(self._seen) > self._settled or any(changed)

    def add_file(self, path: Path) -> None:
        """Count a file as a dependency, or each of the files in a folder."""
        self._seen.setdefault(path, path_hash(path))
        if path.is_dir():
            for each in path.iterdir():
                self.add_file(each)
        elif path.is_file() and path not in self.sources.values():
            self.files.add(path)

    def path_for(self, path: str | Path) -> str | Path:
        """What to give a function for an option that names a file, which it then depends on."""
        self.add_file(Path(os.path.abspath(os.path.expanduser(path))))
        return path

    def find_spec(self, name: str, path: Sequence[str] | None) -> ModuleSpec | None:
        """Called by the import hook, to find a module and to note it if it is the user's."""
        if name not in self.sources:
            spec = self._search(name, path)
            if not self._is_users(name, location := location_of(spec)):
                return spec
            assert location
            self._add_source(name, location)
        return _spec_for(name, self.sources[name])

    def notice(self, path: Path, is_listing: bool) -> None:
        """Called by the audit hook, for a path that the code opens or a folder that it lists."""
        if path in self._seen or not self._is_dependency(path):
            return
        if is_listing or path.is_dir():
            self._seen[path] = path_hash(path)
        else:
            self.add_file(path)

    def _add_source(self, name: str, location: Path) -> None:
        # With its folder's links resolved, so that `Path(__file__).resolve()` stays beside it.
        self.sources[name] = location = location.parent.resolve() / location.name
        if location.is_file():
            self._seen[location] = path_hash(location)

    def _search(self, name: str, path: Sequence[str] | None) -> ModuleSpec | None:
        usual = usual_spec(name, path)
        if path is not None or (usual and is_library(location_of(usual))):
            return usual
        if not (name in self._packages or self._is_asking()):
            return usual
        beside = PathFinder.find_spec(name, self._search_path)
        return beside if beside and (beside.origin or not (usual and usual.origin)) else usual

    def _is_users(self, name: str, location: Path | None) -> bool:
        package = name.partition(".")[0]
        if location is None or package in (*FRAMEWORK, "__main__", "__mp_main__"):
            return False
        is_named = package in self._packages and package not in sys.stdlib_module_names
        return is_named or not is_library(location)

    def _imported_modules(self) -> list[str]:
        """The names of the user's modules in `sys.modules`. A library's thousands are passed over
        by their top-level name, unless that is a namespace package, which may lie in two places."""
        names = list(sys.modules)
        tops = {name: _location_of_imported(name) for name in names if "." not in name}
        libraries = {
            name
            for name, path in tops.items()
            if not (self._is_users(name, path) or (path and not path.suffix))
        }
        candidates = (name for name in names if name.partition(".")[0] not in libraries)
        return [name for name in candidates if self._is_users(name, _location_of_imported(name))]

    def _is_dependency(self, path: Path) -> bool:
        """Hidden files are left out, since they are caches, settings and passwords."""
        if self.model and path.is_relative_to(self.model.absolute()):
            return False
        packages = filter(None, map(self.sources.get, self._packages))
        is_package_data = any(p.stem == "__init__" and p.parent in path.parents for p in packages)
        usual = {*Path.cwd().parts, *(self.folder.parts if self.folder else ())}
        is_hidden = any(part.startswith(".") for part in set(path.parts) - usual)
        return (is_package_data or not (is_hidden or is_library(path))) and self._is_asking()

    def _is_asking(self) -> bool:
        """Whether the user's code is what asks for a file or a module, and not Python's own search,
        a warning that quotes its line, or a library that is being imported."""
        own = set(map(str, self.sources.values()))
        for frame, _ in traceback.walk_stack(inspect.currentframe()):
            if frame.f_code.co_filename in own:
                return True
            if frame.f_code.co_name in ("_fill_cache", "updatecache"):
                return False
            spec = frame.f_globals.get("__spec__") if frame.f_code.co_name == "<module>" else None
            if spec and not self._is_users(spec.name, location_of(spec)):
                return frame.f_globals["__name__"] == "__main__"
        return True

    def _add_lazy_imports(self) -> None:
        """Add the modules that functions import when they run, which a trial may not reach."""
        waiting = list(self.sources.items())
        in_functions = True  # a module that has not run yet may need any of its imports
        while waiting:
            known = set(self.sources)
            for name, file in waiting:
                for imported in _imports_in(name, file, in_functions):
                    self._add_unimported(imported)
            waiting = [each for each in self.sources.items() if each[0] not in known]
            in_functions = False

    def _add_unimported(self, name: str) -> None:
        parent, _, last = name.rpartition(".")
        if name in self.sources or name in sys.modules:
            return
        if not parent:
            self.find_spec(name, None)
            return
        self._add_unimported(parent)
        if (home := self.sources.get(parent)) and (home.is_dir() or home.stem == "__init__"):
            folder = home if home.is_dir() else home.parent
            if location := location_of(PathFinder.find_spec(last, [str(folder)])):
                self._add_source(name, location)


def is_library(path: Path | None) -> bool:
    """Whether a path belongs to Python, an installed package, the system or a download cache."""
    if path is None or _LIBRARY_FOLDER_NAMES.intersection(path.parts):
        return True
    return str(path).startswith(_library_folders(os.getcwd(), *map(os.getenv, _CACHE_VARIABLES)))


@functools.cache
def _library_folders(working_folder: str, *caches: str | None) -> tuple[str, ...]:
    prefixes = {sys.prefix, sys.base_prefix, "/usr", "/usr/local"}
    folders = [os.path.join(p, name) for p in prefixes for name in ("lib", "lib64", "share", "ssl")]
    folders += [*_SYSTEM_FOLDERS, sysconfig.get_path("stdlib"), str(Path(__file__).parents[1])]
    chosen = [each for value in caches if value for each in value.split(os.pathsep)]
    chosen += [each for each in sys.path if any(Path(each).glob("*.dist-info"))]  # pip's --target
    # On a cluster, a cache variable may name the scratch folder that holds the project too.
    folders += [p for p in chosen if not Path(working_folder).is_relative_to(os.path.abspath(p))]
    return tuple(os.path.join(os.path.abspath(each), "") for each in folders)


def usual_spec(name: str, path: Sequence[str] | None = None) -> ModuleSpec | None:
    """Where Python would find a module if it had not imported it yet."""
    finders = (each for each in sys.meta_path if each is not _Finder and hasattr(each, "find_spec"))
    return next(filter(None, (each.find_spec(name, path) for each in finders)), None)


def location_of(spec: ModuleSpec | None) -> Path | None:
    """A module's file, or a namespace package's first folder. A built-in module has neither."""
    if spec and spec.has_location and spec.origin:
        return Path(os.path.abspath(spec.origin))
    with suppress(KeyError):  # a namespace package whose parent is hidden
        for folder in (spec and not spec.origin and spec.submodule_search_locations) or ():
            return Path(os.path.abspath(folder))
    return None


def _location_of_imported(name: str) -> Path | None:
    spec = inspect.getattr_static(sys.modules.get(name), "__spec__", None)  # it may be a lazy one
    return location_of(spec) if isinstance(spec, ModuleSpec) else None


def path_hash(path: Path) -> str:
    """Of a file's bytes, or of the names in a folder. It is empty where there is neither."""
    with suppress(OSError):
        if path.is_dir():
            return hashlib.sha256(repr(sorted(os.listdir(path))).encode()).hexdigest()
        if path.is_file():
            facts = path.stat()
            if facts.st_size < 1 << 20:
                return file_hash(path)
            return _large_file_hash(path, facts.st_size, facts.st_mtime_ns, facts.st_ctime_ns)
    return ""


@functools.cache
def _large_file_hash(path: Path, *size_and_times: int) -> str:
    return file_hash(path)


def _code_hash(file: Path) -> str:
    if file.is_dir():
        return ""
    with suppress(SyntaxError, ValueError):
        code = ast.unparse(without_docstrings(ast.parse(file.read_bytes())))
        return hashlib.sha256(code.encode()).hexdigest()
    return path_hash(file)  # a compiled module


def _imports_in(name: str, file: Path, in_functions: bool) -> list[str]:
    with suppress(OSError, SyntaxError, ValueError, ImportError):
        tree = ast.parse(file.read_bytes())
        functions = [node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef)]
        package = name if file.stem == "__init__" else name.rpartition(".")[0]
        parts: Sequence[ast.AST] = functions if in_functions else [tree]
        return [module for part in parts for module, _ in imported_names(part, package)]
    return []


def _take_modules(names: Sequence[str]) -> dict[str, ModuleType]:
    return {name: sys.modules.pop(name) for name in names if name in sys.modules}


@contextmanager
def _registered_apart(hidden: dict[str, ModuleType], own: dict[str, Path]) -> Iterator[None]:
    """Lets a module that is imported a second time register its AllenNLP classes again."""

    def take(modules: dict) -> list[tuple[dict, str, object]]:
        allennlp = sys.modules.get("allennlp.common.registrable")
        return [
            (names, name, names.pop(name))
            for names in (list(allennlp.Registrable._registry.values()) if allennlp else ())
            for name, (kind, _) in list(names.items())
            if kind.__module__ in modules
        ]

    taken = take(hidden)
    try:
        yield
    finally:
        take(own)
        for names, name, entry in taken:
            names[name] = entry


def _spec_for(name: str, location: Path) -> ModuleSpec | None:
    if location.is_dir():
        spec = ModuleSpec(name, None, is_package=True)
        spec.submodule_search_locations = [str(location)]
        return spec
    loader = _SourceLoader(name, str(location)) if location.suffix == ".py" else None
    return spec_from_file_location(name, location, loader=loader)


class _SourceLoader(SourceFileLoader):
    """Ignores `__pycache__`, which misses an edit of the same size within the same second."""

    def get_code(self, fullname: str) -> CodeType:
        return self.source_to_code(self.get_data(self.path), self.path)


class _Finder:
    @staticmethod
    def find_spec(
        name: str, path: Sequence[str] | None, target: object = None
    ) -> ModuleSpec | None:
        code = RUNNING.get()
        return code.find_spec(name, path) if code else None


@functools.cache
def _install_hooks() -> None:
    """Python cannot remove an audit hook. Both do nothing unless the user's code is running."""
    sys.meta_path.insert(0, _Finder)
    sys.addaudithook(_audit)


_FILE_EVENTS = frozenset({"open", "sqlite3.connect", "os.listdir", "os.scandir"})


def _audit(event: str, arguments: tuple) -> None:
    if event not in _FILE_EVENTS or not (code := RUNNING.get()):
        return
    if not isinstance(arguments[0], str | bytes | os.PathLike):  # a file descriptor
        return
    if event == "open" and arguments[2] & (os.O_WRONLY | os.O_CREAT):
        return
    path = os.path.abspath(os.fsdecode(arguments[0]))
    with suppress(ValueError):  # a module that is run from its path may be read from __pycache__
        path = source_from_cache(path) if path.endswith(".pyc") else path
    token = RUNNING.set(None)  # hashing the file opens it too
    try:
        code.notice(Path(path), is_listing=event.startswith("os."))
    finally:
        RUNNING.reset(token)
