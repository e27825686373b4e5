"""Writing the files of `convert` and `split` without losing a user's work or mixing two sets.

Studies know their data by its hash, so a file cannot carry a checksum of its own. The cache keeps
the hash of each one that was written, and a file that the cache does not know is never replaced.
"""

import hashlib
from collections.abc import Iterable, Mapping
from contextlib import ExitStack, suppress
from glob import escape
from pathlib import Path

from qafeatures.errors import UserError
from qafeatures.files import atomic_path, file_hash
from qafeatures.locations import cache_directory


def has_mark(path: Path, mark: str) -> bool:
    """Whether the file opens with the key `mark`, as one command's output does."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return f'"{mark}"'.encode() in file.read(len(mark) + 16)


def write_set(texts: Mapping[Path, str], mark: str, stale: Iterable[Path] = ()) -> None:
    """Write the files and delete the `stale` ones. No old file ever stands beside a new one."""
    contents = {path: text.encode() for path, text in texts.items()}
    hashes = {path: hashlib.sha256(content).hexdigest() for path, content in contents.items()}
    old = [path for path in (*stale, *texts) if _is_outdated(path, hashes.get(path), mark)]
    for digest in hashes.values():
        with suppress(OSError):  # the file then counts as the user's own
            _receipt(digest).parent.mkdir(parents=True, exist_ok=True)
            _receipt(digest).touch()
    with ExitStack() as renames:
        for path, content in contents.items():
            for left_by_a_kill in path.parent.glob(f".{escape(path.name)}.*.partial"):
                left_by_a_kill.unlink(missing_ok=True)
            renames.enter_context(atomic_path(path)).write_bytes(content)
        for path in old if len(texts) > 1 else ():  # a lone file is replaced in one step
            path.unlink()


def _is_outdated(path: Path, new_hash: str | None, mark: str) -> bool:
    """Whether an earlier output has to go. Raises `UserError` for any other file in the way."""
    if not path.exists():
        return False
    if not has_mark(path, mark):
        raise UserError(f"this would overwrite {path}. Give another place with -o.")
    if (digest := file_hash(path)) == new_hash:
        return False
    if not _receipt(digest).exists():
        raise UserError(
            f"{path} would be lost, and it has been edited or was written elsewhere. "
            "Move or delete it, or give another place with -o."
        )
    return True


def _receipt(digest: str) -> Path:
    return cache_directory() / "written" / digest
