"""Choosing a few features that add to each other, by forward selection on three of the folds.

There, each feature's own correction, fitted on the other two, shifts each option's score. Those
shifts are the columns of one small fit, which features join one at a time. That is far quicker than
fitting every set afresh. The two remaining folds have no part in this, and so can judge the set.
"""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from qafeatures.correcting.fitting import Fit, Fitter, Outcome, Plan
from qafeatures.correcting.texts import FeatureValues
from qafeatures.evaluation import logit
from qafeatures.evaluation.folds import FOLDS

CHOOSING, JUDGING = frozenset(FOLDS[:3]), frozenset(FOLDS[3:])
_LARGEST_SET = 5
#: A feature joins a set if it adds this much F1, with an interval at this level that is above zero.
_LEAST_GAIN, _JOINING_ALPHA = 0.5, 0.1
#: After the first step, only this many of the features that gained most are tried again.
_RUNNERS_UP = 20
_SHIFT_PENALTY = 2.0
#: The judging folds' shifts are never used, so they borrow the first fold's fit.
_WITHIN_CHOOSING: Plan = {n: CHOOSING - {n} for n in CHOOSING} | dict.fromkeys(
    JUDGING, CHOOSING - {0}
)
_ON_ALL_CHOOSING: Plan = dict.fromkeys(FOLDS, CHOOSING)


class SetChooser:
    """Chooses and judges a set of features for one model.

    Features are known by keys that change whenever their values do, so fits can be remembered.
    """

    def __init__(self, fitter: Fitter) -> None:
        self._fitter = fitter
        self._refit = fitter.refit.scores(_WITHIN_CHOOSING)
        self._values: dict[str, FeatureValues] = {}
        self._shifts: dict[str, list[NDArray]] = {}
        self._f1s: dict[tuple[str, ...], NDArray] = {(): fitter.outcome(self._refit).f1}
        self._judged: dict[tuple[str, ...], Outcome] = {}

    def add(self, key: str, fit: Fit) -> None:
        """Let the one feature of this fit be chosen."""
        (self._values[key],) = fit.features
        self._shifts[key] = [
            np.subtract(moved, plain, out=np.zeros_like(moved), where=np.isfinite(plain))
            .clip(-100, 100)
            .astype(np.float16)
            for moved, plain in zip(fit.scores(_WITHIN_CHOOSING), self._refit, strict=True)
        ]

    def keep_only(self, keys: Collection[str]) -> None:
        """Free what was remembered of all other features."""
        for key in self._values.keys() - keys:
            del self._values[key], self._shifts[key]
        self._f1s = {some: x for some, x in self._f1s.items() if {*some} <= {*keys}}
        self._judged = {some: x for some, x in self._judged.items() if {*some} <= {*keys}}

    def choose(self, keys: Sequence[str]) -> list[str]:
        """The set, in the order in which its features joined. A tie goes to the earlier key."""
        chosen: list[str] = []
        waiting = [key for key in keys if key in self._shifts]
        while waiting and len(chosen) < _LARGEST_SET:
            so_far, gain = self._shifted_f1s(*chosen), self._fitter.folds.gain
            gains = {
                key: gain(self._shifted_f1s(*chosen, key), so_far, _JOINING_ALPHA, CHOOSING)
                for key in waiting
            }
            waiting = sorted(gains, key=lambda key: -gains[key].value)[:_RUNNERS_UP]
            clear = [k for k in waiting if gains[k].low > 0 and gains[k].value >= _LEAST_GAIN]
            if not clear:
                break
            chosen.append(clear[0])
            waiting.remove(clear[0])
        return chosen

    def judge(self, *keys: str) -> Outcome:
        """What a correction with these features gives, held out only on the `JUDGING` folds."""
        if keys not in self._judged:
            fit = self._fitter.fit([self._values[key] for key in keys])
            self._judged[keys] = self._fitter.outcome(fit.scores(_ON_ALL_CHOOSING))
        return self._judged[keys]

    def _shifted_f1s(self, *keys: str) -> NDArray:
        """Each question's F1 under the best weighted sum of these features' shifts."""
        if keys not in self._f1s:
            choices, blocks = [], self._fitter.blocks
            for number, block in enumerate(blocks):
                shifts = np.array([self._shifts[key][number] for key in keys], np.float32)
                choices.append(replace(block.choices(shifts), offsets=self._refit[number]))
            seen = [x for x, block in zip(choices, blocks, strict=True) if block.fold in CHOOSING]
            weights = logit.fit(seen, logit.Prior(np.full(len(keys), _SHIFT_PENALTY)))
            self._f1s[keys] = self._fitter.outcome([x.scores(weights) for x in choices]).f1
        return self._f1s[keys]
