"""The text or files that one browser tab asks about, indexed once for all of its questions.

The tab keeps the text, and the server keeps only a copy that it may drop at any time, after which
the tab sends it again. A copy lives in memory, under a random key that only that tab is told.
"""

import asyncio
import re
import secrets
import threading
import weakref
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from more_itertools import constrained_batches, split_when, unique_everseen
from pydantic import BaseModel, Field

from qafeatures.corpus import Example
from qafeatures.corpus.checking import check_passage
from qafeatures.errors import UserError
from qafeatures.features.marks import Marks
from qafeatures.runtime.calls import QuestionError, checked_question
from qafeatures.runtime.documents.index import Index
from qafeatures.runtime.documents.passages import Passage, cut
from qafeatures.runtime.extraction.document import Document
from qafeatures.runtime.reader import Reader, is_long
from qafeatures.runtime.spans.lines import Line
from qafeatures.runtime.terms import terms

MAX_FILES, MAX_FOLDERS = 10_000, 100
#: The most that the copies may hold together, by `Collection.size`.
MAX_KEPT_BYTES = 128_000_000
#: A copy that no question has used for this long is dropped.
IDLE_SECONDS = 15 * 60.0
#: The page lists this many answers.
_TOP_K = 5
#: The page shows about this many characters at a time.
_PART_CHARACTERS = 2400
#: Roughly what an empty index takes, and what a passage takes beside its text.
_INDEX_BYTES, _PASSAGE_BYTES = 200_000, 1000
_MOST_ABSENT_WORDS = 5


class UploadedFile(BaseModel):
    """A file on the page's list, with its document or the reason why it has none."""

    #: The file's name, after those of its folders if it came in one: "leases/2024/acme.pdf".
    path: str
    document: Document | None = None
    fault: str = ""


class Upload(BaseModel):
    """What the page asks about: its files or, if it has none, the typed text."""

    text: str = ""
    files: list[UploadedFile] = Field(default=[], max_length=MAX_FILES)


@dataclass(frozen=True)
class Part:
    """Consecutive passages of one document, which the page shows together."""

    passages: Sequence[Passage]
    #: The pages that begin in it, by their offset in the document.
    pages: dict[int, int]


class Collection:
    """An upload, indexed as `qafeatures ask` indexes the same text, or files and folders.

    Attributes:
        size: An estimate of the memory that it takes, in bytes.
    """

    def __init__(self, upload: Upload) -> None:
        self._indexes: list[Index] = []
        self._parts: list[Part] = []
        self._one_search_at_a_time = threading.Lock()
        if upload.files:
            self._add_files(upload.files)
        else:
            self._add_text(check_passage(upload.text))
        passages = (passage for part in self._parts for passage in part.passages)
        self.size = sum(_PASSAGE_BYTES + len(x.text.encode()) for x in passages)
        self.size += _INDEX_BYTES * max(len(self._indexes), 1)

    def answer(self, reader: Reader, question: str, threshold: float) -> Line:
        """The question's output line, with what the page needs beside it.

        Each of its `top_answers` has its place, and the number of the `part` that shows it. If the
        reader abstains, `reason` says why. If a correction changed the answer, `correction` has the
        answer `before` that, and each feature's part in the change among its `moves`.
        """
        if self._indexes:
            with self._one_search_at_a_time:
                line = reader.answer_from(question, self._indexes, threshold, _TOP_K)
        else:
            (passage,) = self._parts[0].passages
            example = Example(None, passage.text, checked_question(question))
            (line,) = reader.answer([example], threshold, _TOP_K)
            for span in line.get("top_answers", ()):
                span |= {"source": passage.source, **passage.place(span["start"])}
        if "error" in line:
            raise QuestionError(line["error"])
        located = [self._locate(span["source"], span["start"]) for span in line["top_answers"]]
        for span, (number, _) in zip(line["top_answers"], located, strict=True):
            span["part"] = number
        if not located:
            line["reason"] = "The text has no words that could be an answer."
        elif not line["answer"]:
            closest = located[0][1]
            line["reason"] = self._why_no_answer(reader, question, closest, line, threshold)
        elif explanation := reader.explain(Example(None, located[0][1].text, question)):
            line["correction"] = vars(explanation)
        return line

    def part(self, reader: Reader, question: str, number: int) -> dict[str, Any]:
        """One part's text and place, with what each feature marks in it for `question`."""
        if not 0 <= number < len(self._parts):
            raise UserError(f"there is no part {number}")
        part, question = self._parts[number], checked_question(question)
        first = part.passages[0]
        marks = [(x.start - first.start, _marks(reader, question, x)) for x in part.passages]
        return {
            "number": number,
            "count": len(self._parts),
            "source": first.source,
            "start": first.start,
            **first.place(0),
            "text": "".join(passage.text for passage in part.passages),
            "pages": [[offset - first.start, page] for offset, page in part.pages.items()],
            "marks": vars(_joined(marks)),
        }

    def _add_text(self, text: str) -> None:
        if not is_long(text):  # the reader takes it whole
            self._parts.append(Part([Passage(0, text, line=1)], {}))
        else:
            index = self._new_index()
            index.add(cut(0, text))
            self._parts += _parts_of(Document(text), index.passages)

    def _add_files(self, files: Sequence[UploadedFile]) -> None:
        """Each index gives its own shortlist, so the files are grouped and ordered as `ask` would
        have them: one index for the loose files, and then one for each folder."""
        by_folder = defaultdict(list)
        for file in files:
            by_folder[file.path.partition("/")[0] if "/" in file.path else ""].append(file)
        if len(by_folder.keys() - {""}) > MAX_FOLDERS:
            raise UserError(f"there are over {MAX_FOLDERS} folders. Put them in one, and drop that")
        parts = {}
        for folder, own in sorted(by_folder.items()):
            index = self._new_index()
            for file in sorted(own, key=lambda file: file.path) if folder else own:
                if file.document is None:
                    index.skipped[file.path] = file.fault
                    continue
                before = len(index.passages)
                index.add_file(file.path, file.document)
                parts[file.path] = _parts_of(file.document, index.passages[before:])
        self._parts = [part for file in files for part in parts.pop(file.path, ())]

    def _new_index(self) -> Index:
        index = Index()
        # It is closed with its collection, which a search may still be using when it is dropped.
        weakref.finalize(self, index.close)
        self._indexes.append(index)
        return index

    def _locate(self, source: str | int, offset: int) -> tuple[int, Passage]:
        """The number of the part, and the passage in it, that hold a character of `source`."""
        for number, part in enumerate(self._parts):
            for passage in part.passages:
                if passage.source == source and 0 <= offset - passage.start < len(passage.text):
                    return number, passage
        raise UserError(f"two files are named {source}")

    def _why_no_answer(
        self, reader: Reader, question: str, closest: Passage, line: Line, threshold: float
    ) -> str:
        """`no_answer_probability` means one of three things, by how the reader was made."""
        chance, calibration = line["no_answer_probability"], reader.calibration
        if calibration and calibration.by_confidence:
            return (
                f"The reader is not sure enough. Its best guess has a {1 - chance:.0%} chance of "
                f"being right, and it answers only when that is at least {1 - threshold:.0%}."
            )
        text = "closest passage" if self._indexes else "text"
        if calibration and calibration.unrelated is not None:
            judgement = f"The {text} seems to be about something else."
        else:
            judgement = f"The {text} does not seem to hold the answer."
        if absent := [f"“{word}”" for word in _absent_words(question, closest.text)]:
            listed = f"{', '.join(absent[:-1])} or {absent[-1]}".removeprefix(" or ")
            judgement += f" It does not mention {listed}."
        return (
            f"{judgement} The reader is {chance:.0%} sure of this, and holds back its answer "
            f"when it is over {threshold:.0%} sure."
        )


