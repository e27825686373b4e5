"""A conditional logit: a softmax over each question's options, with scores linear in their columns.

Option k of question q has the score  offset[q, k] + β·x[q, k],  and p is the softmax of the
question's scores. The fit maximises

    Σ_q weight[q] · (log Σ_k p[q, k] · credit[q, k]  +  Σ_k p[q, k] · payoff[q, k])
        -  ½ Σ_c precision[c] · (β[c] - mean[c])²

With a credit of 1 for the right options and 0 for the others, the first term is the log likelihood
of choosing any right option. With two options, of which one has only zeros in its columns, that is
logistic regression. The second term, which is optional, is an expected payoff such as F1. The last
is a Gaussian prior.

The search is L-BFGS. It needs few steps, because the coefficients are first whitened by the
covariance of x under p, which approximates the Hessian.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

_MOST_STEPS = 200
#: Probabilities are kept above e to this power, where float32 is still quick and a log is finite.
_LEAST_LOG = -40.0
#: Options that are less likely than this are left out of the covariance.
_NEGLIGIBLE = 1e-3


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
        payoff: (questions, options), or None.
        indicators: (any number, questions, options), or None. These stand for many further columns
            that are nearly all 0. Each is the number of one such column, which is 1 for the option.
            Their coefficients follow those of `columns`.
    """

    columns: NDArray
    offsets: NDArray
    credit: NDArray
    weights: NDArray | float = 1.0
    payoff: NDArray | None = None
    indicators: NDArray | None = None

    def scores(self, coefficients: NDArray) -> NDArray:
        """(questions, options): each option's score under these coefficients."""
        return self.offsets + linear_scores(coefficients, self.columns, self.indicators)

    def objective(self, probabilities: NDArray) -> tuple[NDArray, NDArray]:
        """Each question's term in the objective, and its gradient by each option's score."""
        credited = probabilities * self.credit
        expected = credited.sum(axis=1, keepdims=True)
        terms = np.log(expected, out=np.zeros_like(expected), where=expected > 0)
        gradients = (credited / expected.clip(min=1e-30) - probabilities) * (expected > 0)
        if self.payoff is not None:
            mean = (probabilities * self.payoff).sum(axis=1, keepdims=True)
            terms += mean
            gradients += probabilities * (self.payoff - mean)
        weights = np.asarray(self.weights, self.columns.dtype).reshape(-1, 1)
        return (weights * terms)[:, 0], weights * gradients

    def sum_indicators(self, values: NDArray, count: int) -> NDArray:
        """For each of `count` indicator columns, the total of its options' values."""
        totals = np.zeros(count)
        if self.indicators is not None:
            flat = values.ravel().astype(float)
            for each in self.indicators:
                totals += np.bincount(each.ravel(), flat, count)
        return totals


@dataclass(frozen=True)
class Prior:
    """A Gaussian prior on the coefficients, which is an L2 penalty on their distance from `mean`.

    Args:
        precision: The penalty's strength, above 0, for each coefficient.
        mean: What the coefficients would be with no data, for each or for all.
    """

    precision: NDArray
    mean: NDArray | float = 0.0


def fit(
    batches: Sequence[Choices], prior: Prior, start: NDArray | None = None, tolerance: float = 0.02
) -> NDArray:
    """Find the most probable coefficients.

    Args:
        batches: The questions. All have the same columns, but may differ in their other sizes.
        prior: The penalty.
        start: Where the search begins. By default, the prior's mean. The search stops short of the
            optimum, so a start must owe nothing to questions on which the fit will be judged.
        tolerance: The search ends when a step gains less than this, over all questions.

    Returns:
        One coefficient for each of the prior's precisions.
    """
    from scipy.optimize import minimize  # slow to import, and a reader only scores

    start = np.zeros(len(prior.precision)) + (prior.mean if start is None else start)
    whitening, scales = _whitening(batches, prior, start)
    dense = len(whitening)

    def coefficients(step: NDArray) -> NDArray:
        return start + np.concatenate([whitening @ step[:dense], scales * step[dense:]])

    def loss(step: NDArray) -> tuple[float, NDArray]:
        value, gradient = _objective(batches, prior, coefficients(step))
        whitened = np.concatenate([gradient[:dense] @ whitening, scales * gradient[dense:]])
        return -value, -whitened

    losses: list[float] = []

    def stop_when_level(intermediate_result: Any) -> None:
        losses.append(intermediate_result.fun)
        if len(losses) > 1 and losses[-2] - losses[-1] < tolerance:
            raise StopIteration

    limits = {"maxiter": _MOST_STEPS, "ftol": 0, "gtol": 1e-9}
    found = minimize(
        loss, 0 * start, method="L-BFGS-B", jac=True, callback=stop_when_level, options=limits
    )
    return coefficients(found.x)


def linear_scores(coefficients: NDArray, columns: NDArray, indicators: NDArray | None) -> NDArray:
    """(questions, options): β·x, for columns and indicators like those of `Choices`."""
    coefficients, dense = coefficients.astype(columns.dtype, copy=False), len(columns)
    shape = columns.shape[1:]
    scores = (coefficients[:dense] @ columns.reshape(dense, shape[0] * shape[1])).reshape(shape)
    return scores if indicators is None else scores + coefficients[dense:].take(indicators).sum(0)


def softmax(scores: NDArray) -> NDArray:
    """Probabilities from scores, over the last axis. None is exactly zero."""
    odds = np.exp((scores - scores.max(axis=-1, keepdims=True)).clip(min=_LEAST_LOG))
    return odds / odds.sum(axis=-1, keepdims=True)


def _objective(
    batches: Sequence[Choices], prior: Prior, coefficients: NDArray
) -> tuple[float, NDArray]:
    """The objective's value and gradient."""
    gradient = prior.precision * (prior.mean - coefficients)
    value = float(gradient @ (coefficients - prior.mean)) / 2
    for batch in batches:
        terms, by_score = batch.objective(softmax(batch.scores(coefficients)))
        value += terms.sum(dtype=float)
        dense = len(batch.columns)
        gradient[:dense] += batch.columns.reshape(dense, by_score.size) @ by_score.ravel()
        gradient[dense:] += batch.sum_indicators(by_score, len(gradient) - dense)
    return value, gradient


def _whitening(
    batches: Sequence[Choices], prior: Prior, coefficients: NDArray
) -> tuple[NDArray, NDArray]:
    """A matrix for the columns' coefficients and a scale for each indicator's, under which the
    objective curves about equally in every direction."""
    dense = len(batches[0].columns)
    hessian, diagonal = np.diag(prior.precision[:dense]), prior.precision[dense:].copy()
    for batch in batches:
        probabilities = softmax(batch.scores(coefficients))
        masses = probabilities * np.reshape(batch.weights, (-1, 1)).astype(probabilities.dtype)
        means = np.einsum("cqk,qk->cq", batch.columns, probabilities)
        questions, options = np.nonzero(probabilities > _NEGLIGIBLE)
        centred = batch.columns[:, questions, options] - means[:, questions]
        centred *= np.sqrt(masses[questions, options])
        hessian += centred @ centred.T
        diagonal += batch.sum_indicators(masses * (1 - probabilities), len(diagonal))
    return np.linalg.inv(np.linalg.cholesky(hessian)).T, diagonal**-0.5
