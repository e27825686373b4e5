"""What is stored between questions: a folder's index, and the text of a file that is asked alone.

Both hold the files' words. They therefore lie where only their owner can read them, and lose every
word of a file that is deleted or changed. They are only a cache: one that is damaged or was made by
other code is made again, and without a usable place on disk the work is done in memory.

A file's text is two gzipped lines, its path and its `Document`. They are stored under a name that
changes with the file and with the code.

Each index is three files: the database, a lock, and a label. The label names the folder, the code
that made the index, and the size and time of the database as that code left it.
Any other write therefore leads to a rebuild, as does damage that SQLite or a checksum finds.
"""

import gzip
import hashlib
import json
import marshal
import os
import sqlite3
import sys
import time
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import cache, partial
from importlib.metadata import version
from pathlib import Path
from typing import TypeVar

from filelock import FileLock
from more_itertools import chunked
from tqdm import tqdm

from qafeatures.files import cache_directory
from qafeatures.runtime.documents.index import Index, passages_of_file
from qafeatures.runtime.documents.passages import Passage
from qafeatures.runtime.extraction import formats
from qafeatures.runtime.extraction.document import Document, Unreadable
from qafeatures.runtime.terms import FUNCTION_WORDS, stems, words

T = TypeVar("T")

#: What no question has used for this long is deleted.
UNUSED_DAYS = 30
#: An interrupted update loses no more than this many files' work.
_FILES_PER_COMMIT = 200
_MOST_CACHED_WORDS = 200_000
#: The files of the package whose code decides what an index holds.
_CODE = (
    "runtime/documents/*.py",
    "runtime/extraction/*.py",
    "runtime/terms.py",
    "text/spelling.py",
)
#: What sqlite3 raises for a damaged database. Its message may quote bytes that are not UTF-8.
_DAMAGE = (sqlite3.DatabaseError, UnicodeDecodeError)
#: What reading a stored document raises if it is missing, cut short or damaged.
_UNUSABLE = (OSError, EOFError, ValueError, zlib.error)
_SCHEMA = """
PRAGMA page_size = 16384;  -- quicker to fill than the default
CREATE TABLE IF NOT EXISTS files (id INTEGER PRIMARY KEY, name BLOB UNIQUE, stamp, fault, warning);
CREATE TABLE IF NOT EXISTS passages (id INTEGER PRIMARY KEY, file INTEGER, record, checksum);
CREATE INDEX IF NOT EXISTS by_file ON passages (file);
"""


class _TermCache(dict[str, str]):
    """Each word's term, or "" for a function word. A large folder repeats its words so often that
    looking them up is quicker than stemming them."""

    def __missing__(self, word: str) -> str:
        if len(self) >= _MOST_CACHED_WORDS:
            self.clear()
        self[word] = "" if word in FUNCTION_WORDS else stems([word])[0]
        return self[word]