def _parts_of(document: Document, passages: Iterable[Passage]) -> list[Part]:
    """Groups a document's passages. A blank stretch that no passage holds also ends a part."""
    breaks = document.breaks if document.unit == "page" else ()
    parts = []
    for run in split_when(passages, lambda a, b: a.start + len(a.text) != b.start):
        batches = constrained_batches(
            run, _PART_CHARACTERS, get_len=lambda x: len(x.text), strict=False
        )
        for batch in batches:
            first = bisect_right(breaks, batch[0].start)
            after = bisect_left(breaks, batch[-1].start + len(batch[-1].text))
            parts.append(Part(batch, {breaks[n]: n + 2 for n in range(first, after)}))
    return parts


def _marks(reader: Reader, question: str, passage: Passage) -> Marks:
    try:
        return reader.marks(Example(None, passage.text, question))
    except QuestionError:  # it has no tokens, say
        return Marks([], {}, {}, {})


def _joined(marks: Sequence[tuple[int, Marks]]) -> Marks:
    """The marks of consecutive passages, each given with its offset, as those of one text.

    They are found passage by passage, since that is how the reader sees them. A feature whose
    values happen to be 0 or 1 in only some of the passages gets labels in all.
    """
    joined = Marks([], {}, {}, {})
    labelled = {name for _, own in marks for name in own.labels}
    for offset, own in marks:
        before = len(joined.tokens)
        joined.tokens.extend([start + offset, end + offset] for start, end in own.tokens)
        joined.descriptions.update(own.descriptions)
        for name, values in own.labels.items():
            joined.labels.setdefault(name, []).extend(values)
        for name, tokens in own.flags.items():
            if name in labelled:
                values = [str(int(token in tokens)) for token in range(len(own.tokens))]
                joined.labels.setdefault(name, []).extend(values)
            else:
                joined.flags.setdefault(name, []).extend(before + token for token in tokens)
    return joined


def _absent_words(question: str, text: str) -> list[str]:
    """The first few content words of the question whose stems are not in `text`."""
    held = set(terms(text))
    words = unique_everseen(re.findall(r"\w+", question), str.casefold)
    return [word for word in words if not held.issuperset(terms(word))][:_MOST_ABSENT_WORDS]


class Collections:
    """The copies that the server holds. Only the event loop's thread may use this."""

    def __init__(self) -> None:
        #: Each with the timer that will drop it. The least recently used comes first.
        self._kept: dict[str, tuple[Collection, asyncio.TimerHandle]] = {}

    def add(self, collection: Collection) -> str:
        """Keeps `collection`, drops the least recently used to make room, and returns its key."""
        size = collection.size + sum(other.size for other, _ in self._kept.values())
        while self._kept and size > MAX_KEPT_BYTES:
            oldest = next(iter(self._kept))
            size -= self._kept[oldest][0].size
            self.drop(oldest)
        key = secrets.token_urlsafe()
        self._keep(key, collection)
        return key

    def get(self, key: str) -> Collection | None:
        """The collection with this key, if it is still kept. Its idle time starts again."""
        if collection := self.drop(key):
            self._keep(key, collection)
        return collection

    def drop(self, key: str) -> Collection | None:
        """Forgets the collection with this key, and returns it."""
        if key not in self._kept:
            return None
        collection, timer = self._kept.pop(key)
        timer.cancel()
        return collection

    def _keep(self, key: str, collection: Collection) -> None:
        timer = asyncio.get_running_loop().call_later(IDLE_SECONDS, self.drop, key)
        self._kept[key] = collection, timer
