"""Candidates laid over their passages' tokens, in blocks small enough for the processor's cache.

A token feature becomes ten columns of a span: its mean inside; its value on the first and the last
token, and on the token before and after; its mean over 4 tokens before, 4 after, and 12 on both
sides; its mean over the span's sentence; and the inverse hyperbolic sine of its sum there, which
grows as a logarithm does. Each sum is a difference between running totals, taken at twelve cuts.
"""

from collections.abc import Iterator, Sequence

import numpy as np
from more_itertools import sliced
from numpy.typing import NDArray

from qafeatures.screening.candidates import Candidates
from qafeatures.text.annotated import AnnotatedText

#: A candidate is good if it has its question's best F1, and that is at least this.
GOOD_F1 = 0.5
_QUESTIONS = 128

# The cuts: tokens from the span's first, tokens from the one after its last, the sentence's ends.
_FROM_FIRST, _FROM_AFTER = (-12, -4, -1, 0, 1), (-1, 0, 1, 4, 12)
#: Each mean's weights on the running totals. The first and the last are then divided by a length.
_MEANS = (
    np.array(
        [
            [0, 0, 0, -1, 0, 0, 1, 0, 0, 0, 0, 0],  # inside
            [0, 0, 0, -1, 1, 0, 0, 0, 0, 0, 0, 0],  # the first token
            [0, 0, 0, 0, 0, -1, 1, 0, 0, 0, 0, 0],  # the last
            [0, 0, -1, 1, 0, 0, 0, 0, 0, 0, 0, 0],  # the one before
            [0, 0, 0, 0, 0, 0, -1, 1, 0, 0, 0, 0],  # the one after
            [0, -1, 0, 1, 0, 0, 0, 0, 0, 0, 0, 0],  # 4 before
            [0, 0, 0, 0, 0, 0, -1, 0, 1, 0, 0, 0],  # 4 after
            [-1, 0, 0, 1, 0, 0, -1, 0, 0, 1, 0, 0],  # 12 on both sides
            [0, 0, 0, 0, 0, 0, 0, 0, 0, 0, -1, 1],  # the sentence
        ]
    )
    / np.array([[1, 1, 1, 1, 1, 4, 4, 24, 1]]).T
)
MEANS = len(_MEANS)


class Block:
    """Some questions of one fold. Arrays end in (questions, candidates), and tokens are counted
    through the questions' passages, end to end."""

    def __init__(
        self, fold: int, places: Sequence[int], passages: Sequence[AnnotatedText], of: Candidates
    ) -> None:
        self.fold, self.places = fold, list(places)
        self.log_probabilities, f1 = of.log_probabilities[self.places], of.f1[self.places]
        self.exists = ~np.isnan(f1)
        self.f1 = np.where(self.exists, f1, 0)
        self.good = (self.f1 == self.f1.max(axis=1, keepdims=True)) & (self.f1 >= GOOD_F1)
        is_span = self.exists & (np.arange(f1.shape[1]) > 0)

        texts = [passages[place] for place in places]
        lengths = np.array([len(text) for text in texts])[:, None]
        self.tokens = int(lengths.sum())
        bounds = map(_bounds, texts, of.offsets[self.places])
        first, after, opening, closing = np.stack(list(bounds), axis=1)
        cuts = [*(first + n for n in _FROM_FIRST), *(after + n for n in _FROM_AFTER)]
        within = np.clip([*cuts, opening, closing], 0, lengths)
        # What is no span has all its cuts in one place, so that each of its sums is 0.
        joined = (within + lengths.cumsum()[:, None] - lengths) * is_span
        self._cuts = joined.astype(np.min_scalar_type(self.tokens))
        self._lengths = np.array([after - first, closing - opening], np.float32)

        #: What a fit may use with no feature, so that recalibration is credited to none.
        shape = [self._lengths[0] / 10, *np.log(self._lengths), first / lengths]
        columns = [self.log_probabilities, ~is_span, *(is_span * each for each in shape)]
        self.reference = np.array(columns, np.float32)

    def columns(self, values: NDArray) -> NDArray[np.float32]:
        """The ten columns, from a value for each token."""
        at_cuts = _running_total(values).take(self._cuts)
        sums = np.tensordot(_MEANS, at_cuts, 1).astype(np.float32)
        in_sentence = np.arcsinh(sums[-1:])
        sums[[0, -1]] /= self._lengths
        return np.concatenate([sums, in_sentence])

    def mean(self, number: int, values: NDArray) -> NDArray[np.float32]:
        """One of the first nine alone."""
        totals = _running_total(values)
        parts = (weight * totals.take(cuts) for weight, cuts in self._terms(number))
        return np.sum(list(parts), axis=0).astype(np.float32)

    def spread(self, number: int, weights: NDArray) -> NDArray:
        """`mean` transposed: what each token counts for, in a weighted sum of that column."""
        steps = [
            np.bincount(cuts.ravel(), (weight * weights).ravel(), self.tokens + 1)
            for weight, cuts in self._terms(number)
        ]
        return -np.sum(steps, axis=0).cumsum()[:-1]

    def _terms(self, number: int) -> Iterator[tuple[NDArray, NDArray]]:
        length = {0: self._lengths[0], MEANS - 1: self._lengths[1]}.get(number, 1)
        for cut in np.flatnonzero(_MEANS[number]):
            yield _MEANS[number, cut] / length, self._cuts[cut]


def make_blocks(
    folds: Sequence[Sequence[int]], passages: Sequence[AnnotatedText], candidates: Candidates
) -> list[Block]:
    """`folds` hold places in `passages`, which has each question's."""
    return [
        Block(fold, some, passages, candidates)
        for fold, places in enumerate(folds)
        for some in sliced(places, _QUESTIONS)
    ]


def _bounds(text: AnnotatedText, offsets: NDArray) -> NDArray:
    """Each span's first token and the one after its last, and the same for its sentences."""
    first = text.offsets[:, 1].searchsorted(offsets[:, 0], side="right").clip(max=len(text) - 1)
    after = np.maximum(text.offsets[:, 0].searchsorted(offsets[:, 1]), first + 1)
    edges = np.array([0, *(sentence.stop for sentence in text.sentences)])
    opening = edges[edges.searchsorted(first, side="right") - 1]
    return np.array([first, after, opening, edges[edges.searchsorted(after)]])


def _running_total(values: NDArray) -> NDArray:
    return np.concatenate([[0], values.cumsum(dtype=np.float64)])
