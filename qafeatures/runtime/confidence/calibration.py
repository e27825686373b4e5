"""A reader's calibration: the file `calibration.json` in its folder, and the confidence it gives.

Each of its three regressions is a conditional logit: a softmax over some options and "none of
them", whose score is 0. With one option that is logistic regression. `qafeatures.adapt` fits them.
"""

import json
import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated

import numpy as np
from pydantic import BaseModel, Field, FiniteFloat, model_validator

from qafeatures.corpus.fingerprint import Fingerprint, read_fingerprint
from qafeatures.errors import refuse_newer
from qafeatures.files import write_text
from qafeatures.runtime.confidence.signals import (
    ANSWER_SIGNALS,
    CHOICE_SIGNALS,
    PASSAGE_SIGNALS,
    PassageEvidence,
    Signals,
    Vectors,
)
from qafeatures.runtime.manifest import damaged
from qafeatures.runtime.spans.lines import Answers, PassageVerdict, Span

FORMAT_VERSION = 1
CALIBRATION_FILE = "calibration.json"
#: Unless the passage lacks something that the question names, `no_answer_probability` is this share
#: of the chance that it is unrelated, which keeps it below the threshold.
_VAGUE_QUESTION_SHARE = 0.5
BIAS = "bias"

#: A regression's weight for each signal, and for `BIAS`.
Weights = Mapping[str, float]
_Weights = dict[str, FiniteFloat]


class Calibration(BaseModel):
    """The weights of three regressions, by signal."""

    format_version: int = FORMAT_VERSION
    #: For people: the questions that it was fitted on.
    fitted_on: str
    #: Whether an answer is right, given its passage alone.
    answer: _Weights
    #: Which of several passages holds the answer, if any.
    passage: _Weights
    #: Whether a passage is on another subject. A reader that learnt to abstain has none.
    unrelated: _Weights | None = None
    #: It replaces the reader's own threshold for `no_answer_probability`.
    threshold: float | None = Field(default=None, ge=0, le=1)
    #: Whether `no_answer_probability` is the chance that the best answer is wrong, for any reason.
    by_confidence: bool = False
    #: Hashes of the passages that the weights were tuned on, in a reader that has no fingerprint.
    tuned_on: list[Annotated[str, Field(pattern="^-[0-9a-f]{12}$")]] = []

    @model_validator(mode="after")
    def _check_signals(self) -> "Calibration":
        for weights, known in (
            (self.answer, ANSWER_SIGNALS),
            (self.passage, CHOICE_SIGNALS),
            (self.unrelated or {}, PASSAGE_SIGNALS),
        ):
            if unknown := weights.keys() - {BIAS, *known}:
                raise ValueError(f"unknown signals: {', '.join(sorted(unknown))}")
        return self

    def write(self, folder: Path) -> None:
        """Store it in an export's folder."""
        write_text(folder / CALIBRATION_FILE, self.model_dump_json(indent=2) + "\n")


def read_calibration(folder: Path) -> Calibration | None:
    """The calibration in an export's folder, or None if it has none."""
    path = folder / CALIBRATION_FILE
    if not path.exists():
        return None
    try:
        stored = json.loads(path.read_bytes())
        refuse_newer(str(path), stored, FORMAT_VERSION)
        return Calibration.model_validate(stored)
    except (ValueError, KeyError, TypeError) as error:
        raise damaged(path, error) from None


def export_fingerprint(folder: Path) -> Fingerprint:
    """An export's training questions, with every question on its calibration's `tuned_on`."""
    calibration, fingerprint = read_calibration(folder), read_fingerprint(folder)
    if calibration and calibration.tuned_on:
        fingerprint |= Fingerprint(passages=(bytes.fromhex(x[1:]) for x in calibration.tuned_on))
    return fingerprint


def chances(weights: Weights, options: Sequence[Signals]) -> list[float]:
    """Each option's probability under a regression. The rest is that of "none of them"."""
    scores = [
        sum(weight if name == BIAS else weight * signals[name] for name, weight in weights.items())
        for signals in options
    ]
    return np.exp(scores - np.logaddexp.reduce([0.0, *scores])).tolist()


class CalibratedVerdict(PassageVerdict):
    """How far one passage's answers can be trusted, by a reader's calibration.

    Args:
        calibration: The regressions.
        vectors: The reader's word vectors, which some signals read.
        answers: What the network found in the passage.
    """

    def __init__(self, calibration: Calibration, vectors: Vectors, answers: Answers) -> None:
        super().__init__(answers)
        self._best, self._by_confidence = 0.0, calibration.by_confidence
        if answers.best is None:
            return
        evidence = PassageEvidence(answers, vectors)
        self.signals = evidence.of_answer(answers.best)
        (self._best,) = chances(calibration.answer, [self.signals])
        if calibration.unrelated is not None:
            (chance,) = chances(calibration.unrelated, [self.signals])
            self.no_answer = chance if evidence.lacks_subject else _VAGUE_QUESTION_SHARE * chance
            self._best *= 1 - chance if evidence.lacks_subject else 1
        self.no_answer = self.no_answer_at(1)

    def no_answer_at(self, share: float) -> float:
        return 1 - self._best * share if self._by_confidence else self.no_answer

    def confidence(self, span: Span | None) -> float:
        """A runner-up's is the best answer's, scaled down as the network's probability is."""
        best = self.answers.best
        if span is None or best is None:
            return 0.0
        return self._best * math.exp(span.log_probability - best.log_probability)
