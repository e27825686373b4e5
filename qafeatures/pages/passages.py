"""A passage cut to the part that matters, in the pieces that `pages/passages.html.jinja` draws."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import groupby, pairwise

from qafeatures.corpus.folding import Span

#: Characters kept on each side of an answer's ends.
_CONTEXT = 260
_GAP = ("gap",)


@dataclass(frozen=True)
class Piece:
    """A run of a passage's text that has the same marks throughout."""

    text: str
    #: The names of the spans that hold it, which are its CSS classes; or "gap", for text left out.
    marks: tuple[str, ...]


def mark_up(
    passage: str, answers: Mapping[str, Span | None], **words: Iterable[Span]
) -> list[Piece]:
    """Cut a passage wherever a mark starts or ends, and drop what is far from every answer.

    Args:
        passage: The text. If there is no answer, its opening is kept.
        answers: Each answer's characters, by its CSS class: "gold", "variant" or "reference".
        words: Further spans to mark, by their CSS class, which is "match".
    """
    marked = [(name, span) for name, span in answers.items() if span and span[0] < span[1]]
    kept = [_around(passage, end) for _, span in marked or [("", (0, _CONTEXT))] for end in span]
    marked += [
        (name, span)
        for name, spans in words.items()
        for span in spans
        if any(start < span[1] and span[0] < end for start, end in kept)
    ]

    def marks_of(cut: Span) -> tuple[str, ...]:
        if not any(start <= cut[0] < end for start, end in kept):
            return _GAP
        return tuple(dict.fromkeys(name for name, (start, end) in marked if start <= cut[0] < end))

    cuts = sorted({0, len(passage)}.union(*kept, *(span for _, span in marked)))
    return [
        Piece(" … " if marks == _GAP else "".join(passage[start:end] for start, end in run), marks)
        for marks, run in groupby(pairwise(cuts), marks_of)
    ]


def _around(passage: str, place: int) -> Span:
    """The place's context, cut at spaces where the text has them."""
    place = min(place, len(passage))
    start, end = max(0, place - _CONTEXT), min(len(passage), place + _CONTEXT)
    if start > 0:
        start = max(start, passage.find(" ", start, place) + 1)
    if end < len(passage) and (space := passage.rfind(" ", place, end)) >= 0:
        end = space
    return start, end
