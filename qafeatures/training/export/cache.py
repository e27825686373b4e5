"""Exports that `qafeatures.load` makes of archives and checkpoints, kept for the next time."""

import atexit
import hashlib
import shutil
import sys
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

from filelock import FileLock

from qafeatures import __version__
from qafeatures.files import cache_directory, content_hash, require_room
from qafeatures.runtime.manifest import FORMAT_VERSION
from qafeatures.training.export.places import is_checkpoint, locate

_MODEL_FILES = ("*config.json", "tokenizer.json", "best.th", "weights.th", "*.safetensors", "*.bin")


def exported(name: str, packages: Sequence[str] = ()) -> Path:
    """The folder of a model's export, which is made again if it is damaged or the model changes.

    That of a network with the user's own classes is never kept, since their code may be edited.

    Args:
        name: An archive, a run folder, or a Hugging Face checkpoint.
        packages: The packages whose code it may run.
    """
    place = locate(name).resolve()
    files = [place]
    if place.is_dir():  # the weights and the configs, and not what a user keeps beside them
        files = sorted(path for pattern in _MODEL_FILES for path in place.glob(pattern))
    stamps = [(file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in files]
    home = cache_directory() / "readers" / _key(place)
    folder = home / _key((__version__, FORMAT_VERSION, stamps))
    if _is_whole(folder):  # with no lock, since the cache may be read-only
        return folder
    with ExitStack() as held:
        try:
            held.enter_context(FileLock(home.with_suffix(".lock")))
            if _is_whole(folder):
                return folder
            if home.exists():
                shutil.rmtree(home)
            home.mkdir()
            require_room(home)
        except OSError as error:
            print(
                f"warning: The cache {cache_directory()} cannot be used ({error.strerror}), so "
                "this export is not kept. Set QAFEATURES_CACHE to a folder that you can write to.",
                file=sys.stderr,
            )
            folder = _until_exit()
        if sys.stderr.isatty() or is_checkpoint(place):
            print(f"Exporting {name} for its first use ...", file=sys.stderr)
        from qafeatures.training.export.sources import open_source
        from qafeatures.training.export.writing import write_reader

        with open_source(place, packages) as trained:
            if trained.has_own_modules:
                folder = _until_exit()
            write_reader(trained, folder)
        if folder.parent == home:
            folder.with_suffix(".sha256").write_text(content_hash(folder))
    return folder


def _until_exit() -> Path:
    scratch = tempfile.mkdtemp()
    atexit.register(shutil.rmtree, scratch, ignore_errors=True)
    return Path(scratch, "reader")


def _is_whole(folder: Path) -> bool:
    with suppress(OSError, ValueError):
        return folder.with_suffix(".sha256").read_text() == content_hash(folder)
    return False


def _key(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:16]
