"""A conditional logit over each question's candidates.

A candidate's score is the model's own log probability plus w·x, for its columns x. The fit
maximises Σ log P(the question's good candidates) - ½·PENALTY·|w|², so with little evidence the
model's order stands. Newton's method suits so few columns. For the curvature it takes the
covariance of x under P, which bounds the true one from above.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from qafeatures.screening.blocks import Block

PENALTY = 2.0
#: In nats over all the questions. The fit ends when a step promises less than the first, and the
#: curvature is worked out again only while one promises more than the second.
_CONVERGED, _FAR = 0.02, 5.0
_MOST_STEPS = 60
#: Chances are kept above e to this power, where float32 is still quick and a log is finite.
_LEAST = -40.0


def scores(block: Block, columns: NDArray, weights: NDArray) -> NDArray[np.float32]:
    moved = np.tensordot(weights.astype(np.float32), columns, 1)
    return np.where(block.exists, block.log_probabilities + moved, np.float32(-np.inf))


def chances(scored: NDArray) -> NDArray[np.float32]:
    odds = np.exp((scored - scored.max(axis=1, keepdims=True)).clip(min=_LEAST))
    return odds / odds.sum(axis=1, keepdims=True)


def log_good(block: Block, chance: NDArray) -> NDArray:
    """The log of each question's total on good candidates, or 0 where it has none."""
    total = (chance * block.good).sum(axis=1)
    return np.log(total, out=np.zeros_like(total), where=total > 0)


def surplus(block: Block, chance: NDArray) -> NDArray:
    """What each candidate's chance would gain, if the bad candidates were known to be bad."""
    on_good = chance * block.good
    total = on_good.sum(axis=1, keepdims=True)
    return (on_good / total.clip(min=1e-30) - chance) * (total > 0)


def fit(blocks: Sequence[Block], columns: Sequence[NDArray], start: NDArray) -> NDArray:
    """`columns` has (columns, questions, candidates) for each block. `start` may be empty."""
    weights = np.pad(start, (0, len(columns[0]) - len(start)))
    value, slope, found = _evaluate(blocks, columns, weights)
    promised = np.inf
    for _ in range(_MOST_STEPS):
        if promised > _FAR:
            curvature = _curvature(blocks, columns, found)
        step = np.linalg.solve(curvature, slope)
        if (promised := float(step @ slope) / 2) < _CONVERGED:
            return weights + step
        while (tried := _evaluate(blocks, columns, weights + step))[0] < value:
            step /= 4
            if step @ slope < _CONVERGED / 100:  # what is left is rounding
                return weights
        weights = weights + step
        value, slope, found = tried
    return weights


def _evaluate(
    blocks: Sequence[Block], columns: Sequence[NDArray], weights: NDArray
) -> tuple[float, NDArray, list[NDArray]]:
    """The objective, its slope, and each block's chances."""
    value, slope = -PENALTY * float(weights @ weights) / 2, -PENALTY * weights
    found = [chances(scores(block, x, weights)) for block, x in zip(blocks, columns, strict=True)]
    for block, x, chance in zip(blocks, columns, found, strict=True):
        value += log_good(block, chance).sum(dtype=float)
        slope = slope + x.reshape(len(x), -1) @ surplus(block, chance).ravel()
    return value, slope, found


def _curvature(
    blocks: Sequence[Block], columns: Sequence[NDArray], found: Sequence[NDArray]
) -> NDArray:
    total = PENALTY * np.eye(len(columns[0]))
    for block, x, chance in zip(blocks, columns, found, strict=True):
        centred = x - np.einsum("cqk,qk->cq", x, chance)[..., None]
        centred *= np.sqrt(chance * block.good.any(axis=1, keepdims=True))
        flat = centred.reshape(len(x), -1)
        total += flat @ flat.T
    return total
