"""The conditional logit, against its definition and other libraries."""

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import logsumexp, softmax

from qafeatures.evaluation.logit import Choices, Prior, fit


def random_choices(rng, questions, options, graded):
    exists = rng.random((questions, options)) < 0.9
    exists[:, 0] = True
    credit = exists * (rng.random(exists.shape) < 0.3) * (rng.random(exists.shape) if graded else 1)
    columns = rng.normal(size=(3, *exists.shape))
    columns[0] += credit
    offsets = np.where(exists, rng.normal(size=exists.shape), -np.inf)
    weights = rng.random(questions) * 2
    if not graded:
        return Choices(columns, offsets, credit, weights)
    return Choices(
        columns, offsets, credit, weights, credit, rng.integers(2, size=(2, *exists.shape))
    )


@pytest.mark.parametrize("graded", [False, True])
@pytest.mark.parametrize("start", [None, np.array([5.0, -5, 5, 1, 0])])
def test_the_fit_reaches_scipys_optimum_from_anywhere(start, graded):
    rng = np.random.default_rng(0)
    batches = [random_choices(rng, 30, 8, graded), random_choices(rng, 10, 3, graded)]
    prior = Prior(np.array([2.0, 20, 1, 1, 3]), np.array([0.0, 1, -1, 0, 1]))

    def loss(coefficients):
        total = prior.precision @ (coefficients - prior.mean) ** 2 / 2
        for batch in batches:
            all_scores = batch.offsets + np.tensordot(coefficients[:3], batch.columns, 1)
            if graded:
                all_scores += sum(coefficients[3 + each] for each in batch.indicators)
                total -= batch.weights @ (softmax(all_scores, axis=1) * batch.payoff).sum(axis=1)
            for scores, credit, weight in zip(all_scores, batch.credit, batch.weights, strict=True):
                if credit.any():
                    total += weight * (logsumexp(scores) - logsumexp(scores, b=credit))
        return total

    best = minimize(loss, np.zeros(5))
    assert loss(fit(batches, prior, start)) == pytest.approx(best.fun, abs=0.02)
    assert fit(batches, prior, start, tolerance=1e-9) == pytest.approx(best.x, abs=1e-3)


def test_with_no_credit_the_prior_stands():
    batch = Choices(np.arange(8.0).reshape(2, 2, 2), np.zeros((2, 2)), np.zeros((2, 2), bool))
    assert fit([batch], Prior(np.ones(2), np.array([3.0, -1]))) == pytest.approx([3, -1])
