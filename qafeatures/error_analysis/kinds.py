"""Placing wrong answers in their passages, and sorting them by kind.

An answer is wrong unless it matches a gold one exactly.
"""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from enum import StrEnum
from functools import lru_cache

import numpy as np

from qafeatures.corpus import Example
from qafeatures.corpus.alignment import align, whole_words
from qafeatures.corpus.answers import parse_answers
from qafeatures.corpus.checking import place
from qafeatures.corpus.example import Fault, Record
from qafeatures.corpus.folding import Span, find_folded, is_unspaced
from qafeatures.evaluation.predictions import Prediction
from qafeatures.evaluation.squad import Scorer
from qafeatures.text.annotated import find_sentences
from qafeatures.text.tokenizer import tokenize

#: Scoring ignores an article, so one that a model has added does not take it out of the passage.
_ARTICLE = re.compile(r"^\s*(?:the|an?)\s+", re.IGNORECASE)


class Kind(StrEnum):
    """A kind of wrong answer. `MEANINGS` explains each."""

    NO_PREDICTION = "no prediction"
    ABSTAINED = "abstained wrongly"
    ANSWERED = "answered wrongly"
    NO_PASSAGE = "no passage"
    NOT_IN_PASSAGE = "not in the passage"
    TOO_LONG = "too long"
    TOO_SHORT = "too short"
    GOLD_NOT_IN_PASSAGE = "gold not in the passage"
    SHIFTED = "shifted"
    WRONG_SPAN = "right sentence, wrong span"
    WRONG_SENTENCE = "wrong sentence"


MEANINGS = {
    Kind.NO_PREDICTION: "The file has no line for the question, or an error line.",
    Kind.ABSTAINED: "The question has an answer, and the model gave none.",
    Kind.ANSWERED: "The question has no answer, and the model gave one.",
    Kind.NO_PASSAGE: "The gold file gives no passage in which to place the answer.",
    Kind.NOT_IN_PASSAGE: "The answer is reworded or made up.",
    Kind.TOO_LONG: "The answer is a gold one with more words around it.",
    Kind.TOO_SHORT: "The answer is a part of a gold one.",
    Kind.GOLD_NOT_IN_PASSAGE: "No span of the passage is a gold answer. Check the label.",
    Kind.SHIFTED: "The answer overlaps a gold one, and neither holds the other.",
    Kind.WRONG_SPAN: "The answer is elsewhere in a gold answer's sentence.",
    Kind.WRONG_SENTENCE: "The answer is in a sentence that has no gold answer.",
}


@dataclass(frozen=True)
class JudgedAnswer:
    """A model's answer to one question, with its score and what is wrong with it."""

    example: Example
    #: "" is an abstention, and None a missing or failed prediction.
    answer: str | None
    #: From 0 to 100.
    f1: float
    #: None for a right answer.
    kind: Kind | None = None
    #: Where a wrong answer stands, if it is in the passage, and the gold answer nearest to it.
    span: Span | None = None
    gold_span: Span | None = None


def judge(example: Example, record: Record, prediction: Prediction, scorer: Scorer) -> JudgedAnswer:
    """Score one answer, and find its kind if it is wrong.

    Args:
        example: The question.
        record: The same as its source states it, which has every gold answer's offset.
        prediction: The model's answer.
        scorer: How answers are compared.
    """
    answer = prediction.answer and prediction.answer.strip()
    score = scorer(answer, example)
    if score.exact:
        return JudgedAnswer(example, answer, 100 * score.f1)
    if not answer:
        kind = Kind.NO_PREDICTION if answer is None else Kind.ABSTAINED
        return JudgedAnswer(example, answer, 100 * score.f1, kind, None, example.label)
    golds = _gold_spans(example, record)
    span = _answer_span(example, answer, prediction.start, golds)
    if not example.answer_texts:
        kind = Kind.ANSWERED
    elif not example.passage.strip():
        kind = _by_words(example, answer, scorer) or Kind.NO_PASSAGE
    elif span is None:
        kind = Kind.NOT_IN_PASSAGE
    else:
        kind = _by_words(example, answer, scorer) or _by_place(example, span, golds)
    nearest = min(golds, key=lambda gold: _gap(gold, span or golds[0]), default=None)
    return JudgedAnswer(example, answer, 100 * score.f1, kind, span, nearest)


