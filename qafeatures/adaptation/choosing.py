"""Which trial `adapt` keeps, and how much of its lead may be luck."""

from collections.abc import Sequence

import numpy as np

from qafeatures.adaptation.methods import LIKELY, Trial
from qafeatures.evaluation.folds import Folds

_RESAMPLES = 500
#: A lead of this much F1 is kept however wide its interval. On few labels, adapting costs about one
#: point where it cannot help and gains five or more where it can, so refusing is the greater risk.
_LARGE_GAIN = 3.0


def choose(trials: Sequence[Trial], folds: Folds, untouched: Trial | None = None) -> Trial:
    """The complete trial with the best F1, among those that beat every trial in `must_beat`.

    A tie goes to the earlier one, which changes the reader less. The `untouched` trial, if it is
    given, stays unless the best has a large lead, or is likely to beat it even after allowing for
    its `optimism`.
    """

    def may_be_kept(trial: Trial) -> bool:
        gains = (folds.gain(trial.f1s, rival.f1s, alpha) for rival, alpha in trial.must_beat)
        return trial.is_complete and all(gain.low > 0 for gain in gains)

    best = max(filter(may_be_kept, trials), key=lambda trial: trial.f1s.mean())
    if untouched is None:
        return best
    gain = folds.gain(best.f1s, untouched.f1s, LIKELY)
    is_better = gain.value >= _LARGE_GAIN or gain.low > optimism(best, trials, folds)
    return best if is_better else untouched


def optimism(kept: Trial, trials: Sequence[Trial], folds: Folds) -> float:
    """The selection bias in the kept trial's F1, which comes from choosing the best of several.

    The choice is made again on resamples of the documents, and each winner is scored on the
    documents that its resample left out (Tsamardinos et al., 2018). A dropped trial takes the kept
    one's scores where it has none, since it had no say there.
    """
    leads = np.nan_to_num([trial.f1s - kept.f1s for trial in trials])
    totals = np.array([np.bincount(folds.units, each) for each in leads]).T  # (documents, trials)
    sizes, random = np.bincount(folds.units), np.random.default_rng(0)
    lost = questions = 0.0
    for _ in range(_RESAMPLES):
        draws = np.bincount(random.integers(len(sizes), size=len(sizes)), minlength=len(sizes))
        lost -= totals[draws == 0, (draws @ totals).argmax()].sum()
        questions += sizes[draws == 0].sum()
    return max(float(lost / questions), 0.0)