class FolderIndex(Index):
    """The index of every file under a folder, up to date. `folder_index` opens one.

    Args:
        folder: The folder, as the user named it. Each passage's source starts with it.
        path: The database file, whose lock the caller holds, or None to stay in memory.
    """

    def __init__(self, folder: Path, path: Path | None) -> None:
        super().__init__()
        self._folder, self._path = folder, path
        self._term_cache = _TermCache()
        try:
            self._open(reuse=path is not None and _read_label(path) == self._label(path))
        except (OSError, *_DAMAGE):
            self._rebuild()

    def __len__(self) -> int:
        return self._surviving_damage(super().__len__)

    def frequency(self, term: str) -> int:
        return self._surviving_damage(partial(super().frequency, term))

    def best(self, wanted: Sequence[str], count: int) -> list[Passage]:
        return self._surviving_damage(partial(super().best, wanted, count))

    def _surviving_damage(self, query: Callable[[], T]) -> T:
        """SQLite finds a damaged page only when it reads that page, which any query may do."""
        try:
            return query()
        except _DAMAGE:
            self._rebuild()
            return query()

    def _rebuild(self) -> None:
        try:
            self._open(reuse=False)
        except (OSError, sqlite3.DatabaseError):  # the disk is full or read-only
            self._path = None
            self._open(reuse=False)

    def _open(self, reuse: bool) -> None:
        self.close()
        if self._path and not reuse:
            _delete(self._path)
            self._path.touch(0o600)
        self._connect(str(self._path or ":memory:"), _SCHEMA)
        self._update()

    def _update(self) -> None:
        execute = self._database.execute
        self.skipped, self.incomplete = {}, {}
        present = dict(self._walk(os.fsencode(self._folder), b""))
        known = dict(execute("SELECT CAST(name AS BLOB), stamp FROM files WHERE name NOT NULL"))
        stale = sorted({name for name, _ in present.items() ^ known.items()})
        with tqdm(stale, "Indexing", unit=" files", delay=2, leave=False, disable=None) as bar:
            for names in chunked(bar, _FILES_PER_COMMIT):
                with self._labelled(), self._database:
                    for name in names:
                        if name in known:
                            self._remove_file(name)
                        if name in present:
                            self._add_file(name, present[name])
        with self._labelled():
            if execute("PRAGMA user_version").fetchone()[0]:
                self._erase_removed_words()
        unread = "SELECT name, fault, warning FROM files WHERE coalesce(fault, warning) NOT NULL"
        for name, fault, warning in execute(unread):
            (self.skipped if fault else self.incomplete)[self._source(name)] = fault or warning

    def _walk(self, folder: bytes, prefix: bytes) -> Iterator[tuple[bytes, str]]:
        """Each file's name and stamp. Hidden files are left out, and so are links to folders."""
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
                    yield prefix + entry.name, _stamp(entry.stat())
            except OSError as error:
                self.skipped[os.fsdecode(entry.path)] = str(error.strerror).lower()

    def _add_file(self, name: bytes, stamp: str) -> None:
        execute, path = self._database.execute, self._folder / os.fsdecode(name)
        insert = "INSERT INTO files (name, stamp, fault, warning) VALUES (?, ?, ?, ?)"
        try:
            document = formats.read_file(path)
        except Unreadable as error:
            execute(insert, [name, stamp, str(error), None])
            return
        file = execute(insert, [name, stamp, None, document.warning]).lastrowid
        insert = "INSERT INTO passages (file, record, checksum) VALUES (?, ?, ?)"
        for passage in passages_of_file(str(path), document):
            # The source is left out, since the next question may name the folder by another path.
            record = marshal.dumps(vars(passage) | {"source": None})
            row = execute(insert, [file, record, zlib.crc32(record)]).lastrowid
            self._add_terms(row or 0, passage)

    def _remove_file(self, name: bytes) -> None:
        execute = self._database.execute
        own = "FROM passages WHERE file = (SELECT id FROM files WHERE name = ?)"
        for (row,) in execute(f"SELECT id {own}", [name]).fetchall():
            self._remove_terms(row, self._passage(row))
        execute(f"DELETE {own}", [name])
        execute("DELETE FROM files WHERE name = ?", [name])
        # This flag stays set until the words are erased, even if the update is interrupted.
        execute("PRAGMA user_version = 1")

    def _erase_removed_words(self) -> None:
        """FTS5 keeps a removed row's terms until it merges its segments, and SQLite keeps removed
        bytes in its free space until it rewrites the file."""
        self._database.executescript(
            "INSERT INTO terms (terms) VALUES ('optimize'); VACUUM; PRAGMA user_version = 0;"
        )

    def _passage(self, row: int) -> Passage:
        """SQLite does not notice damage inside a value, so each passage has a checksum."""
        query = """SELECT name, CAST(record AS BLOB), checksum
            FROM passages JOIN files ON file = files.id WHERE passages.id = ?"""
        name, record, checksum = self._database.execute(query, [row]).fetchone() or (b"", b"", None)
        if zlib.crc32(record or b"") != checksum:
            raise sqlite3.DatabaseError("a passage is damaged or missing")
        return Passage(**marshal.loads(record) | {"source": self._source(name)})

    def _terms(self, text: str) -> str:
        return " ".join(map(self._term_cache.__getitem__, words(text)))

    def _source(self, name: bytes) -> str:
        return str(self._folder / os.fsdecode(name))

    @contextmanager
    def _labelled(self) -> Iterator[None]:
        """Vouches for the database as the block leaves it, which is sound even after Ctrl-C."""
        try:
            yield
        finally:
            if self._path:
                self._path.with_suffix(".json").write_text(json.dumps(self._label(self._path)))

    def _label(self, path: Path) -> dict[str, str]:
        folder = str(self._folder.resolve())
        return {"folder": folder, "code": _code_version(), "database": _stamp(path.stat())}


