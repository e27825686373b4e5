"""Annotations on disk, keyed by content, for every variant and seed to share.

It is one SQLite file, so two runs can use it at once, and a killed one leaves no half entry.
Each value carries a checksum. Nothing here is ever needed: a miss is just worked out again.
"""

import hashlib
import logging
import sqlite3
import zlib
from collections.abc import Mapping, Sequence
from contextlib import closing
from pathlib import Path

from more_itertools import chunked

logger = logging.getLogger(__name__)

#: Part of the file's name. Raise it when the same text and signature would give another value.
FORMAT_VERSION = 1


class AnnotationCache:
    """Maps a signature and a text to bytes, in a file in `directory`.

    A signature is a string that names everything but the text on which the value depends.
    """

    def __init__(self, directory: Path) -> None:
        self.path = directory / f"annotations-{FORMAT_VERSION}.sqlite"
        self._usable = True

    def get(self, signature: str, texts: Sequence[str]) -> dict[str, bytes]:
        """The stored value of each of the texts that has an undamaged one."""
        text_of = {_key(signature, text): text for text in texts}
        found = {}
        for keys in chunked(text_of, 900):
            marks = ",".join("?" * len(keys))
            rows = self._run(f"SELECT * FROM entries WHERE key IN ({marks})", [keys])
            for key, value, checksum in rows:
                if isinstance(value, bytes) and zlib.crc32(key + value) == checksum:
                    found[text_of[key]] = value
        return found

    def put(self, signature: str, values: Mapping[str, bytes]) -> None:
        """Stores each text's value, in place of any that it had."""
        keyed = ((_key(signature, text), value) for text, value in values.items())
        rows = [(key, value, zlib.crc32(key + value)) for key, value in keyed]
        self._run("INSERT OR REPLACE INTO entries VALUES (?, ?, ?)", rows)

    def _run(self, statement: str, parameters: Sequence[Sequence[object]]) -> list[tuple]:
        """Runs the statement in one transaction. No connection is kept, since data loaders fork."""
        if not self._usable:
            return []
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with closing(sqlite3.connect(self.path, timeout=120)) as database, database:
                database.execute(
                    "CREATE TABLE IF NOT EXISTS entries "
                    "(key BLOB PRIMARY KEY, value BLOB, checksum INTEGER)"
                )
                return [row for each in parameters for row in database.execute(statement, each)]
        except (OSError, sqlite3.OperationalError) as error:
            logger.warning("Going on without the cache %s: %s", self.path, error)
            self._usable = False
        except sqlite3.DatabaseError as error:
            logger.warning("Rebuilding the damaged cache %s: %s", self.path, error)
            self.path.unlink(missing_ok=True)
        return []


def _key(signature: str, text: str) -> bytes:
    return hashlib.blake2b(f"{signature}\0{text}".encode(), digest_size=16).digest()
