"""From scored spans to the lines that a user reads."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from qafeatures.corpus import Example
from qafeatures.errors import check_count, check_probability
from qafeatures.runtime.spans.answers import Answers, Span
from qafeatures.runtime.spans.decoding import Candidates, Decoder, EndLogits
from qafeatures.text.pair import Metadata

Line = dict[str, Any]


def check_options(threshold: object, top_k: object) -> None:
    """Either may be None."""
    if threshold is not None:
        check_probability("threshold", threshold)
    if top_k is not None:
        check_count("top_k", top_k)


def find_candidates(
    decoder: Decoder, start_logits: NDArray, end_logits: EndLogits, null_token: bool
) -> tuple[Candidates, NDArray]:
    """The spans, and each row's score for abstaining. A null token is position 0."""
    decode = decoder.candidates
    if not null_token:
        return decode(start_logits, end_logits), start_logits[:, 0] - math.inf
    if callable(end_logits):
        at_null = end_logits(np.zeros(len(start_logits), np.int64))
        spans = decode(start_logits[:, 1:], lambda starts: end_logits(starts + 1)[:, 1:])
    else:
        at_null, spans = end_logits, decode(start_logits[:, 1:], end_logits[:, 1:])
    return spans, start_logits[:, 0] + at_null[:, 0]


def write_lines(
    candidates: Candidates,
    null_scores: NDArray,
    metadata: Sequence[Metadata],
    threshold: float,
    top_k: int | None,
) -> list[Line]:
    """A batch's lines, for a model that has no calibration."""
    return [
        error_line(question.example)
        if question.example.error
        else write_line(Verdict(Answers(question, candidates, null_scores, row)), threshold, top_k)
        for row, question in enumerate(metadata)
    ]


class Verdict:
    """What is said of one passage's answers. A calibrated reader knows more than this."""

    def __init__(self, answers: Answers) -> None:
        self.answers = answers
        self.no_answer = answers.no_answer
        #: What a calibration sees of the passage and its best answer.
        self.signals: dict[str, float] = {}

    def no_answer_at(self, share: float) -> float:
        """`no_answer`, where the passage has that chance to be the one that holds the answer."""
        return self.no_answer

    def confidence(self, span: Span | None) -> float | None:
        """The chance that `span` is right. None stands for abstaining."""
        return None

    def describe(self, span: Span | None) -> Line:
        answers = self.answers
        found: Line
        if span is None:
            found = {"answer": "", "start": None, "end": None, "score": math.exp(answers.log_null)}
        else:
            text = answers.question.example.passage[span.start : span.end]
            score = math.exp(span.log_probability)
            found = {"answer": text, "start": span.start, "end": span.end, "score": score}
        return found | {"confidence": self.confidence(span)}


def write_line(verdict: Verdict, threshold: float, top_k: int | None) -> Line:
    answers = verdict.answers
    found = verdict.describe(answers.best if verdict.no_answer <= threshold else None)
    line = answer_line(answers.question.example, found, verdict.no_answer)
    if top_k:
        line["top_answers"] = [verdict.describe(span) for span in answers.top(top_k)]
    return line


def answer_line(example: Example, found: Line, no_answer: float) -> Line:
    line = {"id": example.id, "answer": found["answer"], "best_span_str": found["answer"]}
    return line | found | {"no_answer_probability": no_answer}


def error_line(example: Example) -> Line:
    return {"id": example.id, "error": example.error}
