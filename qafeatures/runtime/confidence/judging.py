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
from qafeatures.evaluation.confidence import (
    RIGHT_F1,
    Cut,
    calibration_error,
    cuts,
    least_precision,
)
from qafeatures.evaluation.folds import Folds
from qafeatures.evaluation.predictions import Prediction
from qafeatures.evaluation.squad import DEFAULT_SCORER, score_predictions
from qafeatures.runtime.confidence.calibration import Calibration
from qafeatures.runtime.confidence.fitting import calibrate, gather
from qafeatures.runtime.reader import Reader
from qafeatures.runtime.spans.lines import Line

#: About this many questions in all are also asked of their whole document, which is slow.
_SEARCHES = 300


@dataclass(frozen=True)
class Judged:
    """A reader's answer to each question, whether or not it would abstain above `threshold`."""

    examples: Sequence[Example]
    lines: Sequence[Line]
    threshold: float
    calibration: Calibration | None

    @cached_property
    def f1s(self) -> NDArray:
        return np.array([100 * DEFAULT_SCORER(self._given(line), x).f1 for x, line in self._pairs])

    @property
    def calibration_error(self) -> float | None:
        return calibration_error(*self._outcomes) if self.calibration else None

    def cut_for(self, precision: float) -> Cut | None:
        """The one that answers the most, of those that surely reach `precision`."""
        count = len(self.examples)
        curve = cuts(*self._outcomes, count) if self.calibration else []
        return next((x for x in reversed(curve) if least_precision(x, count) >= precision), None)

    @property
    def _pairs(self) -> list[tuple[Example, Line]]:
        return list(zip(self.examples, self.lines, strict=True))

    @cached_property
    def _outcomes(self) -> tuple[list[float], list[bool]]:
        given = [(x, line) for x, line in self._pairs if line.get("answer")]
        return [line["confidence"] or 0.0 for _, line in given], [
            bool(x.answer_texts) and DEFAULT_SCORER(line["answer"], x).f1 >= RIGHT_F1
            for x, line in given
        ]

    def _given(self, line: Line) -> str | None:
        return "" if line.get("no_answer_probability", 0) > self.threshold else line.get("answer")


def as_it_is(reader: Reader, examples: Sequence[Example]) -> Judged:
    lines = list(reader.answer(examples, threshold=1))
    return Judged(examples, lines, reader.threshold, reader.calibration)


def cross_calibrated(
    readers: Sequence[Reader], folds: Folds, name: str, start: Calibration | None
) -> Judged:
    """Each of `readers` has not been trained on the fold in its place, and loses its calibration.

    One that never learnt to abstain does so by its confidence, if some questions have no answer.
    """
    examples, searches = folds.examples, _SEARCHES // len(readers)
    parts = [[examples[place] for place in places] for places in folds.places]
    cases = [gather(x, part, examples, searches) for x, part in zip(readers, parts, strict=True)]
    by_confidence = not (readers[0].manifest.abstains or all(x.answer_texts for x in examples))
    found: dict[int, Line] = {}
    for number, reader in enumerate(readers):
        reader.calibration = calibrate(cases[:number] + cases[number + 1 :], "", start)
        reader.calibration.by_confidence = by_confidence
        found |= zip(folds.places[number], reader.answer(parts[number], threshold=1), strict=True)
    lines = [found[place] for place in range(len(examples))]
    calibration = calibrate(cases, f"{len(examples):,} questions of {name}", start)
    if by_confidence:
        given = {
            str(x["id"]): Prediction(x.get("answer"), x.get("no_answer_probability")) for x in lines
        }
        best = score_predictions(examples, given)["best_f1_thresh"]
        calibration.by_confidence, calibration.threshold = True, best
    own = readers[0].manifest.no_answer_threshold
    threshold = own if calibration.threshold is None else calibration.threshold
    return Judged(examples, lines, threshold, calibration)
