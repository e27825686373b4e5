"""A conditional logit: a softmax over each question's options, with scores linear in their columns.

Option k of question q has the score  offset[q, k] + β·x[q, k],  and p is the softmax of the
question's scores. The fit maximises

    Σ_q weight[q] · log Σ_k p[q, k] · credit[q, k]  -  ½ Σ_c precision[c] · (β[c] - mean[c])²

With a credit of 1 for the right options and 0 for the others, the first term is the log likelihood
of choosing any right option. The second is a Gaussian prior. With two options, of which one has
only zeros in its columns, this is logistic regression.

Newton's method suits so few columns. In place of the Hessian it uses the covariance of x under p,
which is positive definite with the prior, and bounds the true curvature from above.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

#: The Hessian is computed again only while a step promises more than this many times the tolerance.
_FAR_FROM_OPTIMUM = 250
_MOST_STEPS = 60
#: Probabilities are kept above e to this power, where float32 is still quick and a log is finite.
_LEAST_LOG = -40.0


@dataclass(frozen=True)
class Choices:
    """A batch of questions, each of which is a choice among options.

    Args:
        columns: (columns, questions, options), all finite. The fit computes in their precision.
        offsets: (questions, options). The part of each score that is not fitted, such as another
            model's log probability. It is minus infinity where a question has fewer options.
        credit: (questions, options), from 0 for a wrong option to 1 for a right one. A question
            with no credit at all is ignored.
        weights: (questions,), or one number for all. How much each question counts.
    """

    columns: NDArray
    offsets: NDArray
    credit: NDArray
    weights: NDArray | float = 1.0

    def scores(self, coefficients: NDArray) -> NDArray:
        """(questions, options): each option's score under these coefficients."""
        return self.offsets + np.tensordot(coefficients.astype(self.columns.dtype), self.columns, 1)


@dataclass(frozen=True)
class Prior:
    """A Gaussian prior on the coefficients, which is an L2 penalty on their distance from `mean`.

    Args:
        precision: The penalty's strength, above 0, for each column or for all.
        mean: What the coefficients would be with no data, for each column or for all.
    """

    precision: NDArray | float
    mean: NDArray | float = 0.0


def fit(
    batches: Sequence[Choices], prior: Prior, start: NDArray | None = None, tolerance: float = 0.02
) -> NDArray:
    """Find the most probable coefficients.

    Args:
        batches: The questions. All have the same columns, but may differ in their other sizes.
        prior: The penalty.
        start: Where the search begins, which changes only its speed. By default, the prior's mean.
        tolerance: The search ends when a step promises less than this, in nats over all questions.

    Returns:
        One coefficient for each column.
    """
    coefficients = np.zeros(len(batches[0].columns)) + (prior.mean if start is None else start)
    value, gradient, predicted = _objective(batches, prior, coefficients)
    promised = np.inf
    for _ in range(_MOST_STEPS):
        if promised > _FAR_FROM_OPTIMUM * tolerance:
            hessian = _hessian(batches, prior, predicted)
        step = np.linalg.solve(hessian, gradient)
        if (promised := float(step @ gradient) / 2) < tolerance:
            return coefficients + step
        while (tried := _objective(batches, prior, coefficients + step))[0] < value:
            step /= 4
            if step @ gradient < tolerance / 100:  # what is left is rounding
                return coefficients
        coefficients = coefficients + step
        value, gradient, predicted = tried
    return coefficients


def softmax(scores: NDArray) -> NDArray:
    """Probabilities from scores, over the last axis. None is exactly zero."""
    odds = np.exp((scores - scores.max(axis=-1, keepdims=True)).clip(min=_LEAST_LOG))
    return odds / odds.sum(axis=-1, keepdims=True)


def log_likelihoods(probabilities: NDArray, credit: NDArray) -> NDArray:
    """The logarithm of each question's expected credit, or 0 where no option has any."""
    expected = (probabilities * credit).sum(axis=1)
    return np.log(expected, out=np.zeros_like(expected), where=expected > 0)


def residuals(probabilities: NDArray, credit: NDArray) -> NDArray:
    """The gradient of `log_likelihoods` with respect to each option's score."""
    credited = probabilities * credit
    expected = credited.sum(axis=1, keepdims=True)
    return (credited / expected.clip(min=1e-30) - probabilities) * (expected > 0)


def _objective(
    batches: Sequence[Choices], prior: Prior, coefficients: NDArray
) -> tuple[float, NDArray, list[NDArray]]:
    """The objective's value and gradient, and each batch's probabilities."""
    gradient = prior.precision * (prior.mean - coefficients)
    value = float(gradient @ (coefficients - prior.mean)) / 2
    predicted = [softmax(batch.scores(coefficients)) for batch in batches]
    for batch, probabilities in zip(batches, predicted, strict=True):
        value += (batch.weights * log_likelihoods(probabilities, batch.credit)).sum(dtype=float)
        weighted = _weights(batch) * residuals(probabilities, batch.credit)
        gradient = gradient + batch.columns.reshape(len(gradient), -1) @ weighted.ravel()
    return value, gradient, predicted


def _hessian(batches: Sequence[Choices], prior: Prior, predicted: Sequence[NDArray]) -> NDArray:
    """That of the negated objective, bounded as the module's docstring says."""
    hessian = prior.precision * np.eye(len(batches[0].columns))
    for batch, probabilities in zip(batches, predicted, strict=True):
        means = np.einsum("cqk,qk->cq", batch.columns, probabilities)
        centred = batch.columns - means[..., None]
        counts = _weights(batch) * batch.credit.any(axis=1, keepdims=True)
        centred *= np.sqrt(counts * probabilities)
        flat = centred.reshape(len(hessian), -1)
        hessian += flat @ flat.T
    return hessian


def _weights(batch: Choices) -> NDArray:
    return np.asarray(batch.weights, batch.columns.dtype).reshape(-1, 1)
