"""A feature's values as columns for the fit, whatever their kind, scale and offset."""

from collections.abc import Collection, Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from qafeatures.screening import logit
from qafeatures.screening.blocks import MEANS, Block

#: A row of up to this many numbers gets ten columns for each. So do one more categories.
NARROW = 3
#: A category that the good and the likely candidates show less often than this gets little weight.
_SHRINKAGE = 10.0


class Evidence:
    """`values` has an array for each block: its questions' passages, end to end."""

    def __init__(self, blocks: Sequence[Block], values: Sequence[NDArray], are_ids: bool) -> None:
        whole = np.concatenate(values)
        self.is_constant = bool((whole == whole[0]).all())
        table = _one_hot(whole) if are_ids else _standardised(whole.reshape(len(whole), -1))
        ends = np.cumsum([0, *map(len, values)])
        self._blocks = blocks
        #: For each block, (tokens, width).
        self.tables = [table[start:end] for start, end in pairwise(ends)]
        self._columns = None
        if table.shape[1] <= NARROW:
            self._columns = [
                np.concatenate([block.reference, *map(block.columns, rows.T)])
                for block, rows in zip(blocks, self.tables, strict=True)
            ]
        else:
            self._sums = [self._summed(*each) for each in zip(blocks, self.tables, strict=True)]

    def columns(self, training: Collection[int]) -> list[NDArray]:
        """For each block, the reference's columns and the feature's, using only the labels of the
        folds in `training`.

        Wider rows and more categories would make too many. So for each of the nine means, a token's
        row is first weighed into one number, by one step of Newton's method on each weight alone.
        """
        if self._columns is not None:
            return self._columns
        pairs = zip(self._blocks, self._sums, strict=True)
        slopes, masses = np.sum([sums for block, sums in pairs if block.fold in training], axis=0)
        weights = slopes / (masses + _SHRINKAGE)
        return [
            np.array([*block.reference, *(block.mean(n, rows @ w) for n, w in enumerate(weights))])
            for block, rows in zip(self._blocks, self.tables, strict=True)
        ]

    @staticmethod
    def _summed(block: Block, rows: NDArray) -> NDArray:
        """(2, means, width): each weight's slope at the model's own order, and its mass."""
        chance = logit.chances(np.where(block.exists, block.log_probabilities, -np.inf))
        surplus, squares = logit.surplus(block, chance), rows * rows
        slopes = [block.spread(number, surplus) @ rows for number in range(MEANS)]
        masses = [block.spread(number, abs(surplus)) @ squares for number in range(MEANS)]
        return np.array([slopes, masses])


def _standardised(rows: NDArray) -> NDArray:
    """About the median, so that a flag's commoner value is 0, as it is beyond the passage."""
    centred = rows.astype(np.float32) - np.median(rows.astype(np.float32), axis=0)
    spread = centred.std(axis=0, dtype=np.float64)
    return (centred / np.where(spread > 0, spread, 1)).astype(np.float32)


def _one_hot(ids: NDArray) -> NDArray:
    """Sparse where they are many. Of a few, the commonest is left out, as the others imply it."""
    _, codes, counts = np.unique(ids, return_inverse=True, return_counts=True)
    if len(counts) <= NARROW + 1:
        return _standardised(codes[:, None] == np.delete(np.arange(len(counts)), counts.argmax()))
    return sparse.csr_array((np.ones(len(ids), np.float32), codes, np.arange(len(ids) + 1)))
