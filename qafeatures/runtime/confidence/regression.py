"""A conditional logit: a softmax over some options and "none of them", whose utility is 0.

With one option it is logistic regression. A fit maximises the log of the good options' total
probability, or that of "none" where no option is good.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

BIAS = "bias"
#: By signal, and `BIAS`.
Weights = Mapping[str, float]
Signals = Mapping[str, float]
#: The L2 penalty on the weights of standardised signals, in units of one case's loss.
_PENALTY = 2.0


class Case(NamedTuple):
    options: Sequence[Signals]
    good: Sequence[bool]
    weight: float = 1.0


def utility(weights: Weights, signals: Signals) -> float:
    return sum(w if name == BIAS else w * signals[name] for name, w in weights.items())


def chances(weights: Weights, options: Sequence[Signals]) -> list[float]:
    utilities = np.array([0, *(utility(weights, each) for each in options)], float)
    return np.exp(utilities[1:] - np.logaddexp.reduce(utilities)).tolist()


def fit(
    cases: Sequence[Case], names: Sequence[str], start: Weights | None = None
) -> dict[str, float]:
    """The penalty pulls towards `start`, so a few cases adjust it and do not replace it."""
    from scipy.optimize import minimize

    shape = len(cases), 1 + max(len(case.options) for case in cases)  # column 0 is "none"
    values = np.zeros((*shape, len(names)))
    present, good = np.zeros(shape, bool), np.zeros(shape, bool)
    for row, case in enumerate(cases):
        after = 1 + len(case.options)
        values[row, 1:after] = [[each[name] for name in names] for each in case.options]
        present[row, 1:after], good[row, :after] = True, [not any(case.good), *case.good]
    mean, spread = values[present].mean(axis=0), values[present].std(axis=0)
    spread[spread < 1e-6] = 1
    inputs = np.dstack([(values - mean) / spread, np.ones(shape)]) * present[..., None]
    present[:, 0] = True
    counts = np.array([case.weight for case in cases])
    given = np.array([(start or {}).get(name, 0.0) for name in names])
    centre = np.append(given * spread, (start or {}).get(BIAS, 0.0) + given @ mean)
    penalty = _PENALTY * np.append(np.full(len(names), 10 if start else 1), 0.5)

    def loss(weights: NDArray) -> tuple[float, NDArray]:
        sides = np.where([present, good], inputs @ weights, -np.inf)  # (2, cases, options)
        totals = np.logaddexp.reduce(sides, axis=2)
        among_all, among_good = np.exp(sides - totals[..., None])
        gap = counts[:, None] * (among_all - among_good)
        pull = penalty * (weights - centre)
        value = pull @ (weights - centre) / 2 + counts @ (totals[0] - totals[1])
        return value, np.tensordot(gap, inputs, 2) + pull

    *fitted, bias = minimize(loss, centre, jac=True, method="L-BFGS-B").x
    plain = np.array(fitted) / spread
    found = {BIAS: bias - plain @ mean, **dict(zip(names, plain, strict=True))}
    return {name: round(float(weight), 4) for name, weight in found.items()}
