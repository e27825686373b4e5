"""A feature's values on tokens, as columns that describe each candidate span.

One number for each token becomes ten columns: its mean inside the span; its value on the first and
the last token, and on the token before and after; its mean over 4 tokens before, 4 after, and 12 on
both sides; its mean over the span's sentence; and the inverse hyperbolic sine of its sum there,
which grows as a logarithm does. Each sum is a difference of running totals, taken at twelve cuts.
"""

from collections.abc import Collection, Iterator, Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from qafeatures.evaluation import logit
from qafeatures.screening.candidates import ABSTAIN, CandidateTable
from qafeatures.text.annotated import AnnotatedText

#: A candidate is good if it has its question's best F1, and that is at least this.
GOOD_F1 = 0.5
#: A row of up to this many numbers gets ten columns for each. A categorical feature with up to
#: `NARROW + 1` values is treated the same way.
NARROW = 3
#: A category that the good and the likely candidates show less often than this gets little weight.
_SHRINKAGE = 10.0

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
    """A batch of questions from one fold, small enough for the processor's cache.

    Its arrays end in (questions, candidates). Its tokens are counted through the questions'
    passages, end to end.

    Args:
        fold: The fold's number.
        places: The questions' places in `passages` and `candidates`.
        passages: Every screened question's passage.
        candidates: Every screened question's candidates.
    """

    def __init__(
        self,
        fold: int,
        places: Sequence[int],
        passages: Sequence[AnnotatedText],
        candidates: CandidateTable,
    ) -> None:
        self.fold, self.places = fold, list(places)
        candidates = candidates.take(places)
        self.exists = ~np.isnan(candidates.f1)
        #: The model's, and minus infinity where there is no candidate.
        self.log_probabilities = np.where(self.exists, candidates.log_probabilities, -np.inf)
        self.f1 = np.where(self.exists, candidates.f1, 0)
        self.good = (self.f1 == self.f1.max(axis=1, keepdims=True)) & (self.f1 >= GOOD_F1)
        numbers = np.arange(self.f1.shape[1])
        is_span = self.exists & (numbers != ABSTAIN)

        texts = [passages[place] for place in places]
        lengths = np.array([len(text) for text in texts])[:, None]
        self.tokens = int(lengths.sum())
        bounds = map(_token_bounds, texts, candidates.offsets)
        first, after, opening, closing = np.stack(list(bounds), axis=1)
        cuts = [*(first + n for n in _FROM_FIRST), *(after + n for n in _FROM_AFTER)]
        within = np.clip([*cuts, opening, closing], 0, lengths)
        # What is no span has all its cuts in one place, so that each of its sums is 0.
        joined = (within + lengths.cumsum()[:, None] - lengths) * is_span
        self._cuts = joined.astype(np.min_scalar_type(self.tokens))
        self._lengths = np.array([after - first, closing - opening], np.float32)

        # A model's answer need not be its likeliest span: it may abstain, or search a long passage.
        is_answer = numbers == candidates.answer[:, None]
        overrules = is_answer & (numbers != ABSTAIN + 1)
        shape = [self._lengths[0] / 10, *np.log(self._lengths), first / lengths]
        of_model = [candidates.log_probabilities, ~is_span, overrules]
        #: The columns that need no feature. Every fit has them, so no feature gets their credit.
        self.reference = np.array([*of_model, *(is_span * each for each in shape)], np.float32)

    def choices(self, columns: NDArray) -> logit.Choices:
        """These questions for a fit that starts from the model's own order."""
        return logit.Choices(columns, self.log_probabilities, self.good)

    def columns(self, values: NDArray) -> NDArray[np.float32]:
        """The ten columns, from a value for each token."""
        at_cuts = _running_total(values).take(self._cuts)
        sums = np.tensordot(_MEANS, at_cuts, 1).astype(np.float32)
        in_sentence = np.arcsinh(sums[-1:])
        sums[[0, -1]] /= self._lengths
        return np.concatenate([sums, in_sentence])

    def mean(self, number: int, values: NDArray) -> NDArray[np.float32]:
        """One of the first nine columns alone, by its number."""
        totals = _running_total(values)
        parts = (weight * totals.take(cuts) for weight, cuts in self._terms(number))
        return np.sum(list(parts), axis=0).astype(np.float32)

    def spread(self, number: int, weights: NDArray) -> NDArray:
        """The transpose of `mean`: each token's part in a weighted sum of that column."""
        steps = [
            np.bincount(cuts.ravel(), (weight * weights).ravel(), self.tokens + 1)
            for weight, cuts in self._terms(number)
        ]
        return -np.sum(steps, axis=0).cumsum()[:-1]

    def _terms(self, number: int) -> Iterator[tuple[NDArray, NDArray]]:
        length = {0: self._lengths[0], MEANS - 1: self._lengths[1]}.get(number, 1)
        for cut in np.flatnonzero(_MEANS[number]):
            yield _MEANS[number, cut] / length, self._cuts[cut]


