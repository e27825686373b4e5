"""Choosing a few features that add to each other, and judging them on other articles.

Three folds choose. There each feature's own fit, made on the other two, moves each candidate's
score, and those moves are the columns of one more fit. Features join it one at a time, the one that
gains most F1 first, while that gain is clear of zero. The two remaining folds only judge.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from qafeatures.evaluation.folds import FOLDS, Gain
from qafeatures.screening.evidence import Evidence
from qafeatures.screening.reordering import Outcome, Plan, Reordering

CHOOSING, JUDGING = frozenset(FOLDS[:3]), frozenset(FOLDS[3:])
MOST = 5
#: A feature that adds less F1 than this is not worth its place.
_LEAST_GAIN = 0.5
#: After the first step, only this many of those that gained most are tried again.
_RUNNERS_UP = 20

_APART: Plan = {number: CHOOSING - {number} for number in FOLDS}
_TOGETHER: Plan = dict.fromkeys(FOLDS, CHOOSING)


@dataclass(frozen=True)
class Choice:
    #: In the order in which they joined.
    features: list[str]
    f1: Gain
    information: Gain
    #: How many questions judged it.
    questions: int


class Chooser:
    def __init__(self, reordering: Reordering) -> None:
        self._reordering = reordering
        self._plain = reordering.scores(reordering.without_features, _APART)
        self._moves: dict[str, list[NDArray]] = {}

    def offer(self, name: str, evidence: Evidence) -> None:
        scores = self._reordering.scores(evidence.columns, _APART)
        self._moves[name] = [
            np.subtract(moved, plain, out=np.zeros_like(moved), where=block.exists)
            .clip(-100, 100)
            .astype(np.float16)
            for block, moved, plain in zip(
                self._reordering.blocks, scores, self._plain, strict=True
            )
        ]

    def choose(self, alpha: float) -> Choice:
        folds = self._reordering.folds
        chosen: list[str] = []
        best = plain = self._together(chosen)
        waiting = list(self._moves)
        while waiting and len(chosen) < MOST:
            tried = {name: self._together([*chosen, name]) for name in waiting}
            gains = {
                name: folds.gain(each.f1, best.f1, 0.1, CHOOSING) for name, each in tried.items()
            }
            waiting = sorted(gains, key=lambda name: -gains[name].estimate)[:_RUNNERS_UP]
            clear = (n for n in waiting if gains[n].low > 0 and gains[n].estimate >= _LEAST_GAIN)
            if (name := next(clear, None)) is None:
                break
            chosen.append(name)
            waiting.remove(name)
            best = tried[name]
        return Choice(
            chosen,
            *self._reordering.gains(best, plain, alpha, JUDGING),
            sum(len(folds.places[number]) for number in JUDGING),
        )

    def _together(self, names: Sequence[str]) -> Outcome:
        def columns(training: Collection[int]) -> list[NDArray]:
            return [
                np.array([*block.reference, *(self._moves[name][n] for name in names)], np.float32)
                for n, block in enumerate(self._reordering.blocks)
            ]

        return self._reordering.outcome(self._reordering.scores(columns, _TOGETHER))
