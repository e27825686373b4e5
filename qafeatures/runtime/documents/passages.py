"""Cuts a long text into passages of about a paragraph, which is what readers learn from."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from qafeatures.corpus import Example, ValueSpan

#: In characters. A shorter paragraph, such as a heading, is joined to the next.
SHORTEST, USUAL, LONGEST = 300, 700, 2000
PAGE_BREAK = "\f"

_STOP = r"""(?:(?<![A-Z])[.!?]["')\]”’]*(?=\s)|[。！？])"""
#: Where a passage may end, from the best place to the worst, and the length that it needs there.
_ENDINGS = [
    (re.compile(r"\n[^\S\n]*\n\s*|\f\s*"), SHORTEST),
    (re.compile(rf"{_STOP}[^\S\n]*\n\s*"), (SHORTEST + USUAL) // 2),
    (re.compile(rf"{_STOP}\s*+(?![a-z])"), USUAL),
    (re.compile(r"\n\s*"), USUAL),
    (re.compile(r"\s+"), USUAL),
]


@dataclass(frozen=True)
class Passage:
    #: A file's path, or a text's place in the caller's list.
    source: str | int
    text: str
    #: Where it begins in its source. Lines and pages count from 1, and only a PDF has pages.
    start: int
    line: int
    page: int | None
    #: Its file's name, which a question may use in place of any word of the text.
    title: str = ""

    def place(self, offset: int) -> dict[str, int | None]:
        """The line or else the page of one of its characters."""
        if self.page is None:
            return {"line": self.line + self.text.count("\n", 0, offset), "page": None}
        return {"line": None, "page": self.page + self.text.count(PAGE_BREAK, 0, offset)}


def cut(source: str | int, text: str, paged: bool = False, title: str = "") -> Iterator[Passage]:
    """All of the text but its blank stretches. One that is short enough stays whole."""
    start, line, page = 0, 1, 1
    while start < len(text):
        end = len(text) if len(text) <= LONGEST else _end(text, start)
        part = text[start:end]
        if not part.isspace():
            yield Passage(source, part, start, line, page if paged else None, title)
        start, line, page = end, line + part.count("\n"), page + part.count(PAGE_BREAK)


def _end(text: str, start: int) -> int:
    limit = start + LONGEST
    for number, (ending, shortest) in enumerate(_ENDINGS):
        if number and limit >= len(text):  # the last paragraph
            break
        if found := ending.search(text, start + shortest, limit):
            return found.end()
    return min(limit, len(text))


def excerpt(example: Example, parts: Sequence[tuple[int, str]]) -> Example:
    """The question on these parts of its passage, each given with its offset, and set end to end
    with a space between. Precomputed features move with their characters."""
    features: dict[str, list[ValueSpan]] = {name: [] for name in example.features}
    at = 0
    for offset, text in parts:
        for name, spans in example.features.items():
            cropped = ((max(a - offset, 0), min(b - offset, len(text)), v) for a, b, v in spans)
            features[name] += (ValueSpan(at + a, at + b, v) for a, b, v in cropped if a < b)
        at += len(text) + 1
    moved = {name: tuple(spans) for name, spans in features.items()}
    return replace(example, passage=" ".join(text for _, text in parts), features=moved, label=None)
