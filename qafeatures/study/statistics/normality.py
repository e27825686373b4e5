"""Whether a side's runs look too far from normal for a t interval to be trusted."""

from collections.abc import Sequence
from statistics import median

#: Runs that lie within this much F1 of each other are let be, whatever their shape.
_NOTABLE_RANGE = 3.0
#: Of Shapiro and Wilk's test. It is low, since every side of a study takes it.
_LEVEL = 0.02
#: A run under this share of the median has failed to learn, which three runs cannot test for.
_FAILED = 0.75


def looks_far_from_normal(scores: Sequence[float]) -> bool:
    if len(scores) < 3 or max(scores) - min(scores) <= _NOTABLE_RANGE:
        return False
    from scipy.stats import shapiro  # which takes a second to import

    lowest, *rest = sorted(scores)
    stands_apart = rest[0] - lowest > rest[-1] - rest[0]
    return bool(stands_apart and lowest < _FAILED * median(scores)) or bool(
        shapiro(scores).pvalue < _LEVEL
    )
