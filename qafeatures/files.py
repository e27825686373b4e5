"""Writing files so that no reader ever sees half of one, and knowing them by their content."""

import errno
import glob
import hashlib
import json
import os
import shutil
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from qafeatures.errors import UserError

#: Less free space than this is taken for a full disk.
_LEAST_FREE_BYTES = 1 << 20


@contextmanager
def atomic_path(target: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a path to write to, which replaces `target` only if the block succeeds."""
    target = Path(target)
    target.parent.mkdir(parents=True, exist_ok=True)
    partial = target.with_name(f".{target.name}.{uuid.uuid4().hex}.partial")
    try:
        yield partial
        with partial.open("rb+") as written:
            os.fsync(written.fileno())
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def whole_folder(target: Path, last: str) -> Iterator[Path]:
    """Yield a place for a new folder, whose files go to `target` only if the block succeeds.

    `target` must be absent or empty. The file `last` comes last, so a folder that has it is whole.
    """
    beside = target if target.exists() else target.parent  # it may be all that can be written to
    beside.mkdir(parents=True, exist_ok=True)
    for left in _leftovers(target):
        shutil.rmtree(left)
    with tempfile.TemporaryDirectory(".partial", f".{target.name}.", beside) as scratch:
        yield (folder := Path(scratch, "folder"))
        target.mkdir(exist_ok=True)
        for part in sorted(folder.iterdir(), key=lambda part: part.name == last):
            shutil.move(part, target)


def require_unused(target: Path) -> None:
    """Refuse a place where `whole_folder` would find anything but what a killed process left."""
    if target.is_file() or set(target.glob("*")) - set(_leftovers(target)):
        raise UserError(f"{target} is in use. Name a new or empty folder.")


def write_text(target: str | os.PathLike[str], text: str) -> None:
    """Write `text` as UTF-8, whole or not at all."""
    with atomic_path(target) as partial:
        partial.write_text(text, encoding="utf-8", newline="")


def require_room(folder: str | os.PathLike[str]) -> None:
    """Fail as a write would, if the disk that holds, or will hold, `folder` is full."""
    path = Path(folder).absolute()
    disk = shutil.disk_usage(next(each for each in (path, *path.parents) if each.exists()))
    if disk.total and disk.free < _LEAST_FREE_BYTES:  # some file systems report no sizes
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), os.fspath(folder))


def remove_partial_files(folder: str | os.PathLike[str]) -> None:
    """Remove what a killed process was writing. Nothing else may be writing there."""
    for partial in Path(folder).rglob(".*.partial"):
        if partial.is_file():
            partial.unlink()


def _leftovers(target: Path) -> list[Path]:
    """The folders, in `target` or beside it, in which a killed process was putting it together."""
    beside = target.parent.glob(f".{glob.escape(target.name)}.????????.partial")
    return [each for each in (*target.glob(".*.????????.partial"), *beside) if each.is_dir()]


def file_hash(path: str | os.PathLike[str]) -> str:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def content_hash(path: Path) -> str:
    if not path.is_dir():
        return file_hash(path)
    files = (each for each in path.rglob("*") if each.is_file() and each.name != ".lock")
    listing = sorted((each.relative_to(path).as_posix(), file_hash(each)) for each in files)
    return hashlib.sha256(json.dumps(listing).encode()).hexdigest()


def looks_like_a_path(name: str) -> bool:
    """As opposed to a name on a model hub, which may have a slash too."""
    if name.startswith((".", "/", "~")) or name.endswith(".gz"):
        return True
    return "/" in name and Path(name.partition("/")[0]).exists()
