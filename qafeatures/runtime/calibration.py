"""A reader's calibration: the file `calibration.json` in its folder, and the confidence it gives.

Each of its three regressions is a conditional logit: a softmax over some options and "none of
them", whose score is 0. With one option that is logistic regression. `qafeatures.adapt` fits them.

The regressions' inputs are called signals. Most are shares of the question's content words, which
mean the same on any kind of text. Stored weights depend on them, so a signal must never change.
"""

import json
import math
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Annotated

import numpy as np
import regex
from numpy.typing import NDArray
from pydantic import BaseModel, Field, FiniteFloat, model_validator

from qafeatures.corpus.fingerprint import Fingerprint, read_fingerprint
from qafeatures.errors import refuse_newer
from qafeatures.files import write_text
from qafeatures.runtime.manifest import damaged
from qafeatures.runtime.spans.lines import Answers, PassageVerdict, Span
from qafeatures.runtime.terms import FUNCTION_WORDS, stems
from qafeatures.text.annotated import AnnotatedText

Signals = dict[str, float]
#: The word vectors of some of a text's tokens, or None from a reader that has no table of them.
Vectors = Callable[[AnnotatedText, NDArray], NDArray | None]

#: These tell whether a passage is on another subject. The network's scores are not among them,
#: since it is sure of its answer in any very short passage.
PASSAGE_SIGNALS = (
    *("shared", "alike", "estranged", "shared_count", "absent_count", "absent_names"),
    "question_length",
)
#: These tell whether an answer is right.
ANSWER_SIGNALS = (
    *PASSAGE_SIGNALS,
    *("passage_length", "log_total", "probability", "support", "against_null"),
    *("answer_length", "echo"),
    *("sentence_shared", "sentence_alike", "rival_sentence", "nearness"),
)
#: These choose among searched passages, and the search supplies the first five. Two of the answer's
#: are left out, since they would learn the lengths of the fitted documents' paragraphs.
CHOICE_SIGNALS = (
    *("passage_share", "best_sentence_share", "pair_share", "final", "alone"),
    *(name for name in ANSWER_SIGNALS if name not in ("passage_length", "against_null")),
)

#: No regression reads this signal. It tells whether the question asks about something in particular
#: that the passage lacks. A vague question, such as "What does the writer like?", may share no word
#: with its passage, and yet lack no subject.
LACKS_SUBJECT = "lacks_subject"

#: Two words whose vectors have this cosine are taken to say the same, such as "fee" and "costs".
_SYNONYM = 0.6
#: A word of this many letters is seldom a common one.
_LONG_WORD = 10
#: A question word counts less by a factor of e for each such number of tokens from the answer.
_NEAR = 8

NOT_ENGLISH = (
    "The text does not look like English, the only language that this reader knows. "
    "Trust neither the answer nor its confidence."
)
#: The commonest words of other languages in Latin script, a line for each family or so.
_FOREIGN_WORDS = frozenset(
    """der die das und ist von mit den dem des ein eine einen im zu nicht auf für wurde sich nach
    het een van en voor niet zijn werd op te dat met door
    och att det är av på som för og er af til ikke ble blev
    le la les de du et est un une dans pour par qui que au sur été
    el los las del es por con una fue se para su il di che è per della nel da
    os em um uma não foi ao dos și în cu pe este
    się nie na jest że od przez je ve byl az és egy hogy ja oli että ei
    bir bu için ile olarak yang dan ini untuk dengan dari của và là có được
    """.split()  # noqa: SIM905
)
_LETTER, _LATIN = regex.compile(r"\p{L}"), regex.compile(r"\p{Latin}")
#: The language is told from this many tokens at most.
_LANGUAGE_SAMPLE = 300


