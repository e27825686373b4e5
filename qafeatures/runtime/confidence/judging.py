"""Calibrates a reader on a user's questions, and judges it on the same ones, fold by fold.

Each question is answered by weights and a calibration that never saw its document. The reader that
is kept learns from all of them, and its calibration from those held-out answers.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from qafeatures.corpus import Example
from qafeatures.evaluation.confidence import Cut, calibration_error, cuts, least_precision
from qafeatures.evaluation.folds import Folds
from qafeatures.evaluation.squad import DEFAULT_SCORER
from qafeatures.runtime.confidence.calibration import Calibration
from qafeatures.runtime.confidence.fitting import calibrate, gather
from qafeatures.runtime.reader import Reader
from qafeatures.runtime.spans.lines import Line

#: About this many questions in all are also asked of their whole document, which is slow.
_SEARCHES = 300
#: Fewer questions with no answer than this say too little of when to abstain.
_FEWEST_UNANSWERABLE = 10


@dataclass(frozen=True)
class Judged:
    """A reader's answer to each question, whether or not it would abstain."""

    examples: Sequence[Example]
    lines: Sequence[Line]
    #: For each question: it abstains above this.
    thresholds: NDArray
    calibration: Calibration | None

    @property
    def answered(self) -> NDArray:
        return _doubts(self.lines) <= self.thresholds

    @cached_property
    def f1s(self) -> NDArray:
        rows = zip(self._pairs, self.answered, strict=True)
        given = ((line.get("answer") if answered else "", x) for (x, line), answered in rows)
        return np.array([100 * DEFAULT_SCORER(*each).f1 for each in given])

    @property
    def calibration_error(self) -> float | None:
        return calibration_error(*self._outcomes) if self.calibration else None

    @cached_property
    def assured(self) -> dict[Cut, float]:
        """The precision that each cut surely reaches, from the one that answers the most."""
        count = len(self.examples)
        return {x: least_precision(x, count) for x in reversed(cuts(*self._outcomes, count))}

    def cut_for(self, precision: float) -> Cut | None:
        return next((cut for cut, least in self.assured.items() if least >= precision), None)

    @property
    def _pairs(self) -> list[tuple[Example, Line]]:
        return list(zip(self.examples, self.lines, strict=True))

    @cached_property
    def _outcomes(self) -> tuple[list[float], list[bool]]:
        given = [(x, line) for x, line in self._pairs if line.get("answer")]
        rights = [DEFAULT_SCORER.is_right(line["answer"], x) for x, line in given]
        return [line["confidence"] or 0.0 for _, line in given], rights


def as_it_is(reader: Reader, examples: Sequence[Example]) -> Judged:
    lines = list(reader.answer(examples, threshold=1))
    return Judged(examples, lines, np.full(len(lines), reader.threshold), reader.calibration)


def cross_calibrated(
    readers: Sequence[Reader], folds: Folds, name: str, start: Calibration | None
) -> Judged:
    """Each of `readers` has not been trained on the fold in its place, and loses its calibration.

    One that never learnt to abstain does so by its confidence, if enough questions have no answer.
    """
    examples, searches = folds.examples, _SEARCHES // len(readers)
    parts = [[examples[place] for place in places] for places in folds.places]
    cases = [gather(x, part, examples, searches) for x, part in zip(readers, parts, strict=True)]
    manifest, unanswerable = readers[0].manifest, sum(not x.answer_texts for x in examples)
    by_confidence = not manifest.abstains and unanswerable >= _FEWEST_UNANSWERABLE
    found: dict[int, Line] = {}
    for number, reader in enumerate(readers):
        reader.calibration = calibrate(cases[:number] + cases[number + 1 :], "", start)
        reader.calibration.by_confidence = by_confidence
        found |= zip(folds.places[number], reader.answer(parts[number], threshold=1), strict=True)
    lines = [found[place] for place in range(len(examples))]
    calibration = calibrate(cases, f"{len(examples):,} questions of {name}", start)
    own = manifest.no_answer_threshold if calibration.threshold is None else calibration.threshold
    thresholds = np.full(len(lines), own)
    if by_confidence:
        doubts, worths = _doubts(lines), _worths(examples, lines)
        for places in folds.places:
            thresholds[places] = _best_threshold(*np.delete([doubts, worths], places, axis=1))
        calibration.by_confidence, calibration.threshold = True, _best_threshold(doubts, worths)
    return Judged(examples, lines, thresholds, calibration)


def _doubts(lines: Sequence[Line]) -> NDArray:
    return np.array([line.get("no_answer_probability", 0.0) for line in lines])


def _worths(examples: Sequence[Example], lines: Sequence[Line]) -> NDArray:
    """What answering adds to F1. The questions with no answer weigh at most as much as the rest,
    or the best reader might be one that never answers."""
    has_answer = np.array([bool(example.answer_texts) for example in examples])
    f1s = [DEFAULT_SCORER(x.get("answer"), e).f1 for x, e in zip(lines, examples, strict=True)]
    return np.where(has_answer, f1s, -min(1, has_answer.sum() / (~has_answer).sum()))


def _best_threshold(doubts: NDArray, worths: NDArray) -> float:
    """Halfway from the last doubt that is worth answering at to the next."""
    levels, places = np.unique(doubts, return_inverse=True)
    best = np.bincount(places, worths).cumsum().argmax()
    return float(np.append(levels, 1)[best : best + 2].mean())
