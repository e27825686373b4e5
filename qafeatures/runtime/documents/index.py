"""Finds the passages that are worth reading, by the words that they share with the question.

SQLite's BM25 makes a shortlist, and `best_hits` ranks that list by a closer comparison.
"""

import math
import os
import re
import sqlite3
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise

from more_itertools import unique_everseen

from qafeatures.errors import SetupError
from qafeatures.runtime.documents.passages import Passage, cut
from qafeatures.runtime.extraction.document import Document
from qafeatures.runtime.extraction.formats import title_of
from qafeatures.runtime.terms import terms

#: How many passages BM25 shortlists from each index, and how many of them all are read.
SHORTLIST, READ = 15, 5
_SENTENCE_END = re.compile(r"(?<=[.!?。！？])\s+(?![a-z])|\n\s*\n|\u2029")
#: `terms` keeps no text. A row's number stands for its passage.
_SCHEMA = """
CREATE VIRTUAL TABLE IF NOT EXISTS terms USING fts5 (stems, content='', tokenize='ascii');
CREATE VIRTUAL TABLE IF NOT EXISTS counts USING fts5vocab (terms, row);
"""
_NO_FTS5 = (
    "Searching files and long texts needs SQLite's FTS5 extension, and this Python's sqlite3 "
    "module was built without it. Use a Python from python.org, conda-forge or uv, which have it."
)


class Index:
    """A BM25 index of passages, in memory. Close it after use.

    Attributes:
        passages: What was added, in order.
        skipped: The files that gave no text, each with the cause.
        incomplete: The files that gave only some of their text, each with what is missing.
    """

    def __init__(self) -> None:
        self.passages: list[Passage] = []
        self.skipped: dict[str, str] = {}
        self.incomplete: dict[str, str] = {}
        try:
            self._connect(":memory:")
        except sqlite3.OperationalError as error:  # "no such module: fts5"
            raise SetupError(_NO_FTS5) from error

    def close(self) -> None:
        self._database.close()

    def __len__(self) -> int:
        return self._database.execute("SELECT count(*) FROM terms_docsize").fetchone()[0]

    def add(self, passages: Iterable[Passage]) -> None:
        """Indexes the passages, after those that it holds."""
        for passage in passages:
            self._add_terms(len(self.passages), passage)
            self.passages.append(passage)

    def add_file(self, path: str, document: Document) -> None:
        """Adds the passages of a file's `document`, with `path` as their source."""
        self.add(passages_of_file(path, document))
        if document.warning:
            self.incomplete[path] = document.warning

    def frequency(self, term: str) -> int:
        """The number of passages that hold `term`."""
        row = self._database.execute("SELECT doc FROM counts WHERE term = ?", [term]).fetchone()
        return row[0] if row else 0

    def best(self, wanted: Sequence[str], count: int) -> list[Passage]:
        """The `count` passages with the highest BM25 for the `wanted` terms, best first.

        If too few hold any of the terms, the first passages make up the number.
        """
        execute = self._database.execute
        rows: list[tuple[int]] = []
        if wanted:
            query = "SELECT rowid FROM terms WHERE terms MATCH ? ORDER BY rank LIMIT ?"
            rows += execute(query, [" OR ".join(f'"{term}"' for term in wanted), count])
        rows += execute("SELECT rowid FROM terms ORDER BY rowid LIMIT ?", [count])
        return [self._passage(row) for (row,) in list(dict.fromkeys(rows))[:count]]

    def _connect(self, location: str, own_schema: str = "") -> None:
        # One call uses it at a time, but a generator of lines may move between threads.
        self._database = sqlite3.connect(location, check_same_thread=False)
        self._database.executescript(own_schema + _SCHEMA)

    def _passage(self, row: int) -> Passage:
        return self.passages[row]

    def _terms(self, text: str) -> str:
        return " ".join(terms(text))

    def _add_terms(self, row: int, passage: Passage) -> None:
        statement = "INSERT INTO terms (rowid, stems) VALUES (?, ?)"
        self._database.execute(statement, [row, self._terms(f"{passage.title} {passage.text}")])

    def _remove_terms(self, row: int, passage: Passage) -> None:
        """The table keeps no text, so it must be told which terms the row had."""
        statement = "INSERT INTO terms (terms, rowid, stems) VALUES ('delete', ?, ?)"
        self._database.execute(statement, [row, self._terms(f"{passage.title} {passage.text}")])


def passages_of_file(path: str, document: Document) -> Iterable[Passage]:
    """A file's passages. A question may name the file, so its name counts among their words."""
    return cut(path, document, title_of(os.path.basename(path)))


class LastIndex:
    """Indexes a text. The questions on one text come together, so the last index is kept."""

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


@dataclass(frozen=True)
class Hit:
    """A passage, with measures of how well it matches the question."""

    passage: Passage
    #: Each lies between 0 and 1, whatever the size of the collection.
    signals: dict[str, float]


def best_hits(question: str, indexes: Sequence[Index]) -> list[Hit]:
    """The `READ` passages of `indexes` that best match `question`, best first.

    BM25 scores from different indexes do not compare, so each term is weighted by its inverse
    document frequency in all of them together. A passage that is stored twice is given once.
    """
    asked, size = terms(question), sum(map(len, indexes))
    counts = {term: sum(index.frequency(term) for index in indexes) for term in asked}
    rarity = {term: math.log((size + 1) / (count + 0.5)) for term, count in counts.items()}
    total, pairs = sum(rarity.values()), set(pairwise(asked))

    def share(found: Sequence[str]) -> float:
        return sum(each / total for term, each in rarity.items() if term in found)

    def hit(passage: Passage) -> Hit:
        sentences = [terms(each) for each in _SENTENCE_END.split(passage.text)]
        whole = [term for each in (terms(passage.title), *sentences) for term in each]
        signals = {
            "passage_share": share(whole),
            "best_sentence_share": max(map(share, sentences)),
            "pair_share": len(pairs.intersection(pairwise(whole))) / (len(pairs) + 1),
        }
        return Hit(passage, signals)

    found = (passage for index in indexes for passage in index.best(list(rarity), SHORTLIST))
    hits = map(hit, unique_everseen(found, lambda passage: passage.text))
    return sorted(hits, key=lambda each: -sum(each.signals.values()))[:READ]
