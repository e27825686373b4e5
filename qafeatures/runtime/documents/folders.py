"""A folder's index, which is kept between questions and follows the files as they change.

It holds the files' text, so it lies in a folder that only its owner can enter. It is a cache: one
that is damaged or of another version is made again, and without a private place it stays in memory.
"""

import hashlib
import os
import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

import Stemmer
from filelock import FileLock
from more_itertools import chunked
from tqdm import tqdm

from qafeatures.locations import cache_directory
from qafeatures.runtime.documents.formats import Unreadable, read_passages
from qafeatures.runtime.documents.index import Index

#: Raise it whenever the tables change, or how files become passages and terms.
VERSION = 1
#: An interrupted update loses no more than this many files' work.
_FILES_PER_COMMIT = 200
_SCHEMA = """
PRAGMA secure_delete = ON;
CREATE TABLE IF NOT EXISTS files (id INTEGER PRIMARY KEY, name BLOB UNIQUE, stamp, fault);
"""


class FolderIndex(Index):
    def __init__(self, folder: Path, path: str = ":memory:") -> None:
        super().__init__(path)
        self._folder = folder
        #: The files that give no text, with the causes.
        self.skipped: dict[str, str] = {}

    def update(self) -> None:
        self.database.executescript(_SCHEMA)
        run = self.database.execute
        present = dict(self._walk(os.fsencode(self._folder), b""))
        known = dict(run("SELECT name, stamp FROM files"))
        stale = sorted({name for name, _ in present.items() ^ known.items()})
        with tqdm(stale, "Indexing", unit=" files", delay=2, leave=False, disable=None) as bar:
            for names in chunked(bar, _FILES_PER_COMMIT):
                with self.database:
                    for name in names:
                        self._refresh(name, present.get(name))
        for name, fault in run("SELECT name, fault FROM files WHERE fault IS NOT NULL"):
            self.skipped[str(self._path(name))] = fault

    def _refresh(self, name: bytes, stamp: str | None) -> None:
        run = self.database.execute
        for (document,) in run("SELECT id FROM files WHERE name = ?", [name]).fetchall():
            self._remove(document)
            run("DELETE FROM files WHERE id = ?", [document])
        if stamp is None:
            return
        try:
            passages, fault = read_passages(self._path(name)), None
        except Unreadable as error:
            passages, fault = iter(()), str(error)
        added = run("INSERT INTO files (name, stamp, fault) VALUES (?, ?, ?)", [name, stamp, fault])
        for passage in passages:
            self._insert(added.lastrowid or 0, passage)

    def _walk(self, folder: bytes, prefix: bytes) -> Iterator[tuple[bytes, str]]:
        """Each file's name and stamp. Hidden files are left out, and links to folders."""
        try:
            entries = [entry for entry in os.scandir(folder) if not entry.name.startswith(b".")]
        except OSError as error:
            self.skipped[os.fsdecode(folder)] = str(error.strerror).lower()
            return
        for entry in entries:
            try:
                if entry.is_dir(follow_symlinks=False):
                    yield from self._walk(entry.path, prefix + entry.name + b"/")
                elif entry.is_file():
                    info = entry.stat()
                    stamp = f"{info.st_size} {info.st_mtime_ns} {info.st_ctime_ns}"
                    yield prefix + entry.name, stamp
            except OSError as error:
                self.skipped[os.fsdecode(entry.path)] = str(error.strerror).lower()

    def _source(self, document: int) -> str:
        query = "SELECT name FROM files WHERE id = ?"
        return str(self._path(self.database.execute(query, [document]).fetchone()[0]))

    def _path(self, name: bytes) -> Path:
        return self._folder / os.fsdecode(name)


@contextmanager
def folder_index(folder: Path) -> Iterator[FolderIndex]:
    """Up to date. Another process that wants it waits until the block ends."""
    with ExitStack() as stack:
        path, index = _kept_path(folder), None
        if path is not None:
            with suppress(OSError, sqlite3.DatabaseError):  # a full or read-only disk, say
                stack.enter_context(FileLock(path.with_suffix(".lock")))
                index = _kept(folder, path)
        yield stack.enter_context(closing(index if index is not None else _updated(folder)))


def _kept(folder: Path, path: Path) -> FolderIndex:
    try:
        path.touch(0o600)
        return _updated(folder, str(path))
    except sqlite3.DatabaseError:
        path.unlink()
        path.touch(0o600)
        return _updated(folder, str(path))


def _updated(folder: Path, path: str = ":memory:") -> FolderIndex:
    index = FolderIndex(folder, path)
    try:
        index.update()
    except BaseException:
        index.close()
        raise
    return index


def _kept_path(folder: Path) -> Path | None:
    """Accounts may share a cache, so each has a folder there, and takes no one else's for it."""
    user = os.getuid() if hasattr(os, "getuid") else 0
    home = cache_directory() / f"folders-{user}"
    try:
        home.mkdir(0o700, parents=True, exist_ok=True)
        info = home.lstat()
    except OSError:
        return None
    if os.name == "posix" and (info.st_uid != user or info.st_mode & 0o077):
        return None
    key = os.fsencode(f"{folder.resolve()}\n{VERSION} {Stemmer.version()}")
    return home / f"{hashlib.sha256(key).hexdigest()[:24]}.sqlite"