class FeatureColumns:
    """One feature's columns for the fit, whatever the kind, scale and offset of its values.

    Args:
        blocks: The questions.
        values: For each question, by its place, the feature's values on the passage's tokens.
        are_ids: Whether the values number categories.
    """

    def __init__(self, blocks: Sequence[Block], values: Sequence[NDArray], are_ids: bool) -> None:
        whole = np.concatenate([values[place] for block in blocks for place in block.places])
        self.is_constant = bool((whole == whole[0]).all())
        table = _one_hot(whole) if are_ids else _standardised(whole.reshape(len(whole), -1))
        ends = np.cumsum([0, *(block.tokens for block in blocks)])
        #: Each block with its (tokens, width) values.
        self._tables = dict(zip(blocks, (table[a:b] for a, b in pairwise(ends)), strict=True))
        self._narrow = None
        if table.shape[1] <= NARROW:
            self._narrow = [
                np.concatenate([block.reference, *map(block.columns, rows.T)])
                for block, rows in self._tables.items()
            ]
        else:
            self._derivatives = {b: _derivatives(b, rows) for b, rows in self._tables.items()}

    def __call__(self, training: Collection[int]) -> list[NDArray]:
        """For each block, the reference columns and the feature's.

        Wider rows and more categories than `NARROW` would make too many columns. So for each of the
        nine means, a token's row is first reduced to a weighted sum. Each weight comes from one
        step of Newton's method on that weight alone, using only the labels of the `training` folds.
        """
        if self._narrow is not None:
            return self._narrow
        seen = [each for block, each in self._derivatives.items() if block.fold in training]
        gradients, masses = np.sum(seen, axis=0)
        weights = gradients / (masses + _SHRINKAGE)
        return [
            np.array([*block.reference, *(block.mean(n, rows @ w) for n, w in enumerate(weights))])
            for block, rows in self._tables.items()
        ]


def _derivatives(block: Block, rows: NDArray) -> NDArray:
    """(2, means, width): each weight's gradient at the model's own order, and its mass there,
    which stands in for the second derivative."""
    residuals = logit.residuals(logit.softmax(block.log_probabilities), block.good)
    squares = rows * rows
    gradients = [block.spread(number, residuals) @ rows for number in range(MEANS)]
    masses = [block.spread(number, abs(residuals)) @ squares for number in range(MEANS)]
    return np.array([gradients, masses])


def _standardised(rows: NDArray) -> NDArray:
    """Centred on the median, so that a flag's commoner value is 0, as it is beyond the passage."""
    centred = rows.astype(np.float32) - np.median(rows.astype(np.float32), axis=0)
    spread = centred.std(axis=0, dtype=np.float64)
    return (centred / np.where(spread > 0, spread, 1)).astype(np.float32)


def _one_hot(ids: NDArray) -> NDArray:
    """Many categories give a sparse table. Of a few, the commonest is left out as redundant."""
    _, codes, counts = np.unique(ids, return_inverse=True, return_counts=True)
    if len(counts) <= NARROW + 1:
        return _standardised(codes[:, None] == np.delete(np.arange(len(counts)), counts.argmax()))
    return sparse.csr_array((np.ones(len(ids), np.float32), codes, np.arange(len(ids) + 1)))


def _token_bounds(text: AnnotatedText, offsets: NDArray) -> NDArray:
    """Each span's first token and the one after its last, and the same for its sentences."""
    first = text.offsets[:, 1].searchsorted(offsets[:, 0], side="right").clip(max=len(text) - 1)
    after = np.maximum(text.offsets[:, 0].searchsorted(offsets[:, 1]), first + 1)
    edges = np.array([0, *(sentence.stop for sentence in text.sentences)])
    opening = edges[edges.searchsorted(first, side="right") - 1]
    return np.array([first, after, opening, edges[edges.searchsorted(after)]])


def _running_total(values: NDArray) -> NDArray:
    return np.concatenate([[0], values.cumsum(dtype=np.float64)])
