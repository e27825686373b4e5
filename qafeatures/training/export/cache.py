"""Exports that `qafeatures.load` makes of archives and checkpoints, kept for the next time."""

import hashlib
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path

from filelock import FileLock

from qafeatures import __version__
from qafeatures.locations import cache_directory
from qafeatures.runtime.manifest import FORMAT_VERSION, is_export
from qafeatures.training.export.places import locate

_MODEL_FILES = ("*config.json", "tokenizer.json", "best.th", "weights.th", "*.safetensors", "*.bin")


def exported(name: str, packages: Sequence[str] = ()) -> Path:
    """Each place has one export, which is made again when the model there changes."""
    place = locate(name).resolve()
    files = [place]
    if place.is_dir():  # the weights and the configs, and not what a user keeps beside them
        files = sorted(path for pattern in _MODEL_FILES for path in place.glob(pattern))
    stamps = [(file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in files]
    home = cache_directory() / "readers" / _key(place)
    folder = home / _key((stamps, __version__, FORMAT_VERSION))
    if is_export(folder):  # with no lock, since the cache may be read-only
        return folder
    with FileLock(home.with_suffix(".lock")):
        if not is_export(folder):
            from qafeatures.training.export.sources import open_source
            from qafeatures.training.export.writing import write_reader

            if sys.stderr.isatty():
                print(f"Exporting {name}, which is done only once ...", file=sys.stderr)
            shutil.rmtree(home, ignore_errors=True)
            with open_source(place, packages) as trained:
                write_reader(trained, folder)
    return folder


def _key(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:16]
