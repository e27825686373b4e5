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

import torch
from more_itertools import unique_everseen
from torch import Tensor

from qafeatures.data.fields import Metadata
from qafeatures.modules.decoding import IMPOSSIBLE, Candidates

Line = dict[str, Any]


@torch.no_grad()
def answer_lines(
    candidates: Candidates,
    null_scores: Tensor,
    metadata: Sequence[Metadata],
    threshold: float,
    top_k: int | None,
) -> list[Line]:
    scores, null_scores = candidates.scores.double(), null_scores.double()
    totals = torch.logaddexp(scores.logsumexp(dim=1), null_scores)
    best_scores, best = scores.max(dim=1, keepdim=True)
    columns = [
        candidates.starts.gather(1, best)[:, 0],
        candidates.ends.gather(1, best)[:, 0],
        best_scores[:, 0] > IMPOSSIBLE / 2,
        (best_scores[:, 0] - totals).exp(),
        (null_scores - totals).exp(),
        (null_scores - best_scores[:, 0]).sigmoid(),
    ]
    table = torch.stack([column.double() for column in columns], dim=1).tolist()  # one transfer

    lines = []
    for row, (question, values) in enumerate(zip(metadata, table, strict=True)):
        first, last, exists, span_probability, null_probability, no_answer = values
        if question.example.error:
            lines.append({"id": question.example.id, "error": question.example.error})
            continue
        if exists and no_answer <= threshold:
            found = _span(question, int(first), int(last), span_probability)
        else:
            found = {"answer": "", "start": None, "end": None, "score": null_probability}
        line = {"id": question.example.id, "answer": found["answer"]}
        line |= {"best_span_str": found["answer"], **found}
        line["no_answer_probability"] = no_answer if exists else 1.0
        if top_k:
            ranked = _ranked(candidates, row, totals[row], question)
            line["top_answers"] = _distinct(ranked, top_k)
        lines.append(line)
    return lines


def _span(question: Metadata, first: int, last: int, probability: float) -> Line:
    offsets = question.pair.passage.offsets
    start, end = int(offsets[first, 0]), int(offsets[last, 1])
    answer = question.example.passage[start:end]
    return {"answer": answer, "start": start, "end": end, "score": probability}


def _ranked(candidates: Candidates, row: int, total: Tensor, question: Metadata) -> Iterator[Line]:
    scores, order = candidates.scores[row].sort(descending=True, stable=True)
    columns = candidates.starts[row, order], candidates.ends[row, order], scores.double() - total
    for first, last, log_probability in zip(*(c.cpu().numpy() for c in columns), strict=True):
        if log_probability <= IMPOSSIBLE / 2:
            return
        yield _span(question, first, last, math.exp(log_probability))


def _distinct(spans: Iterator[Line], count: int) -> list[Line]:
    """Each text once, at its likeliest place."""
    return list(islice(unique_everseen(spans, key=itemgetter("answer")), count))
