"""Exact match, F1 and answer-versus-no-answer, as SQuAD 2.0's official script defines them.

The "unspaced" scoring compares characters where a script has no spaces, as MLQA's does for Chinese.
"""

import re
import string
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby
from math import fsum
from operator import attrgetter
from typing import Any, NamedTuple

from qafeatures.corpus.example import Example
from qafeatures.corpus.folding import UNSPACED, is_unspaced
from qafeatures.errors import check_choice
from qafeatures.evaluation.predictions import Prediction

SCORINGS = ("auto", "squad", "unspaced")

_PUNCTUATION = str.maketrans("", "", string.punctuation)
_ARTICLES = re.compile(r"\b(?:a|an|the)\b")
_CHARACTER_OR_WORD = re.compile(rf"[{UNSPACED}]|[^\s{UNSPACED}]+")


class AnswerScore(NamedTuple):
    """Each from 0 to 1."""

    exact: float
    f1: float
    #: Whether "gave an answer" agrees with "has an answer".
    avna: float

    @property
    def is_right(self) -> bool:
        """For an answer that was given: whether there is a gold one, and the F1 is at least 0.5."""
        return bool(self.avna) and self.f1 >= 0.5


@dataclass(frozen=True)
class Scorer:
    """What `--scoring` and `model.scoring` name. With "auto", each passage's script decides."""

    name: str = "auto"

    def __post_init__(self) -> None:
        check_choice("scoring", self.name, SCORINGS)

    def __call__(self, answer: str | None, example: Example) -> AnswerScore:
        """Score against the best gold answer. "" abstains. None is a failure, and always wrong."""
        return score_answer(answer, example.answer_texts, unspaced=self._is_unspaced(example))

    def f1s(self, answers: Iterable[str], example: Example) -> list[float]:
        """The F1, from 0 to 1, of each of many answers to one question."""
        words_of = _characters_and_words if self._is_unspaced(example) else _words
        golds = _gold_words(example.answer_texts, words_of)
        return [_best_f1(words_of(answer), golds) for answer in answers]

    def is_right(self, answer: str | None, example: Example) -> bool:
        """Whether the answer has at least 50 F1. A confidence is the probability of this.

        An abstention is never right in this sense, since it gives no answer to be confident of.
        """
        return bool(answer) and bool(example.answer_texts) and self(answer, example).is_right

    def words(self, text: str, example: Example) -> list[str]:
        """The normalised words, or characters, by which an answer to this question is compared."""
        return (_characters_and_words if self._is_unspaced(example) else _words)(text)

    def _is_unspaced(self, example: Example) -> bool:
        return is_unspaced(example.passage) if self.name == "auto" else self.name == "unspaced"


DEFAULT_SCORER = Scorer()


def score_answer(
    prediction: str | None, answer_texts: Sequence[str], *, unspaced: bool = False
) -> AnswerScore:
    """What a `Scorer` gives, for gold answers that belong to no `Example`."""
    if prediction is None:
        return AnswerScore(0.0, 0.0, 0.0)
    words_of = _characters_and_words if unspaced else _words
    predicted, golds = words_of(prediction), _gold_words(answer_texts, words_of)
    return AnswerScore(
        exact=float(predicted in golds),
        f1=_best_f1(predicted, golds),
        avna=float(bool(prediction.strip()) == bool(answer_texts)),
    )


def _gold_words(texts: Sequence[str], words_of: Callable[[str], list[str]]) -> list[list[str]]:
    """A gold answer such as "." has no words. It is dropped, or it would reward an abstention."""
    return [words for text in texts if (words := words_of(text))] or [[]]


def _words(text: str) -> list[str]:
    """In lower case, without ASCII punctuation or articles."""
    return _ARTICLES.sub(" ", text.lower().translate(_PUNCTUATION)).split()


def _characters_and_words(text: str) -> list[str]:
    """In lower case, with articles but without any punctuation."""
    text = text.lower().translate(_PUNCTUATION)
    return _CHARACTER_OR_WORD.findall(
        "".join(char for char in text if not unicodedata.category(char).startswith("P"))
    )


def _best_f1(predicted: list[str], golds: list[list[str]]) -> float:
    if predicted in golds:
        return 1.0
    best, distinct = 0.0, set(predicted)
    for gold in golds:
        if not distinct.isdisjoint(gold):  # true of few candidates, and much quicker than counting
            shared = (Counter(predicted) & Counter(gold)).total()
            best = max(best, 2 * shared / (len(predicted) + len(gold)))
    return best


def abstains(no_answer_probability: Any, threshold: Any) -> Any:
    """Whether a threshold turns an answer into an abstention. Takes numbers or numpy arrays.

    A probability that equals the threshold answers, so a threshold of 1 never abstains. Neither
    does anything where either one is None.
    """
    if no_answer_probability is None or threshold is None:
        return False
    return no_answer_probability > threshold


def average_scores(examples: Sequence[Example], scores: Sequence[AnswerScore]) -> dict[str, float]:
    """The official script's means and `AvNA`, from 0 to 100, given each example's scores."""
    result = _averages("", scores)
    for prefix, answerable in (("HasAns_", True), ("NoAns_", False)):
        pairs = zip(scores, examples, strict=True)
        if group := [score for score, x in pairs if bool(x.answer_texts) == answerable]:
            result |= _averages(prefix, group)
    return result | {"AvNA": 100 * fsum(score.avna for score in scores) / len(scores)}


def best_thresholds(
    examples: Sequence[Example],
    lines: Sequence[Prediction],
    scores: Sequence[AnswerScore],
    scorer: Scorer,
) -> dict[str, float]:
    """The official script's `best_*` figures, if any line has a no-answer probability.

    Args:
        examples: The questions.
        lines: Their predictions, before any threshold.
        scores: The scores of those predictions.
        scorer: What scores an abstention.
    """
    # For each line that a threshold can change: its probability, its score, and that of abstaining.
    movable = [
        (line.no_answer_probability, score, scorer("", example) if line.answer else score)
        for example, line, score in zip(examples, lines, scores, strict=True)
        if line.answer is not None and line.no_answer_probability is not None
    ]
    result = {}
    for metric in ("exact", "f1") if movable else ():
        of = attrgetter(metric)
        gain, threshold = _sweep([(p, of(abstained) - of(own)) for p, own, abstained in movable])
        result[f"best_{metric}"] = 100 * (fsum(map(of, scores)) + gain) / len(scores)
        result[f"best_{metric}_thresh"] = threshold
    return result


def _averages(prefix: str, scores: Sequence[AnswerScore]) -> dict[str, float]:
    return {
        f"{prefix}exact": 100 * fsum(score.exact for score in scores) / len(scores),
        f"{prefix}f1": 100 * fsum(score.f1 for score in scores) / len(scores),
        f"{prefix}total": len(scores),
    }


def _sweep(gains: list[tuple[float, float]]) -> tuple[float, float]:
    """The most that abstaining above a threshold can gain, and the lowest threshold that does.

    `gains` holds (no-answer probability, what abstaining adds to the score). Lines with equal
    probabilities change sides together, since no threshold can part them.
    """
    gain = fsum(change for probability, change in gains if probability > 0)
    best = (gain, 0.0)
    for probability, tied in groupby(sorted(gains), key=lambda pair: pair[0]):
        if probability > 0:
            gain -= fsum(change for _, change in tied)
            if gain > best[0] + 1e-9:
                best = (gain, probability)
    return best
