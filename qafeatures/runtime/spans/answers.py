"""One question's candidates, as probabilities and as answers that are fit to show.

A span's probability is its share of all the candidates and of abstaining. `no_answer` sets
abstaining against the likeliest span alone, so at a threshold of 0.5 the model abstains exactly
when that is likelier than every span.
"""

import math
from collections.abc import Iterator
from itertools import chain, islice
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from qafeatures.runtime.spans.cleaning import clean
from qafeatures.runtime.spans.decoding import IMPOSSIBLE, Candidates, log_total
from qafeatures.text.pair import Metadata

#: A beam's starts crowd around the best answer, so each runner-up needs a few more.
_STARTS_PER_ANSWER = 3


class Span(NamedTuple):
    #: The characters `passage[start:end]`.
    start: int
    end: int
    #: Its first and last token.
    first: int
    last: int
    log_probability: float


class Answers:
    """Row `row` of a batch's candidates and of its scores for abstaining."""

    def __init__(
        self, question: Metadata, candidates: Candidates, null_scores: NDArray, row: int = 0
    ) -> None:
        self.question, self._candidates, self._row = question, candidates, row
        self._scores, null = candidates.scores[row].astype(float), float(null_scores[row])
        #: Before the softmax, which hides how much the network likes the passage at all.
        self.log_total = float(log_total(self._scores))
        self._total = float(np.logaddexp(self.log_total, null))
        self.log_null = null - self._total
        self.best = next(self._distinct(candidates, []), None)
        self.no_answer = 1.0
        if self.best is not None:
            self.no_answer = math.exp(-np.logaddexp(0, self._scores.max() - null))

    def top(self, count: int) -> list[Span]:
        """The best answer and its runners-up. No two share a token, or have the same text."""
        if self.best is None:
            return []
        candidates, ceiling = self._candidates, self.best.log_probability
        if candidates.wider and count > 1:
            candidates = candidates.wider(_STARTS_PER_ANSWER * (count - 1))
        others = islice(self._distinct(candidates, [self.best]), count - 1)
        # A start outside the beam may lead to a likelier span, but the decoder's choice stands.
        capped = (x._replace(log_probability=min(x.log_probability, ceiling)) for x in others)
        return [self.best, *capped]

    def support(self, span: Span) -> float:
        """The probability of the candidates that have at least 0.5 F1 against `span`, among all
        the spans. It mends a probability that is split between an answer's boundaries."""
        starts, ends = self._candidates.starts[self._row], self._candidates.ends[self._row]
        shared = np.minimum(ends, span.last) - np.maximum(starts, span.first) + 1
        alike = 4 * shared >= (ends - starts + 1) + (span.last - span.first + 1)
        return float(np.exp(self._scores[alike] - self.log_total).sum())

    def _distinct(self, candidates: Candidates, before: list[Span]) -> Iterator[Span]:
        passage, offsets = self.question.example.passage, self.question.pair.passage.offsets
        starts, ends = candidates.starts[self._row], candidates.ends[self._row]
        scores = candidates.scores[self._row]
        taken, texts = bytearray(len(offsets)), set[str]()

        def take(span: Span) -> Span:
            taken[span.first : span.last + 1] = b"\1" * (span.last + 1 - span.first)
            texts.add(_plain(passage[span.start : span.end]))
            return span

        for span in before:
            take(span)
        for place in chain.from_iterable(_best_first(scores)):
            first, last, score = int(starts[place]), int(ends[place]), float(scores[place])
            if score <= IMPOSSIBLE / 2:
                return
            if any(taken[first : last + 1]):
                continue
            kept = clean(passage, int(offsets[first, 0]), int(offsets[last, 1]))
            if kept and _plain(passage[kept[0] : kept[1]]) not in texts:
                yield take(Span(*kept, first, last, score - self._total))


def _best_first(scores: NDArray) -> Iterator[list[int]]:
    """The best is usually enough, so the rest are sorted only if they are needed."""
    yield [int(scores.argmax())]
    yield np.argsort(-scores, kind="stable")[1:].tolist()


def _plain(text: str) -> str:
    return " ".join(text.casefold().split())
