"""Sorting wrong answers by kind. An answer is wrong unless it matches a gold one exactly."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

from qafeatures.corpus import Example
from qafeatures.corpus.folding import Span
from qafeatures.evaluation.predictions import Prediction
from qafeatures.evaluation.squad import DEFAULT_SCORER, Scorer
from qafeatures.screening.errors.places import answer_span, gold_spans, overlaps, whole_sentences


class Kind(StrEnum):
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
class Outcome:
    example: Example
    #: "" is an abstention, and None a missing or failed prediction.
    answer: str | None
    #: From 0 to 100.
    f1: float
    #: None for a right answer.
    kind: Kind | None = None
    #: Where a wrong answer stands, if it is in the passage.
    span: Span | None = None


def judge(example: Example, prediction: Prediction, scorer: Scorer = DEFAULT_SCORER) -> Outcome:
    answer = prediction.answer and prediction.answer.strip()
    score = scorer(answer, example)
    if score.exact:
        return Outcome(example, answer, 100 * score.f1)
    if not answer:
        kind = Kind.NO_PREDICTION if answer is None else Kind.ABSTAINED
        return Outcome(example, answer, 100 * score.f1, kind)
    golds = gold_spans(example)
    span = answer_span(example, answer, prediction.start, golds)
    if not example.answer_texts:
        kind = Kind.ANSWERED
    elif not example.passage.strip():
        kind = _by_words(example, answer, scorer) or Kind.NO_PASSAGE
    elif span is None:
        kind = Kind.NOT_IN_PASSAGE
    else:
        kind = _by_words(example, answer, scorer) or _by_place(example, span, golds)
    return Outcome(example, answer, 100 * score.f1, kind, span)


def wrong_spans(outcomes: Sequence[Outcome]) -> tuple[list[Example], list[Span]]:
    """The errors in which both the gold answer and the model's are spans, and the model's."""
    pairs = [(o.example, o.span) for o in outcomes if o.span and o.example.label]
    return [example for example, _ in pairs], [span for _, span in pairs]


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
    if overlaps(span, golds):
        return Kind.SHIFTED
    is_near = overlaps(whole_sentences(example.passage, span), golds)
    return Kind.WRONG_SPAN if is_near else Kind.WRONG_SENTENCE
