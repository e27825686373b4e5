"""Cuts a long text into passages of about a paragraph, which is what readers learn from."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from qafeatures.corpus import Example, ValueSpan
from qafeatures.runtime.extraction.document import Document
from qafeatures.text.spelling import compose

#: In characters. A shorter paragraph, such as a heading, is joined to the next.
SHORTEST, USUAL, LONGEST = 300, 700, 2000

_STOP = r"""(?:(?<![A-Z])[.!?]["')\]”’]*(?=\s)|[。！？])"""
#: Where a passage may end, from the best place to the worst, and the length that it needs there.
_ENDINGS = [
    (re.compile(r"\n[^\S\n\f]*\n[^\S\f]*+(?!\f)|\u2029\s*"), SHORTEST),
    (re.compile(rf"{_STOP}[^\S\n]*\n\s*"), (SHORTEST + USUAL) // 2),
    (re.compile(rf"{_STOP}\s*+(?![a-z])"), USUAL),
    (re.compile(r"\n\s*"), USUAL),
    (re.compile(r"\s+"), USUAL),
]


@dataclass(frozen=True)
class Passage:
    """A part of a text or file that is short enough to be read at once."""

    #: A file's path, or a text's place in the caller's list.
    source: str | int
    text: str
    #: The offset at which it begins in its document's text.
    start: int = 0
    #: Where it begins, counted from 1. Only the one in its document's unit is set.
    line: int | None = None
    page: int | None = None
    #: Its file's name, which a question may use in place of any word of the text.
    title: str = ""
    paragraph: int | None = None
    #: The offsets in `text` at which another page or paragraph begins.
    breaks: tuple[int, ...] = ()

    def place(self, offset: int) -> dict[str, int | None]:
        """The `line`, `page` and `paragraph` of the character at `offset`. Two of them are None."""
        passed = bisect_right(self.breaks, offset)
        return {
            "line": self.line and self.line + self.text.count("\n", 0, offset),
            "page": self.page and self.page + passed,
            "paragraph": self.paragraph and self.paragraph + passed,
        }


def cut(source: str | int, document: Document | str, title: str = "") -> Iterator[Passage]:
    """Cuts a document into passages, which hold all of its text but the blank stretches.

    Args:
        source: A file's path, or a text's place in the caller's list.
        document: A file's document, or a plain text. One that is short enough stays whole.
        title: The file's name without its suffixes.
    """
    if isinstance(document, str):
        document = Document(document)
    text, unit, breaks = document.text, document.unit, document.breaks
    line = 1
    for start, end in pairwise(_cuts(text)):
        part = text[start:end]
        if not part.isspace():
            passed = bisect_right(breaks, start)
            yield Passage(
                source,
                part,
                start,
                line=line if unit == "line" else None,
                page=passed + 1 if unit == "page" else None,
                paragraph=passed + 1 if unit == "paragraph" else None,
                title=title,
                breaks=tuple(at - start for at in breaks[passed : bisect_left(breaks, end)]),
            )
        line += part.count("\n")


def _cuts(text: str) -> list[int]:
    """Where passages begin and end. Lengths are counted with accents composed, so that a text is
    cut at the same words however they are encoded."""
    composed, cuts = compose(text), [0]
    length = len(composed.text)
    while cuts[-1] < length:
        cuts.append(length if length <= LONGEST else _end(composed.text, cuts[-1]))
    return composed.to_original(cuts).tolist()


def _end(text: str, start: int) -> int:
    limit = start + LONGEST
    for number, (ending, shortest) in enumerate(_ENDINGS):
        if number and limit >= len(text):  # the last paragraph
            break
        if found := ending.search(text, start + shortest, limit):
            return found.end()
    return min(limit, len(text))


def excerpt(example: Example, parts: Sequence[tuple[int, str]]) -> Example:
    """The same question on some parts of its passage, which are joined with spaces.

    Args:
        example: The question. Its precomputed features move with their characters.
        parts: Each part's offset in the passage, and its text.
    """
    features: dict[str, list[ValueSpan]] = {name: [] for name in example.features}
    at = 0
    for offset, text in parts:
        for name, spans in example.features.items():
            cropped = ((max(a - offset, 0), min(b - offset, len(text)), v) for a, b, v in spans)
            features[name] += (ValueSpan(at + a, at + b, v) for a, b, v in cropped if a < b)
        at += len(text) + 1
    moved = {name: tuple(spans) for name, spans in features.items()}
    return replace(example, passage=" ".join(text for _, text in parts), features=moved, label=None)
