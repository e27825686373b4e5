"""Where an answer stands in its passage, when a file may give its text alone."""

import re
from contextlib import suppress
from functools import lru_cache

import numpy as np

from qafeatures.corpus import Example
from qafeatures.corpus.alignment import align
from qafeatures.corpus.folding import Span, find_exact
from qafeatures.corpus.record import Fault
from qafeatures.corpus.scripts import is_unspaced
from qafeatures.text.sentences import find_sentences
from qafeatures.text.tokenizer import tokenize

#: Scoring ignores an article, so one that a model has added does not take it out of the passage.
_ARTICLE = re.compile(r"^\s*(?:the|an?)\s+", re.IGNORECASE)


def gold_spans(example: Example) -> list[Span]:
    """The label, and where each other gold answer stands nearest to it."""
    near = example.label[0] if example.label else None
    others = (_find(example, text, near) for text in example.answer_texts)
    return [*dict.fromkeys(filter(None, [example.label, *others]))]


def answer_span(example: Example, text: str, start: int | None, golds: list[Span]) -> Span | None:
    """At `start` if the text is there. Or else on a gold answer, or among the question's words."""
    passage, text = example.passage, text.strip()
    if start is not None and start >= 0 and passage.startswith(text, start):
        return start, start + len(text)
    for edge in (edge for first, last in golds for edge in (first, max(0, last - len(text)))):
        if (span := _find(example, text, edge)) and overlaps(span, golds):
            return span
    # A model that reads pieces of words may answer with one, which `align` refuses to look for.
    inside = (span for span in find_exact(passage, text) if overlaps(span, golds))
    return _find(example, text, None) or next(inside, None)


def _find(example: Example, text: str, near: int | None) -> Span | None:
    for form in dict.fromkeys([text, _ARTICLE.sub("", text)]):
        with suppress(Fault):
            return align(example.passage, form, near, example.question)[0]
    return None


def overlaps(span: Span, others: list[Span]) -> bool:
    return any(start < span[1] and span[0] < end for start, end in others)


def whole_sentences(passage: str, span: Span) -> Span:
    """The span, widened to the sentences that it touches."""
    cuts = _sentence_cuts(passage)
    return int(cuts[cuts <= span[0]][-1]), int(cuts[cuts >= span[1]][0])


@lru_cache(maxsize=64)  # a passage comes back with each of its questions
def _sentence_cuts(passage: str) -> np.ndarray:
    if is_unspaced(passage):
        offsets = np.array([found.span() for found in re.finditer(r"\S", passage)], np.int32)
    else:
        offsets = tokenize(passage)
    starts = [offsets[sentence.start, 0] for sentence in find_sentences(passage, offsets)]
    return np.array([0, *starts[1:], len(passage)])
