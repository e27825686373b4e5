"""Passages, ranked by SQLite's BM25. A long text's index is in memory, and a folder's on disk."""

import sqlite3
from collections.abc import Iterable, Sequence

from qafeatures.runtime.documents.passages import Passage, cut
from qafeatures.runtime.terms import terms

_SCHEMA = """
CREATE TABLE IF NOT EXISTS passages (
    id INTEGER PRIMARY KEY, document INTEGER, text, start, line, page, title
);
CREATE INDEX IF NOT EXISTS by_document ON passages (document);
CREATE VIRTUAL TABLE IF NOT EXISTS terms USING fts5 (stems, content='', tokenize='ascii');
CREATE VIRTUAL TABLE IF NOT EXISTS counts USING fts5vocab (terms, row);
"""
_COLUMNS = "document, text, start, line, page, title"


class Index:
    """It knows a document by a number, which the owner chooses."""

    def __init__(self, path: str = ":memory:") -> None:
        # One call uses it at a time, but a generator of lines may move between threads.
        self.database = sqlite3.connect(path, check_same_thread=False)
        self.database.executescript(_SCHEMA)
        self._sources: list[str | int] = []

    def close(self) -> None:
        self.database.close()

    def __len__(self) -> int:
        return self.database.execute("SELECT count(*) FROM passages").fetchone()[0]

    def add(self, passages: Iterable[Passage]) -> None:
        """One document's passages."""
        document = len(self._sources)
        for passage in passages:
            self._sources[document:] = [passage.source]
            self._insert(document, passage)

    def frequency(self, term: str) -> int:
        """How many passages hold it."""
        row = self.database.execute("SELECT doc FROM counts WHERE term = ?", [term]).fetchone()
        return row[0] if row else 0

    def best(self, wanted: Sequence[str], count: int) -> list[Passage]:
        """Best first. If too few have any of the terms, the first passages make up the count."""
        run = self.database.execute
        rows: list[tuple[int]] = []
        if wanted:
            query = "SELECT rowid FROM terms WHERE terms MATCH ? ORDER BY rank LIMIT ?"
            rows += run(query, [" OR ".join(f'"{term}"' for term in wanted), count])
        rows += run("SELECT id FROM passages ORDER BY id LIMIT ?", [count])
        return [self._passage(row) for (row,) in list(dict.fromkeys(rows))[:count]]

    def _source(self, document: int) -> str | int:
        return self._sources[document]

    def _passage(self, row: int) -> Passage:
        query = f"SELECT {_COLUMNS} FROM passages WHERE id = ?"
        document, *rest = self.database.execute(query, [row]).fetchone()
        return Passage(self._source(document), *rest)

    def _insert(self, document: int, passage: Passage) -> None:
        values = document, passage.text, passage.start, passage.line, passage.page, passage.title
        run = self.database.execute
        row = run(f"INSERT INTO passages ({_COLUMNS}) VALUES (?, ?, ?, ?, ?, ?)", values).lastrowid
        stems = _stems(passage.title, passage.text)
        run("INSERT INTO terms (rowid, stems) VALUES (?, ?)", [row, stems])

    def _remove(self, document: int) -> None:
        run = self.database.execute
        rows = run("SELECT id, title, text FROM passages WHERE document = ?", [document]).fetchall()
        for row, title, text in rows:  # the table keeps no copy, so it is told what it had
            forget = "INSERT INTO terms (terms, rowid, stems) VALUES ('delete', ?, ?)"
            run(forget, [row, _stems(title, text)])
        run("DELETE FROM passages WHERE document = ?", [document])


class LastIndex:
    """Gives a text's index. A text's questions come together, so the last one is kept."""

    def __init__(self) -> None:
        self._last: tuple[str, Index] | None = None

    def __call__(self, text: str) -> Index:
        if self._last is None or self._last[0] != text:
            self.close()
            self._last = text, Index()
            self._last[1].add(cut(0, text))
        return self._last[1]

    def close(self) -> None:
        if self._last is not None:
            self._last[1].close()


def _stems(title: str, text: str) -> str:
    return " ".join(terms(f"{title} {text}"))
