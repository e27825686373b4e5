"""From start and end logits to scored answer spans.

Candidate (k, d) is the span from token `starts[k]` to d tokens later, and its score is the start
logit plus the end logit: the logarithm of p(start)·p(end), up to a constant. Only a band of
`max_answer_tokens` ends is looked at, so the cost is linear in the passage's length.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Optional

import numpy as np
from numpy.typing import NDArray

from qafeatures.errors import SetupError

IMPOSSIBLE = -1e30
#: `Likeliest` has this many starts, and as many ends.
EDGE_COUNT = 40
#: `best_overlap` chooses among this many of the likeliest spans.
_FINALISTS = 16

#: (batch, tokens) logits or, where the end depends on the start, a function from (batch,) starts
#: to such log probabilities.
EndLogits = NDArray | Callable[[NDArray], NDArray]
#: One question's start logits and end logits, as a batch of one.
Logits = tuple[NDArray, EndLogits]


@dataclass(frozen=True)
class Candidates:
    """Spans of passage tokens. One whose score is at most `IMPOSSIBLE` does not exist."""

    starts: NDArray  # (batch, candidates)
    ends: NDArray  # (batch, candidates), inclusive
    scores: NDArray  # (batch, candidates)
    #: Under a beam: gives these candidates and those of some further starts, for runners-up.
    wider: Callable[[int], "Candidates"] | None = None
    #: Gives (batch, tokens, 2): each token's log probability as an answer's start, and as its end.
    edges: Callable[[], NDArray] | None = None


@dataclass(frozen=True)
class Edges:
    """The likeliest starts of one question's answer, and the likeliest ends, of any length."""

    offsets: NDArray  # (edges, 2): a start's character, and an end's
    log_probabilities: NDArray  # (edges, 2)


@dataclass(frozen=True)
class Likeliest:
    """One question's likeliest spans, best first. The probabilities are shares of all the
    decoder's candidates and of abstaining."""

    offsets: NDArray  # (spans, 2): the characters passage[start:end]
    log_probabilities: NDArray  # (spans,)
    #: The log probability of abstaining, which is minus infinity without a null token.
    log_no_answer: float
    #: None where only the spans are known, as in a file of predictions.
    edges: Edges | None = None

    def moved(self, characters: int) -> "Likeliest":
        """The same in a longer text, where the passage starts after so many characters."""
        edges = self.edges and replace(self.edges, offsets=self.edges.offsets + characters)
        return replace(self, offsets=self.offsets + characters, edges=edges)


class Decoder:
    """Lists and scores the spans that may be a question's answer.

    Args:
        max_answer_tokens: The longest span.
        beam: Try only this many of the likeliest starts. None tries them all.
        independent: Take the best start and the best end, each on its own. An end before the start
            then gives no answer.
    """

    def __init__(
        self, max_answer_tokens: int = 15, beam: Optional[int] = None, independent: bool = False
    ) -> None:
        if max_answer_tokens < 1 or (beam is not None and beam < 1):
            raise SetupError("decoder.max_answer_tokens and decoder.beam must be at least 1.")
        self.max_answer_tokens, self.beam, self.independent = max_answer_tokens, beam, independent

    def candidates(self, start_logits: NDArray, end_logits: EndLogits) -> Candidates:
        """A batch's scored spans, from logits that are `IMPOSSIBLE` at padding.

        An end that depends on the start needs a `beam`.
        """
        batch, tokens = start_logits.shape
        rows = np.arange(batch)[:, None, None]
        beam = 1 if self.independent else self.beam
        if beam is None:
            starts = np.broadcast_to(np.arange(tokens), start_logits.shape)
        else:
            starts = np.argsort(-start_logits, axis=1, kind="stable")[:, :beam]
        if callable(end_logits):
            end_scores = np.stack([end_logits(start) for start in starts.T], axis=1)
            edges = partial(_conditional_edges, start_logits, starts, end_scores)
        else:
            edges = partial(_edges, start_logits, end_logits)
            end_scores = np.broadcast_to(end_logits[:, None], (*starts.shape, tokens))

        starts = starts[..., None]  # (batch, starts, 1)
        if self.independent:
            ends = end_scores.argmax(axis=2, keepdims=True)
        else:
            ends = starts + np.arange(min(self.max_answer_tokens, tokens))
        places = rows, np.arange(starts.shape[1])[:, None], np.minimum(ends, tokens - 1)
        scores = start_logits[rows, starts] + end_scores[places]
        scores[(ends >= tokens) | (ends < starts)] = IMPOSSIBLE
        columns = np.broadcast_to(starts, ends.shape), ends, scores
        starts, ends, scores = (column.reshape(batch, -1) for column in columns)
        found = Candidates(starts, ends, scores, edges=edges)
        if self.independent or beam is None:
            return found

        @cache
        def wider(more: int) -> Candidates:
            return Decoder(self.max_answer_tokens, beam + more).candidates(start_logits, end_logits)

        return replace(found, wider=wider)


