"""Writing files whole and never over a user's work, hashing them, and finding the cache."""

import errno
import glob
import hashlib
import json
import os
import shutil
import tempfile
import uuid
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from qafeatures.errors import UserError


def cache_directory() -> Path:
    """`$QAFEATURES_CACHE`, or else `qafeatures` in the user's cache folder."""
    if chosen := os.environ.get("QAFEATURES_CACHE"):
        return Path(chosen)
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "qafeatures"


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
    """Refuse a target for `whole_folder` that holds anything but what a killed process left."""
    if target.is_file() or set(target.glob("*")) - set(_leftovers(target)):
        raise UserError(f"{target} is in use. Name a new or empty folder.")


def write_text(target: str | os.PathLike[str], text: str) -> None:
    """Write `text` as UTF-8, whole or not at all."""
    with atomic_path(target) as partial:
        partial.write_text(text, encoding="utf-8", newline="")


class OutputInUse(UserError):
    """A file that would be replaced is not an unedited output of the same command."""


def write_outputs(
    files: Mapping[Path, str | bytes],
    command: str,
    remove: Iterable[Path] = (),
    checksums: bool = True,
) -> None:
    """Write a command's output files, without losing a user's work or mixing two runs' files.

    The hash of each file is recorded. A file is replaced or removed only if that record shows that
    the same command wrote it, or if it already has the new content.

    Args:
        files: The content of each path. Text is written as UTF-8.
        command: Who is writing, such as "split".
        remove: Files of an earlier run that the new ones outdate.
        checksums: Keep the hashes beside the files, in `.COMMAND.sha256`, as well as in the cache.
            The folder can then be rebuilt on another machine, or after the cache is cleared.

    Raises:
        OutputInUse: Another file is in the way. Then nothing has been written.
    """
    contents = {path: x.encode() if isinstance(x, str) else x for path, x in files.items()}
    hashes = {path: hashlib.sha256(content).hexdigest() for path, content in contents.items()}
    outdated = [
        path
        for path in (*remove, *files)
        if not (path.is_file() and file_hash(path) == hashes.get(path))
    ]
    require_replaceable(outdated, command)
    for digest in hashes.values():
        with suppress(OSError):  # the file then counts as the user's own
            _receipt(digest).parent.mkdir(parents=True, exist_ok=True)
            _receipt(digest).write_text(command, encoding="utf-8")
    with ExitStack() as renames:
        for path, content in contents.items():
            for left_by_a_kill in path.parent.glob(f".{glob.escape(path.name)}.*.partial"):
                left_by_a_kill.unlink(missing_ok=True)
            renames.enter_context(atomic_path(path)).write_bytes(content)
        # The old files go before any new one comes. A lone file is replaced in one step.
        for path in outdated:
            if len(files) > 1 or path not in files:
                path.unlink(missing_ok=True)
    for folder in {path.parent for path in (*remove, *files)} if checksums else ():
        new = {path.name: digest for path, digest in hashes.items() if path.parent == folder}
        if listed := _listed_hashes(folder, command) | new:
            lines = (f"{listed[n]}  {n}\n" for n in sorted(listed) if (folder / n).exists())
            write_text(folder / f".{command}.sha256", "".join(lines))


def require_replaceable(paths: Iterable[Path], command: str) -> None:
    """Raise the `OutputInUse` that `write_outputs` would, so that it can come before long work."""
    for path in paths:
        if blocker := next((parent for parent in path.parents if parent.is_file()), None):
            raise OutputInUse(f"{blocker} is a file. Give a folder for the output.")
        if path.exists() and not _is_own_output(path, command):
            raise OutputInUse(
                f"this would overwrite {path}, which has been edited or was not written here by "
                f"`{command}`. Move or delete it, or give another place for the output."
            )


def _is_own_output(path: Path, command: str) -> bool:
    """Whether `write_outputs` wrote this file for `command`, and nobody has edited it since."""
    with suppress(OSError):
        digest = file_hash(path)
        is_listed = _listed_hashes(path.parent, command).get(path.name) == digest
        return is_listed or _receipt(digest).read_text("utf-8") in (command, "")
    return False


def _listed_hashes(folder: Path, command: str) -> dict[str, str]:
    """The checksums in a folder, by file name. They are in the format of `sha256sum`."""
    with suppress(OSError, ValueError):
        lines = (folder / f".{command}.sha256").read_text("utf-8").splitlines()
        return {name: digest for digest, _, name in (line.partition("  ") for line in lines)}
    return {}


def _receipt(digest: str) -> Path:
    """The file that names who wrote the content with this hash. An empty one is anybody's."""
    return cache_directory() / "written" / digest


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
    """The SHA-256 of the file's bytes."""
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def content_hash(path: Path) -> str:
    """A hash of a file, or of the names and contents of all the files in a folder."""
    if not path.is_dir():
        return file_hash(path)
    files = (each for each in path.rglob("*") if each.is_file() and each.name != ".lock")
    listing = sorted((each.relative_to(path).as_posix(), file_hash(each)) for each in files)
    return hashlib.sha256(json.dumps(listing).encode()).hexdigest()


def looks_like_a_path(name: str) -> bool:
    """Whether this is a path and not a name on a model hub, which may have a slash too."""
    if name.startswith((".", "/", "~")) or name.endswith(".gz"):
        return True
    return "/" in name and Path(name.partition("/")[0]).exists()
