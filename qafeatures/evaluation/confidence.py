"""Whether a confidence can be trusted: its calibration error, and precision against coverage."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

_BINS = 10


class Cut(NamedTuple):
    """A confidence threshold, with the coverage and precision of the answers that reach it."""

    confidence: float
    #: The share of all the questions that are answered, and the share of those that are right.
    coverage: float
    precision: float


def calibration_error(confidences: Sequence[float], rights: Sequence[bool]) -> float:
    """The mean gap between confidence and the share that is right, over ten equally wide bins."""
    given = np.asarray(confidences, float)
    bins = np.minimum((given * _BINS).astype(int), _BINS - 1)
    return float(np.abs(np.bincount(bins, given - np.asarray(rights))).sum() / len(given))


def cuts(
    confidences: Sequence[float], rights: Sequence[bool], questions: int | None = None
) -> list[Cut]:
    """The curve of precision against coverage: a `Cut` for each distinct confidence, highest first.

    Args:
        confidences: The confidence of each answer that was given.
        rights: Whether each of those answers is right.
        questions: The number of questions, if some got no answer.
    """
    levels, places = np.unique(-np.asarray(confidences, float), return_inverse=True)
    given = np.bincount(places).cumsum()
    right = np.bincount(places, np.asarray(rights, float)).cumsum()
    columns = -levels, given / (questions or len(places)), right / given
    return [Cut(*row) for row in zip(*(column.tolist() for column in columns), strict=True)]


def widest_cut(curve: Sequence[Cut], precision: float) -> Cut | None:
    """The one of `cuts` that answers the most at this precision, if any reaches it."""
    return next((cut for cut in reversed(curve) if cut.precision >= precision), None)


def least_precision(cut: Cut, questions: int) -> float:
    """A 90% lower bound (Clopper-Pearson) on the precision that new questions get at this cut."""
    from scipy.special import betaincinv

    given = round(cut.coverage * questions)
    right = round(cut.precision * given)
    return float(betaincinv(right, given - right + 1, 0.1)) if right else 0.0
