"""Reordering a model's candidates by a conditional logit, and judging that on other articles.

A candidate's score is the model's log probability plus a weighted sum of its columns. The fit
maximises the probability of the good candidates, under a penalty that keeps the model's own order
where there is little evidence. The *refit* is this fit with no feature.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from more_itertools import sliced
from numpy.typing import NDArray

from qafeatures.evaluation import logit
from qafeatures.evaluation.folds import FOLDS, Folds
from qafeatures.screening.candidates import CandidateTable
from qafeatures.screening.columns import Block
from qafeatures.text.annotated import AnnotatedText

PRIOR = logit.Prior(precision=2.0)
_BLOCK_QUESTIONS = 128

#: Gives each block's columns, using only the labels of the folds that it is given.
Columns = Callable[[Collection[int]], Sequence[NDArray]]
#: For each fold, the folds on which its scores are fitted.
Plan = Mapping[int, frozenset[int]]
CROSS_VALIDATION: Plan = {judged: frozenset(FOLDS) - {judged} for judged in FOLDS}


@dataclass(frozen=True)
class Outcome:
    """What a reordering gives each question."""

    #: The place of the candidate that comes first, and its F1 from 0 to 100.
    top: NDArray
    f1: NDArray
    #: A thousand times the log probability of the good candidates.
    millinats: NDArray


class Reordering:
    """One model's candidates for some questions, ready to be reordered.

    Args:
        folds: The questions, in five folds of articles.
        passages: Each question's passage.
        candidates: Each question's candidates.
    """

    def __init__(
        self, folds: Folds, passages: Sequence[AnnotatedText], candidates: CandidateTable
    ) -> None:
        self.folds = folds
        self.blocks = [
            Block(fold, some, passages, candidates)
            for fold, places in enumerate(folds.places)
            for some in sliced(places, _BLOCK_QUESTIONS)
        ]

    def without_features(self, training: Collection[int]) -> list[NDArray]:
        """The refit's columns."""
        return [block.reference for block in self.blocks]

    def scores(self, columns: Columns, plan: Plan = CROSS_VALIDATION) -> list[NDArray]:
        """For each block, its candidates' scores, from the fit on the folds that `plan` names."""
        found: dict[Block, NDArray] = {}
        coefficients = None
        for training in dict.fromkeys(plan.values()):
            pairs = zip(self.blocks, columns(training), strict=True)
            choices = {block: block.choices(each) for block, each in pairs}
            seen = [each for block, each in choices.items() if block.fold in training]
            # Starting from the last fit saves steps, and ends at the same optimum.
            coefficients = logit.fit(seen, PRIOR, start=coefficients)
            judged = (block for block in self.blocks if plan[block.fold] == training)
            found |= {block: choices[block].scores(coefficients) for block in judged}
            del pairs, choices, seen  # frees the columns before the next are made
        return [found[block] for block in self.blocks]

    def outcome(self, columns: Columns, plan: Plan = CROSS_VALIDATION) -> Outcome:
        """Each question's answer after reordering by `scores`."""
        top = np.zeros(len(self.folds.units), int)
        f1, millinats = np.zeros(len(top)), np.zeros(len(top))
        for block, scores in zip(self.blocks, self.scores(columns, plan), strict=True):
            top[block.places] = best = scores.argmax(axis=1)
            f1[block.places] = 100 * block.f1[np.arange(len(best)), best]
            likelihoods = logit.log_likelihoods(logit.softmax(scores), block.good)
            millinats[block.places] = 1000 * likelihoods
        return Outcome(top, f1, millinats)


CHOOSING, JUDGING = frozenset(FOLDS[:3]), frozenset(FOLDS[3:])
_LARGEST_SET = 5
#: A feature joins a set if it adds this much F1, with an interval at this level that is above zero.
_LEAST_GAIN, _JOINING_ALPHA = 0.5, 0.1
#: After the first step, only this many of the features that gained most are tried again.
_RUNNERS_UP = 20
_WITHIN_CHOOSING: Plan = {number: CHOOSING - {number} for number in FOLDS}
_ON_ALL_CHOOSING: Plan = dict.fromkeys(FOLDS, CHOOSING)


class SetChooser:
    """Chooses a few features that add to each other, by forward selection on three of the folds.

    There, each feature's own fit, made on the other two, shifts each candidate's score. Those
    shifts are the columns of one more fit, which features join one at a time. The two remaining
    folds have no part in this, and so can judge the set.

    Features are known by keys that change whenever their values do, so fits can be remembered.
    """

    def __init__(self, reordering: Reordering) -> None:
        self._reordering = reordering
        self._refit = reordering.scores(reordering.without_features, _WITHIN_CHOOSING)
        self._shifts: dict[str, list[NDArray]] = {}
        self._outcomes: dict[tuple[str, ...], Outcome] = {}

    def add(self, key: str, columns: Columns) -> None:
        """Make a feature one that can be chosen."""
        scores = self._reordering.scores(columns, _WITHIN_CHOOSING)
        self._shifts[key] = [
            np.subtract(moved, plain, out=np.zeros_like(moved), where=block.exists)
            .clip(-100, 100)
            .astype(np.float16)
            for block, moved, plain in zip(
                self._reordering.blocks, scores, self._refit, strict=True
            )
        ]

    def keep_only(self, keys: Collection[str]) -> None:
        """Free what was remembered of all other features."""
        self._shifts = {key: each for key, each in self._shifts.items() if key in keys}
        self._outcomes = {s: each for s, each in self._outcomes.items() if {*s} <= {*keys}}

    def choose(self, keys: Sequence[str]) -> list[str]:
        """The set, in the order in which its features joined. A tie goes to the earlier key."""
        chosen: list[str] = []
        waiting = [key for key in keys if key in self._shifts]
        while waiting and len(chosen) < _LARGEST_SET:
            so_far, gain = self.outcome(chosen).f1, self._reordering.folds.gain
            gains = {
                key: gain(self.outcome([*chosen, key]).f1, so_far, _JOINING_ALPHA, CHOOSING)
                for key in waiting
            }
            waiting = sorted(gains, key=lambda key: -gains[key].value)[:_RUNNERS_UP]
            clear = [k for k in waiting if gains[k].low > 0 and gains[k].value >= _LEAST_GAIN]
            if not clear:
                break
            chosen.append(clear[0])
            waiting.remove(clear[0])
        return chosen

    def outcome(self, keys: Sequence[str]) -> Outcome:
        """That of a set, which may be empty. It is held out only on the `JUDGING` folds."""

        def columns(training: Collection[int]) -> list[NDArray]:
            return [
                np.array([*block.reference, *(self._shifts[key][n] for key in keys)], np.float32)
                for n, block in enumerate(self._reordering.blocks)
            ]

        if (members := tuple(keys)) not in self._outcomes:
            self._outcomes[members] = self._reordering.outcome(columns, _ON_ALL_CHOOSING)
        return self._outcomes[members]
