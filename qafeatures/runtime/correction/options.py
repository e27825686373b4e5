"""The answers that a correction chooses among for one question, and what the model says of each.

They are abstaining, the model's likeliest spans, and spans that it may have missed because the
user's answers have another shape than SQuAD's: sentences, clauses, and spans between likely starts
and ends. Here a line break ends a sentence too, unless the text is only wrapped there.

Stored weights depend on all of this, so any change needs a new format version of the correction.
"""

import math
from dataclasses import dataclass

import numpy as np
import regex
from numpy.typing import NDArray

from qafeatures.runtime.spans.decoding import Edges, Likeliest
from qafeatures.text.annotated import AnnotatedText
from qafeatures.text.pair import Pair

#: The place of abstaining among a question's options. The spans follow it.
ABSTAIN = 0
#: How many of the model's likeliest spans are options, and how many spans there are in all.
MODEL_SPANS, MOST_SPANS = 32, 80
#: How many sentences and clauses are added, and how many starts and ends are paired.
_SENTENCES, _CLAUSES, _PAIRED = 10, 20, 12
#: The most tokens in a span that is added.
_LONGEST = 120
#: No log probability counts as less than these: that of an edge or a sentence, that of a span, and
#: that of abstaining, which must stay within reach of a model that never learnt it.
_EDGE_FLOOR, _SPAN_FLOOR, _ABSTAINING_FLOOR = -12.0, -20.0, -8.0
#: A line break, but not that of a long line whose sentence goes on, unless with a "name:".
_LINE_BREAK = regex.compile(r"(?<=[^\n]{50}[\w,]) *\r?\n(?=\p{Ll})(?!\S* ?:)(*SKIP)(*FAIL)|\n")
_PAUSES = frozenset([*",;:.!?()[]|•–—，；：。！？、（）", "--", "..."])

#: The columns that need no feature, in their order.
MODEL_COLUMNS = (
    *("abstains", "abstaining_probability", "abstaining_best_span"),
    *("abstaining_shared", "abstaining_absent", "abstaining_absent_names", "abstaining_estranged"),
    *("probability", "added", "start_probability", "end_probability", "sentence_probability"),
    *("expected_precision", "expected_recall", "expected_overlap", "log_expected_overlap"),
    *("length", "log_length", "one_word", "sentence_length", "place"),
    *("opens_sentence", "closes_sentence", "is_sentence", "opens_clause", "closes_clause"),
    "crosses_sentences",
)


@dataclass(frozen=True)
class Options:
    """One question's options. That at `ABSTAIN` is no span, and its bounds are all 0."""

    #: (4, options): each span's first token and the one after its last, and the same for the
    #: sentences that hold it.
    bounds: NDArray
    #: (options, 2): the characters `passage[start:end]`.
    offsets: NDArray
    #: (options,): the scores that give the model's own order, and from which a correction starts.
    log_probabilities: NDArray
    #: (`MODEL_COLUMNS`, options)
    columns: NDArray


def list_options(pair: Pair, likeliest: Likeliest) -> Options:
    """The options for a question, given what a model found likeliest in its passage."""
    passage = pair.passage
    layout = passage.once(_Layout, None, lambda: _Layout(passage))
    belief = _Belief(passage, layout, likeliest)
    first, after = np.concatenate([belief.spans, *_added_spans(layout, belief)], axis=1)
    _, firsts_seen = np.unique(first * (len(passage) + 1) + after, return_index=True)
    kept = np.sort(firsts_seen)[:MOST_SPANS]
    first, after, is_added = first[kept], after[kept], kept >= len(belief.span_logs)

    start_logs, end_logs = belief.start_logs[first], belief.end_logs[after - 1]
    logs = np.minimum(start_logs + end_logs, belief.span_logs.min(initial=0) - 1)
    logs[~is_added] = belief.span_logs[kept[~is_added]]
    logs = logs.clip(min=_SPAN_FLOOR)
    bounds = layout.bounds(first, after)
    opening, closing = layout.sentence_of[first], layout.sentence_of[after - 1]
    length, inside = after - first, belief.covered[after] - belief.covered[first]
    overlap = 2 * inside / (length + belief.covered[-1])
    opens, closes = layout.opens_sentence[first], layout.closes_sentence[after - 1]
    of_spans = [
        *(logs / 4, is_added, start_logs / 4, end_logs / 4, belief.sentence_logs[opening] / 4),
        *(inside / length, inside / max(belief.covered[-1], 1e-6), overlap),
        np.log(overlap + 1e-3) / 2,
        *(length / 20, np.log(length), length == 1, np.log(bounds[3, 1:] - bounds[2, 1:])),
        *(first / len(passage), opens, closes, opens & closes),
        *(layout.opens_clause[first], layout.closes_clause[after - 1], opening != closing),
    ]
    log_null = max(likeliest.log_no_answer, 2 * _SPAN_FLOOR)
    of_abstaining = [4, log_null / 4, logs.max(initial=_SPAN_FLOOR), *_shared_subject(pair)]

    columns = np.zeros((len(MODEL_COLUMNS), 1 + len(kept)), np.float32)
    columns[: len(of_abstaining), ABSTAIN] = of_abstaining
    columns[len(of_abstaining) :, 1:] = of_spans
    offsets = np.zeros((1 + len(kept), 2), np.int32)
    offsets[1:, 0], offsets[1:, 1] = passage.offsets[first, 0], passage.offsets[after - 1, 1]
    logs = np.concatenate([[max(log_null, _ABSTAINING_FLOOR)], logs], dtype=np.float32)
    return Options(bounds, offsets, logs, columns)


