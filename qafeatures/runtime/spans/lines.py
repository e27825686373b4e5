"""From scored spans to the lines that a user reads.

A span's `score` is its share of the probability of all the candidates and of abstaining.
`no_answer_probability` sets abstaining against the best span alone, so at a threshold of 0.5 the
model abstains exactly when that is likelier than every span.
"""

import math
from collections.abc import Iterator, Sequence
from itertools import islice
from operator import itemgetter
from typing import Any

import numpy as np
from more_itertools import unique_everseen
from numpy.typing import NDArray

from qafeatures.corpus import Example
from qafeatures.errors import check_count, check_probability
from qafeatures.runtime.spans.decoding import IMPOSSIBLE, Candidates, Decoder, EndLogits, log_total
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
    scores, null_scores = candidates.scores.astype(float), null_scores.astype(float)
    totals = np.logaddexp(log_total(scores), null_scores)
    lines = []
    for row, question in enumerate(metadata):
        if question.example.error:
            lines.append(error_line(question.example))
            continue
        spans = candidates.starts[row], candidates.ends[row], scores[row] - totals[row]
        best, null = scores[row].argmax(), null_scores[row]
        exists = scores[row, best] > IMPOSSIBLE / 2
        no_answer = math.exp(-np.logaddexp(0, scores[row, best] - null)) if exists else 1.0
        if exists and no_answer <= threshold:
            found = _span(question, *(column[best] for column in spans))
        else:
            score = math.exp(null - totals[row])
            found = {"answer": "", "start": None, "end": None, "score": score}
        line = {"id": question.example.id, "answer": found["answer"]}
        line |= {"best_span_str": found["answer"], **found, "no_answer_probability": no_answer}
        if top_k:
            line["top_answers"] = _distinct(_ranked(question, scores[row], *spans), top_k)
        lines.append(line)
    return lines


def error_line(example: Example) -> Line:
    return {"id": example.id, "error": example.error}


def _span(question: Metadata, first: int, last: int, log_probability: float) -> Line:
    offsets = question.pair.passage.offsets
    start, end = int(offsets[first, 0]), int(offsets[last, 1])
    answer = question.example.passage[start:end]
    return {"answer": answer, "start": start, "end": end, "score": math.exp(log_probability)}


def _ranked(question: Metadata, scores: NDArray, *spans: NDArray) -> Iterator[Line]:
    for place in np.argsort(-scores, kind="stable"):
        if scores[place] <= IMPOSSIBLE / 2:
            return
        yield _span(question, *(column[place] for column in spans))


def _distinct(spans: Iterator[Line], count: int) -> list[Line]:
    """Each text once, at its likeliest place."""
    return list(islice(unique_everseen(spans, key=itemgetter("answer")), count))