class PassageEvidence:
    """How well one passage, and each answer in it, fits the question.

    Args:
        answers: What the network found in the passage.
        vectors: The reader's word vectors, by which a synonym counts as a shared word.
    """

    def __init__(self, answers: Answers, vectors: Vectors) -> None:
        self._answers = answers
        self._passage = passage = answers.question.pair.passage
        question = answers.question.pair.question
        asked, held = _Content.of(question, vectors), _Content.of(passage, vectors)
        self._tokens = held.tokens
        # (the question's content words, the passage's)
        self._same = asked.stems[:, None] == held.stems
        self._alike = self._same.astype(np.float32)
        if asked.vectors is not None and held.vectors is not None:
            self._alike = np.maximum(self._alike, asked.vectors @ held.vectors.T)

        nearest = self._alike.max(axis=1, initial=0)
        absent = asked.tokens[nearest < _SYNONYM].tolist()
        unmatched = asked.tokens[~self._same.any(axis=1)].tolist()
        names = sum(_is_name(question, token) for token in unmatched)
        rare = any(len(question.words[token]) >= _LONG_WORD for token in absent)
        lacks_subject = bool(names or rare or len(absent) >= 3)
        self._of_passage: Signals = {
            LACKS_SUBJECT: float(lacks_subject),
            "shared": _mean(self._same.any(axis=1)),
            "alike": _mean(nearest),
            "estranged": float(lacks_subject and not self._same.any()),
            "shared_count": math.log1p(len(asked.tokens) - len(unmatched)),
            "absent_count": math.log1p(len(absent)),
            "absent_names": math.log1p(names),
            "question_length": math.log(len(question)),
            "passage_length": math.log(min(max(len(passage), 15), 400)),
            "log_total": answers.log_total,
        }

    def of_answer(self, span: Span) -> Signals:
        """The values of `ANSWER_SIGNALS` for this answer."""
        answers, tokens = self._answers, self._tokens
        sentences = self._passage.sentences
        owners = np.searchsorted([each.stop for each in sentences], tokens, side="right")
        own = sum(each.stop <= span.first for each in sentences)
        distances = np.maximum(span.first - tokens, tokens - span.last)
        inside, beside = distances <= 0, (owners == own) & (distances > 0)
        nearness = np.where(inside, 0, np.exp(-np.maximum(distances, 0) / _NEAR))
        by_sentence = np.zeros((len(sentences), len(self._same)), bool)
        rows, columns = self._same.nonzero()
        by_sentence[owners[columns], rows] = True
        shares = by_sentence.sum(axis=1) / max(len(self._same), 1)
        return self._of_passage | {
            "probability": _logit(math.exp(span.log_probability)),
            "support": _logit(answers.support(span)),
            "against_null": float(np.clip(span.log_probability - answers.log_null, -10, 30)),
            "answer_length": math.log(span.last - span.first + 1),
            "echo": _mean(self._same[:, inside].any(axis=0)),
            "sentence_shared": float(shares[own]),
            "sentence_alike": _mean(self._alike[:, beside].max(axis=1, initial=0)),
            "rival_sentence": float(np.delete(shares, own).max(initial=0)),
            "nearness": _mean((self._same * nearness).max(axis=1, initial=0)),
        }


class _Content:
    """A text's content words."""

    def __init__(self, text: AnnotatedText, vectors: Vectors) -> None:
        words = text.lowercase_words
        kept = [i for i, x in enumerate(words) if x[:1].isalnum() and x not in FUNCTION_WORDS]
        self.tokens = np.array(kept, np.int64)
        self.stems = np.array([hash(each) for each in stems([words[i] for i in kept])], np.int64)
        self.vectors = vectors(text, self.tokens)
        if self.vectors is not None:
            self.vectors /= np.linalg.norm(self.vectors, axis=1, keepdims=True) + 1e-6

    @classmethod
    def of(cls, text: AnnotatedText, vectors: Vectors) -> "_Content":
        return text.once(cls, None, lambda: cls(text, vectors))


def _is_name(question: AnnotatedText, token: int) -> bool:
    """Whether the token is a name or a number. Capitals do not count if every word has them."""
    first = question.text[question.offsets[token, 0]]
    cased = not (question.text.isupper() or question.text.istitle())
    return first.isdigit() or (first.isupper() and token > 0 and cased)


def _mean(values: NDArray) -> float:
    return float(values.sum() / len(values)) if len(values) else 0.0


def _logit(probability: float) -> float:
    bounded = min(max(probability, 1e-4), 1 - 1e-3)
    return math.log(bounded / (1 - bounded))


def is_foreign(lowercase_tokens: Sequence[str]) -> bool:
    """Whether a text is plainly not English. Lists, tables and code get the benefit of doubt."""
    words = [word for word in lowercase_tokens[:_LANGUAGE_SAMPLE] if _LETTER.match(word)]
    english = sum(word in FUNCTION_WORDS and len(word) > 1 for word in words)
    if english > len(words) / 6:
        return False
    text = "".join(words)
    if len(_LATIN.findall(text)) < len(_LETTER.findall(text)) / 2:
        return True
    foreign = [word for word in words if word in _FOREIGN_WORDS]
    return len(set(foreign)) >= 2 and len(foreign) > max(len(words) / 7, 3 * english)


#: Format 1 lacks `corrections`.
FORMAT_VERSION = 2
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
    #: How many corrections the reader has, so that it never runs without one of them.
    corrections: int = Field(default=0, ge=0, le=100)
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

    def weigh(self, signals: Signals, no_answer: float) -> tuple[float, float]:
        """An answer's confidence and `no_answer_probability`, given the uncalibrated one."""
        (confidence,) = chances(self.answer, [signals])
        if self.unrelated is not None:
            (chance,) = chances(self.unrelated, [signals])
            no_answer = chance if signals[LACKS_SUBJECT] else _VAGUE_QUESTION_SHARE * chance
            confidence *= 1 - chance if signals[LACKS_SUBJECT] else 1
        return confidence, 1 - confidence if self.by_confidence else no_answer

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
        if answers.best is not None:
            self.signals = PassageEvidence(answers, vectors).of_answer(answers.best)
            self._best, self.no_answer = calibration.weigh(self.signals, answers.no_answer)

    def no_answer_at(self, share: float) -> float:
        return 1 - self._best * share if self._by_confidence else self.no_answer

    def confidence(self, span: Span | None) -> float:
        """A runner-up's is the best answer's, scaled down as the network's probability is."""
        best = self.answers.best
        if span is None or best is None:
            return 0.0
        return self._best * math.exp(span.log_probability - best.log_probability)