def _shared_subject(pair: Pair) -> list[float]:
    """Signs of whether the passage is on the question's subject.

    A calibrated reader abstains by much the same signs. Without them, a match feature would get
    the credit for what the reader does already.
    """
    question, held = pair.question, set(pair.passage.stems)
    asked = [n for n, is_content in enumerate(question.is_content) if is_content]
    absent = [n for n in asked if question.stems[n] not in held]
    names = sum(n > 0 and not question.words[n].islower() for n in absent)
    shared = 1 - len(absent) / max(len(asked), 1)
    return [4 * shared, 2 * math.log1p(len(absent)), 4 * math.log1p(names), 4 * (shared == 0)]


def unscored_options(passage: AnnotatedText, offsets: NDArray) -> Options:
    """Options for the spans at these (spans, 2) offsets, with no model: all its columns are 0."""
    bounds = _Layout(passage).bounds(*_token_spans(passage, offsets))
    zeros = np.zeros((len(MODEL_COLUMNS), 1 + len(offsets)), np.float32)
    return Options(bounds, np.vstack([[0, 0], offsets]), zeros[0], zeros)


class _Layout:
    """A passage's sentences and clauses. Neither includes the punctuation at its ends."""

    def __init__(self, passage: AnnotatedText) -> None:
        breaks = [each.end() for each in _LINE_BREAK.finditer(passage.text)]
        starts = {*passage.offsets[:, 0].searchsorted(breaks).tolist(), len(passage)}
        self.sentence_edges = np.array(sorted(starts | {x.start for x in passage.sentences}))
        sizes = np.diff(self.sentence_edges)
        self.sentence_of = np.repeat(np.arange(len(sizes)), sizes)
        is_pause = np.array([word in _PAUSES for word in passage.words])
        words = np.flatnonzero(~is_pause)
        new_sentence = np.diff(self.sentence_of[words], prepend=-1, append=-1) != 0
        new_clause = new_sentence | (np.diff(words, prepend=0, append=0) != 1)
        #: (2, spans): the first token, and the one after the last.
        self.sentences, self.clauses = (
            np.array([words[is_new[:-1]], words[is_new[1:]] + 1])
            for is_new in (new_sentence, new_clause)
        )
        flags = np.zeros((4, len(passage)), bool)
        self.opens_sentence, self.closes_sentence, self.opens_clause, self.closes_clause = flags
        self.opens_sentence[self.sentences[0]] = self.closes_sentence[self.sentences[1] - 1] = True
        self.opens_clause[self.clauses[0]] = self.closes_clause[self.clauses[1] - 1] = True
        self.is_pause = is_pause

    def bounds(self, first: NDArray, after: NDArray) -> NDArray:
        """`Options.bounds` for these spans."""
        bounds = np.zeros((4, 1 + len(first)), np.int32)
        sentences = np.array([self.sentence_of[first], self.sentence_of[after - 1] + 1])
        bounds[:, 1:] = first, after, *self.sentence_edges[sentences]
        return bounds


class _Belief:
    """Where the model takes the answer to be, if there is one, in terms of the passage's tokens."""

    def __init__(self, passage: AnnotatedText, layout: _Layout, likeliest: Likeliest) -> None:
        tokens = len(passage)
        self.spans = first, after = _token_spans(passage, likeliest.offsets[:MODEL_SPANS])
        self.span_logs = likeliest.log_probabilities[:MODEL_SPANS].astype(np.float32)
        shares = np.exp(self.span_logs - np.logaddexp.reduce(self.span_logs))
        steps = np.bincount(first, shares, tokens + 1) - np.bincount(after, shares, tokens + 1)
        #: The running total of each token's probability of being inside the answer.
        self.covered = np.concatenate([[0], steps.cumsum()[:-1].clip(min=0).cumsum()])

        edges = likeliest.edges or Edges(
            likeliest.offsets[:MODEL_SPANS], np.log(shares + 1e-30)[:, None].repeat(2, axis=1)
        )
        places, odds = passage.tokens_at(edges.offsets), np.exp(edges.log_probabilities.T)
        starts, ends = (np.bincount(*side, tokens) for side in zip(places, odds, strict=True))
        least = np.exp(_EDGE_FLOOR)
        self.start_logs, self.end_logs = np.log(starts + least), np.log(ends + least)
        self.sentence_logs = np.log(np.bincount(layout.sentence_of, starts + ends) / 2 + least)


def _token_spans(passage: AnnotatedText, offsets: NDArray) -> NDArray:
    """(2, spans): each span's first token, and the one after its last."""
    first, last = passage.tokens_at(offsets)
    return np.array([first, np.maximum(first, last) + 1])


def _added_spans(layout: _Layout, belief: _Belief) -> list[NDArray]:
    """Sentences, clauses and paired edges, each as (2, spans) with the most promising first."""
    if not len(belief.span_logs):
        return []
    in_sentence = belief.sentence_logs[layout.sentence_of] - 20 * layout.is_pause
    starts = belief.start_logs / 2 + in_sentence + 2 * layout.opens_clause + layout.opens_sentence
    ends = belief.end_logs / 2 + in_sentence + 2 * layout.closes_clause + layout.closes_sentence

    def best(spans: NDArray, count: int) -> NDArray:
        first, after = spans = spans[:, (spans[1] > spans[0]) & (spans[1] - spans[0] <= _LONGEST)]
        return spans[:, _top(starts[first] + ends[after - 1], count)]

    firsts, afters = _top(starts, _PAIRED), _top(ends, _PAIRED) + 1
    pairs = np.array([firsts.repeat(len(afters)), np.tile(afters, len(firsts))])
    return [
        best(layout.sentences, _SENTENCES),
        best(layout.clauses, _CLAUSES),
        best(pairs, MOST_SPANS),
    ]


def _top(scores: NDArray, count: int) -> NDArray:
    return np.argsort(-scores, kind="stable")[:count]
