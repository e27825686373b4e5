"""Cross-validates a method of adapting a reader.

Each question is answered by weights, a calibration and a threshold that never saw its document.
The calibration that the method's final reader gets is fitted on all those held-out answers.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from qafeatures.adaptation.calibrating import calibrate, gather
from qafeatures.corpus import Example
from qafeatures.evaluation.confidence import Cut, calibration_error, cuts, least_precision
from qafeatures.evaluation.folds import Folds
from qafeatures.evaluation.squad import DEFAULT_SCORER, abstains
from qafeatures.runtime.calibration import Calibration
from qafeatures.runtime.reader import Reader
from qafeatures.runtime.spans.lines import Line

#: About this many questions in all are also asked of their whole document, which is slow.
_SEARCHES = 300
#: The calibration is fitted on at most this many questions of each fold. It has few weights, and
#: the shipped readers' own were fitted on about five times as many.
_MOST_CALIBRATING = 600
#: Fewer questions with no answer than this say too little of when to abstain.
_FEWEST_UNANSWERABLE = 10


class Method(Protocol):
    """A way to adapt a reader. Whatever reader it makes is calibrated afterwards."""

    #: Its row's name in the table.
    name: str

    def fit(self, examples: Sequence[Example]) -> Reader:
        """A reader that has learnt from these questions, and from none of the user's others."""


@dataclass(frozen=True)
class HeldOutAnswers:
    """A reader's answers to questions that it did not learn from, and how good they are."""

    examples: Sequence[Example]
    #: Each question's output line, with the best answer even where the reader would abstain.
    lines: Sequence[Line]
    #: The reader abstains above this `no_answer_probability`: one for all, or one for each line.
    thresholds: NDArray | float
    #: The calibration for new questions, if the reader has one.
    calibration: Calibration | None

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
        return calibration_error(*self._outcomes) if self.calibration else None

    @cached_property
    def assured_precisions(self) -> dict[Cut, float]:
        """A lower bound on the precision at each confidence, from the lowest confidence up."""
        count = len(self.examples)
        return {cut: least_precision(cut, count) for cut in reversed(cuts(*self._outcomes, count))}

    def cut_for(self, precision: float) -> Cut | None:
        """The lowest confidence at which `precision` is assured, if there is one."""
        assured = self.assured_precisions.items()
        return next((cut for cut, least in assured if least >= precision), None)

    @cached_property
    def _outcomes(self) -> tuple[list[float], list[bool]]:
        """Each answer's confidence, and whether it is right."""
        pairs = zip(self.lines, self.examples, strict=True)
        given = [(line, example) for line, example in pairs if line.get("answer")]
        rights = [DEFAULT_SCORER.is_right(line["answer"], example) for line, example in given]
        return [line["confidence"] or 0.0 for line, _ in given], rights


def untouched_answers(reader: Reader, examples: Sequence[Example]) -> HeldOutAnswers:
    """The answers of the reader as it is, with its own calibration and threshold."""
    lines = list(reader.answer(examples, threshold=1))
    return HeldOutAnswers(examples, lines, reader.threshold, reader.calibration)


def cross_validate(
    method: Method, folds: Folds, start: Calibration | None, fitted_on: str
) -> HeldOutAnswers:
    """Answer each fold with a reader that `method` fits, and that is calibrated, on the others.

    If enough questions have no answer, a reader that never learnt to abstain does so by its
    confidence, at the threshold with the best F1.

    Args:
        method: The way to adapt.
        folds: The labelled questions, in folds.
        start: The starting reader's calibration, which the new ones adjust.
        fitted_on: A description of the questions, which the final calibration records.
    """
    examples = folds.examples
    parts = [[examples[place] for place in places] for places in folds.places]
    others = (np.delete(range(len(examples)), places) for places in folds.places)
    readers = [method.fit([examples[place] for place in places]) for places in others]
    cases = [
        gather(reader, _evenly(part, _MOST_CALIBRATING), examples, _SEARCHES // len(parts))
        for reader, part in zip(readers, parts, strict=True)
    ]
    unanswerable = sum(not (example.answer_texts or example.rejection) for example in examples)
    by_confidence = not readers[0].manifest.abstains and unanswerable >= _FEWEST_UNANSWERABLE

    found: dict[int, Line] = {}
    thresholds = np.empty(len(examples))
    for number, places in enumerate(folds.places):
        calibration = calibrate(cases[:number] + cases[number + 1 :], fitted_on, start)
        calibration.by_confidence = by_confidence
        reader = readers[number].with_calibration(calibration)
        found |= zip(places, reader.answer(parts[number], threshold=1), strict=True)
        thresholds[places] = reader.threshold
    lines = [found[place] for place in range(len(examples))]

    calibration = calibrate(cases, fitted_on, start)
    if by_confidence:
        columns = np.array([_no_answer_probabilities(lines), _worth_of_answering(examples, lines)])
        for places in folds.places:
            thresholds[places] = _best_threshold(*np.delete(columns, places, axis=1))
        calibration.by_confidence, calibration.threshold = True, _best_threshold(*columns)
    return HeldOutAnswers(examples, lines, thresholds, calibration)


def _evenly(examples: Sequence[Example], most: int) -> list[Example]:
    """At most this many of the examples, evenly spaced."""
    count = min(most, len(examples))
    return [examples[n * len(examples) // count] for n in range(count)]


def _no_answer_probabilities(lines: Sequence[Line]) -> NDArray:
    """A line with an error has none. It gets 0, so that it never counts as an abstention."""
    return np.array([line.get("no_answer_probability", 0.0) for line in lines])


def _worth_of_answering(examples: Sequence[Example], lines: Sequence[Line]) -> NDArray:
    """What answering each question adds to F1, against abstaining.

    Together the questions with no answer weigh at most as much as the rest. Otherwise the best
    reader might be one that never answers.
    """
    has_answer = np.array([bool(example.answer_texts) for example in examples])
    pairs = zip(lines, examples, strict=True)
    f1s = [DEFAULT_SCORER(line.get("answer"), example).f1 for line, example in pairs]
    return np.where(has_answer, f1s, -min(1, has_answer.sum() / (~has_answer).sum()))


def _best_threshold(no_answer_probabilities: NDArray, worths: NDArray) -> float:
    """The threshold with the best total worth. It lies halfway between two probabilities."""
    levels, places = np.unique(no_answer_probabilities, return_inverse=True)
    best = np.bincount(places, worths).cumsum().argmax()
    return float(np.append(levels, 1)[best : best + 2].mean())
