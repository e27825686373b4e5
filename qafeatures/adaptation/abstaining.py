"""Gives a trial's readers their confidence, and a threshold for abstaining.

Each question is answered by a reader, a calibration and a threshold that never saw its document.
The calibration that the final reader gets is fitted on all those held-out answers.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from qafeatures.adaptation.calibrating import Cases, calibrate, gather
from qafeatures.corpus import Example
from qafeatures.correcting.fitting import enough_unanswerable, question_weights
from qafeatures.evaluation.confidence import Cut, calibration_error, cuts, least_precision
from qafeatures.evaluation.folds import Folds
from qafeatures.evaluation.squad import DEFAULT_SCORER, abstains
from qafeatures.runtime.calibration import Calibration
from qafeatures.runtime.reader import Reader
from qafeatures.runtime.spans.lines import Line

#: About this many questions in all are also asked of their whole document, which is slow.
_SEARCHES = 60
#: Of each fold, at most this many questions are also asked of one sentence or of a wrong passage.
_VARIED = 60


@dataclass(frozen=True)
class HeldOutAnswers:
    """A reader's answers to questions that it did not learn from, and how good they are."""

    examples: Sequence[Example]
    #: Each question's output line, with the best answer even where the reader would abstain.
    lines: Sequence[Line]
    #: The reader abstains above this `no_answer_probability`: one for all, or one for each line.
    thresholds: NDArray | float
    #: The calibration for new questions.
    calibration: Calibration

    @cached_property
    def abstained(self) -> NDArray:
        """Whether the reader abstains on each question."""
        return abstains(_no_answer_probabilities(self.lines), self.thresholds)

    @cached_property
    def f1s(self) -> NDArray:
        """Each question's F1 from 0 to 100, as `score` gives it for what the reader really says."""
        rows = zip(self.lines, self.abstained, self.examples, strict=True)
        said = (("" if abstained else line.get("answer"), each) for line, abstained, each in rows)
        return np.array([100 * DEFAULT_SCORER(answer, example).f1 for answer, example in said])

    @cached_property
    def given_are_right(self) -> list[bool]:
        """For each answer that the reader gives, and does not abstain from, whether it is right."""
        rows = zip(self.lines, self.abstained, self.examples, strict=True)
        given = ((line.get("answer"), each) for line, abstained, each in rows if not abstained)
        return [DEFAULT_SCORER.is_right(answer, example) for answer, example in given if answer]

    @property
    def calibration_error(self) -> float | None:
        """The mean gap between the answers' confidence and how often they are right."""
        return calibration_error(*self._outcomes)

    @cached_property
    def assured_precisions(self) -> dict[Cut, float]:
        """A lower bound on the precision at each confidence, from the lowest confidence up."""
        count = len(self.examples)
        return {cut: least_precision(cut, count) for cut in reversed(cuts(*self._outcomes, count))}

    def cut_for(self, precision: float) -> Cut | None:
        """The lowest confidence at which `precision` is assured, if there is one."""
        assured = self.assured_precisions.items()
        return next((cut for cut, least in assured if least >= precision), None)

    def abstaining_for(self, precision: float) -> "HeldOutAnswers | None":
        """The same answers under the threshold that assures `precision`, or None if none does."""
        if not (cut := self.cut_for(precision)):
            return None
        threshold = 1 - cut.confidence
        strict = self.calibration.model_copy(update={"by_confidence": True, "threshold": threshold})
        lines = [
            line | {"no_answer_probability": 1 - (line["confidence"] or 0)}
            if "answer" in line
            else line
            for line in self.lines
        ]
        return replace(self, lines=lines, thresholds=threshold, calibration=strict)

    @property
    def most_precision(self) -> float:
        """The highest precision, in whole percent, that these answers can vouch for."""
        return math.floor(100 * max(self.assured_precisions.values(), default=0)) / 100

    @cached_property
    def _outcomes(self) -> tuple[list[float], list[bool]]:
        """Each answer's confidence, and whether it is right."""
        pairs = zip(self.lines, self.examples, strict=True)
        given = [(line, example) for line, example in pairs if line.get("answer")]
        rights = [DEFAULT_SCORER.is_right(line["answer"], example) for line, example in given]
        return [line["confidence"] or 0.0 for line, _ in given], rights