def _edges(start_logits: NDArray, end_logits: NDArray) -> NDArray:
    return np.stack([x - log_total(x)[:, None] for x in (start_logits, end_logits)], axis=-1)


def _conditional_edges(start_logits: NDArray, starts: NDArray, end_scores: NDArray) -> NDArray:
    """An end's probability is summed over the `starts` that were tried."""
    joint = np.take_along_axis(start_logits, starts, axis=1)[..., None] + end_scores
    return _edges(start_logits, log_total(joint.swapaxes(1, 2)))


def likeliest(candidates: Candidates, null: NDArray, offsets: NDArray, count: int) -> Likeliest:
    """The `count` likeliest spans of a batch of one question.

    `null` is its score for abstaining, and `offsets` are the characters of its passage's tokens.
    """
    scores = candidates.scores[0].astype(float)
    total = np.logaddexp(log_total(scores), float(null[0]))
    best = np.argsort(-scores, kind="stable")[:count]
    best = best[scores[best] > IMPOSSIBLE / 2]
    spans = offsets[candidates.starts[0, best], 0], offsets[candidates.ends[0, best], 1]
    edges = None
    if candidates.edges:
        logs = candidates.edges()[0]
        tokens, sides = np.argsort(-logs, axis=0, kind="stable")[:EDGE_COUNT], [0, 1]
        edges = Edges(offsets[tokens, sides], logs[tokens, sides])
    return Likeliest(np.stack(spans, axis=1), scores[best] - total, float(null[0] - total), edges)


def best_overlap(first: NDArray, after: NDArray, chances: NDArray) -> tuple[NDArray, NDArray]:
    """Each question's span with the highest expected F1 against the true one, and that F1.

    Where a model is unsure of an answer's edges, this need not be its likeliest span.

    Args:
        first: Each span's first token, as (questions, spans).
        after: The token after each span's last.
        chances: Each span's probability. One that has none is never chosen.
    """
    rows = np.arange(len(chances))
    finalists = np.argsort(-chances, axis=1, kind="stable")[:, :_FINALISTS]
    first, after, chances = (each[rows[:, None], finalists] for each in (first, after, chances))
    shared = np.minimum(after[..., None], after[:, None])
    shared -= np.maximum(first[..., None], first[:, None])
    lengths = (after - first).clip(min=1)
    overlaps = 2 * shared.clip(min=0) / (lengths[..., None] + lengths[:, None])
    expected = (overlaps * chances[:, None]).sum(axis=2) * (chances > 0)
    best = expected.argmax(axis=1)
    return finalists[rows, best], expected[rows, best]


def log_total(logits: NDArray) -> NDArray:
    """The logarithm of the sum of the exponentials, over the last axis."""
    largest = logits.max(axis=-1)
    return largest + np.log(np.exp(logits - largest[..., None]).sum(axis=-1))