@contextmanager
def folder_index(folder: Path) -> Iterator[FolderIndex]:
    """Opens the index of `folder`. Another process that wants it waits until the block ends."""
    with ExitStack() as stack:
        path = None
        with suppress(OSError):
            kept = _private_folder() / f"{_digest(os.fsencode(folder.resolve()))}.sqlite"
            stack.enter_context(FileLock(kept.with_suffix(".lock")))
            path = kept
        yield stack.enter_context(closing(FolderIndex(folder, path)))


def stored_document(file: Path) -> Document:
    """A file's document, which is extracted only if the file has changed since the last question.

    Raises:
        Unreadable: If it gives no text.
    """
    kept = None
    with suppress(*_UNUSABLE):
        if file.is_file():  # and so not a pipe
            kept = _document_path(file.resolve())
            fields = json.loads(gzip.decompress(kept.read_bytes()).partition(b"\n")[2])
            kept.touch()
            return Document(**fields | {"breaks": tuple(fields["breaks"])})
    document = formats.read_file(file)
    if kept and document.unit != "line":  # a text file is as quick to read as a copy of it
        lines = f"{json.dumps(str(file.resolve()))}\n{json.dumps(vars(document))}"
        with suppress(OSError):
            kept.touch(0o600)
            kept.write_bytes(gzip.compress(lines.encode(), compresslevel=1))
    return document


def _document_path(file: Path) -> Path:
    version = f" {_stamp(file.stat())} {_code_version()}"
    return _private_folder() / f"{_digest(os.fsencode(file) + version.encode())}.gz"


def delete_abandoned() -> None:
    """Deletes the index of each folder that is gone, the text of each file that is gone or has
    changed, and whatever has not been used for `UNUSED_DAYS`."""
    with suppress(OSError):
        for path in _private_folder().glob("*.gz"):
            if not _is_current(path):
                path.unlink(missing_ok=True)
        for path in _private_folder().glob("*.sqlite"):
            # One that is in use is left alone. The lock's `Timeout` is an OSError.
            with suppress(OSError), FileLock(path.with_suffix(".lock"), timeout=0):
                if _is_abandoned(path):
                    _delete(path)


def _is_current(document: Path) -> bool:
    try:
        with gzip.open(document) as lines:
            file = Path(json.loads(lines.readline()))
        return _document_path(file) == document and not _is_unused(document)
    except _UNUSABLE:
        return False


def _is_abandoned(index: Path) -> bool:
    is_gone = not os.path.isdir(_read_label(index).get("folder", ""))
    return is_gone or _is_unused(index.with_suffix(".json"))


def _is_unused(path: Path) -> bool:
    return time.time() - path.stat().st_mtime > UNUSED_DAYS * 24 * 3600


def _read_label(path: Path) -> dict[str, str]:
    try:
        return dict(json.loads(path.with_suffix(".json").read_bytes()))
    except (OSError, ValueError, TypeError):
        return {}


def _delete(path: Path) -> None:
    """The empty lock file stays, since another process may be waiting on it."""
    for suffix in (".json", ".sqlite-journal", ".sqlite"):
        path.with_suffix(suffix).unlink(missing_ok=True)


def _private_folder() -> Path:
    """Accounts may share a cache, so each has its own folder there, which only it can enter."""
    user = os.getuid() if hasattr(os, "getuid") else 0
    home = cache_directory() / f"folders-{user}"
    home.mkdir(0o700, parents=True, exist_ok=True)
    info = home.lstat()
    if os.name == "posix" and (info.st_uid != user or info.st_mode & 0o077):
        raise PermissionError(f"Other accounts can read {home}.")
    return home


@cache
def _code_version() -> str:
    """A hash that changes with our code, with Python, and with the libraries that shape text."""
    package = Path(__file__).parents[2]
    code = [path.read_bytes() for pattern in _CODE for path in sorted(package.glob(pattern))]
    libraries = [version(name).encode() for name in ("PyStemmer", *formats.LIBRARIES)]
    return _digest(b"\0".join([*code, *libraries, sys.version.encode()]))


def _stamp(info: os.stat_result) -> str:
    return f"{info.st_size} {info.st_mtime_ns} {info.st_ctime_ns}"


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:24]