def needs_threshold(reader: Reader, examples: Sequence[Example]) -> bool:
    """Whether the reader never learnt to abstain, though enough of the questions have no answer."""
    return not reader.learnt_to_abstain and enough_unanswerable(examples)


def calibrated_answers(
    readers: Sequence[Reader],
    folds: Folds,
    start: Calibration | None,
    fitted_on: str,
    by_confidence: bool,
) -> HeldOutAnswers:
    """Answer each fold with its reader, under a calibration from the other folds.

    Args:
        readers: For each fold, a reader that has not learnt from it.
        folds: The labelled questions, in folds.
        start: The starting reader's calibration, which the new ones adjust.
        fitted_on: A description of the questions, which the final calibration records.
        by_confidence: Whether to abstain by the confidence, at the threshold with the best F1.
    """
    examples = folds.examples
    parts = [[examples[place] for place in places] for places in folds.places]
    cases = [
        gather(reader, part, examples, _SEARCHES // len(parts), _VARIED)
        for reader, part in zip(readers, parts, strict=True)
    ]

    found: dict[int, Line] = {}
    thresholds = np.empty(len(examples))
    for number, places in enumerate(folds.places):
        calibration = calibrate(cases[:number] + cases[number + 1 :], fitted_on, start)
        calibration.by_confidence = by_confidence
        reader = readers[number].with_calibration(calibration)
        found |= zip(places, _calibrated_lines(reader, parts[number], cases[number]), strict=True)
        thresholds[places] = reader.threshold
    lines = [found[place] for place in range(len(examples))]

    calibration = calibrate(cases, fitted_on, start)
    if by_confidence:
        columns = np.array(
            [_no_answer_probabilities(lines), _gains_from_answering(examples, lines)]
        )
        for places in folds.places:
            thresholds[places] = _best_threshold(*np.delete(columns, places, axis=1))
        calibration.by_confidence, calibration.threshold = True, _best_threshold(*columns)
    return HeldOutAnswers(examples, lines, thresholds, calibration)


def _calibrated_lines(reader: Reader, examples: Sequence[Example], cases: Cases) -> Iterator[Line]:
    """What `reader.answer` gives at a threshold of 1, mostly without running its network again."""
    assert reader.calibration
    unread = (x for x, reading in zip(examples, cases.readings, strict=True) if not reading)
    others = reader.answer(unread, threshold=1)
    for reading in cases.readings:
        if reading is None:
            yield next(others)
            continue
        line, signals = reading
        confidence, no_answer = reader.calibration.weigh(signals, line["no_answer_probability"])
        yield line | {"confidence": confidence, "no_answer_probability": no_answer}


def _no_answer_probabilities(lines: Sequence[Line]) -> NDArray:
    """A line with an error has none. It gets 0, so that it never counts as an abstention."""
    return np.array([line.get("no_answer_probability", 0.0) for line in lines])


def _gains_from_answering(examples: Sequence[Example], lines: Sequence[Line]) -> NDArray:
    """What answering each question adds to the weighted F1, against abstaining."""
    has_answer = np.array([bool(example.answer_texts) for example in examples])
    pairs = zip(lines, examples, strict=True)
    f1s = [DEFAULT_SCORER(line.get("answer"), example).f1 for line, example in pairs]
    return np.where(has_answer, f1s, -1) * question_weights(examples)


def _best_threshold(no_answer_probabilities: NDArray, gains: NDArray) -> float:
    """The threshold with the best total gain from answering, halfway between two probabilities."""
    levels, places = np.unique(no_answer_probabilities, return_inverse=True)
    best = np.bincount(places, gains).cumsum().argmax()
    return float(np.append(levels, 1)[best : best + 2].mean())