def _gold_spans(example: Example, record: Record) -> list[Span]:
    """Where each gold answer stands. Annotators may have marked one text in different places."""
    spans = [example.label] if example.label else []
    with suppress(Fault):
        for answer in parse_answers(record.answers) if example.answer_texts else ():
            with suppress(Fault):
                spans.append(place(answer, example.passage, example.question)[0])
    return list(dict.fromkeys(spans))


def _answer_span(example: Example, text: str, start: int | None, golds: list[Span]) -> Span | None:
    """At `start` if the text is there. Otherwise it must stand as whole words: on a gold answer if
    it can, or else among the question's words."""
    passage = example.passage
    if start is not None and start >= 0 and passage.startswith(text, start):
        return start, start + len(text)
    for form in dict.fromkeys([text, _ARTICLE.sub("", text)]):
        with suppress(Fault):
            first, after = align(passage, form, None, example.question)[0]
            copies = whole_words(passage, list(find_folded(passage, passage[first:after], True)))
            return next((span for span in copies if _overlaps(span, golds)), (first, after))
    return None


def _by_words(example: Example, answer: str, scorer: Scorer) -> Kind | None:
    """By the words that scoring compares, and against the gold answer nearest in length first."""
    words = scorer.words(answer, example)
    golds = (scorer.words(text, example) for text in example.answer_texts)
    for gold in sorted(golds, key=lambda each: abs(len(each) - len(words))):
        if _holds(words, gold):
            return Kind.TOO_LONG
        if _holds(gold, words):
            return Kind.TOO_SHORT
    return None


def _holds(whole: list[str], part: list[str]) -> bool:
    return bool(part) and f" {' '.join(part)} " in f" {' '.join(whole)} "


def _by_place(example: Example, span: Span, golds: list[Span]) -> Kind:
    if not golds:
        return Kind.GOLD_NOT_IN_PASSAGE
    # Scoring takes "1914-18" for one word, so only its place shows that "1914" is a part of it.
    if any(span[0] <= start and end <= span[1] for start, end in golds):
        return Kind.TOO_LONG
    if any(start <= span[0] and span[1] <= end for start, end in golds):
        return Kind.TOO_SHORT
    if _overlaps(span, golds):
        return Kind.SHIFTED
    is_near = _overlaps(_whole_sentences(example.passage, span), golds)
    return Kind.WRONG_SPAN if is_near else Kind.WRONG_SENTENCE


def _gap(one: Span, other: Span) -> int:
    """The characters between two spans, which is negative if they overlap."""
    return max(one[0], other[0]) - min(one[1], other[1])


def _overlaps(span: Span, others: Sequence[Span]) -> bool:
    return any(_gap(span, other) < 0 for other in others)


def _whole_sentences(passage: str, span: Span) -> Span:
    """The span, widened to the sentences that it touches."""
    cuts = _sentence_cuts(passage)
    return int(cuts[cuts <= span[0]][-1]), int(cuts[cuts >= span[1]][0])


@lru_cache(maxsize=64)  # a passage comes back with each of its questions
def _sentence_cuts(passage: str) -> np.ndarray:
    if is_unspaced(passage):
        offsets = np.array([found.span() for found in re.finditer(r"\S", passage)], np.int32)
    else:
        offsets = tokenize(passage)
    starts = [offsets[sentence.start, 0] for sentence in find_sentences(passage, offsets)]
    return np.array([0, *starts[1:], len(passage)])
