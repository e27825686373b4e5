"""From one question's scored spans to its answers, and to the output line that a user reads.

A span's probability is its share of all the candidates and of abstaining. `no_answer` sets
abstaining against the likeliest span alone, so at a threshold of 0.5 the model abstains exactly
when that is likelier than every span.

A network sees tokens alone, and so neither layout nor markup. `clean` decides which of its spans
can be answers.
"""

import math
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import Any, NamedTuple

import numpy as np
import regex
from numpy.typing import NDArray

from qafeatures.corpus import Example
from qafeatures.errors import check_count, check_probability
from qafeatures.evaluation.squad import abstains
from qafeatures.runtime.extraction.document import AFTER_HEADING, runs_on
from qafeatures.runtime.spans.decoding import (
    IMPOSSIBLE,
    Candidates,
    Decoder,
    EndLogits,
    Likeliest,
    likeliest,
    log_total,
)
from qafeatures.text.pair import Metadata

#: An output line, with the keys that docs/reference/data-formats.md lists.
Line = dict[str, Any]

#: A beam's starts crowd around the best answer, so each runner-up needs a few more.
_STARTS_PER_ANSWER = 3

_EDGE_MARKUP = regex.compile(
    r"^(?:(?:#+|[-+*>•]|[-=]{3,})\s+|\*\*+\s*|\.?[|,;:](?![:)])\s*|`+(?=[^`]*`*$)"
    r"|\x1b\[[\d;]*m\s*)+"
    r"|(?:\s+(?:#+|[-+*>•]|[-=]{3,})|\s*\*\*+|\s*\||(?<=^`*[^`]*)`+|\s*\x1b\[[\d;]*m)+$"
)
#: A letter, a number, or a sign that can stand for a word.
_SUBSTANCE = regex.compile(r"[\p{L}\p{N}\p{Sc}\p{So}%&@§]")
_GAP = regex.compile(r"(?:\r?\n\s*\n|\r\s*\r|\r?\n?[\f\u2029])\s*")
#: Markdown's two kinds, and a short line such as "2.1 Scope", which is all that a PDF keeps. A
#: wrapped line that starts with a year, or ends a sentence, is not one.
_HEADING = regex.compile(
    r"^ {0,3}#{1,6}\s|^\s*(?:={3,}|-{3,})\s*$|"
    r"^\s*\d{1,2}\.[\d.]* +\p{Lu}[^\n]{0,50}$(?<![,;.]\s*)",
    regex.MULTILINE,
)
#: That of a heading such as "5.2 Who wrote it?", which says nothing without the heading.
_SECTION_NUMBER = regex.compile(
    r"(?<=^|\n)\d{1,2}(?:\.\d{1,2})+\.?(?= +[\p{Lu}/][^\n]{3,80}(?<![.,;])\r?\n)"
)
#: How far from a span the ends of its lines are looked for.
_REACH = 200


class Span(NamedTuple):
    """One answer in a passage."""

    #: The characters `passage[start:end]`.
    start: int
    end: int
    #: Its first and last token.
    first: int
    last: int
    log_probability: float


class Answers:
    """One question's candidates, as probabilities and as answers that are fit to show.

    Args:
        question: The question and its passage.
        candidates: The spans of a whole batch.
        null_scores: The batch's scores for abstaining.
        row: The question's row in the batch.
        preferred: The place of a span that is the best answer, even if another is likelier.
    """

    def __init__(
        self,
        question: Metadata,
        candidates: Candidates,
        null_scores: NDArray,
        row: int = 0,
        preferred: int | None = None,
    ) -> None:
        self.question, self._candidates, self._row = question, candidates, row
        self._null_scores = null_scores
        self._scores, null = candidates.scores[row].astype(float), float(null_scores[row])
        #: The log of the spans' total score. The softmax hides it, yet it shows how well the
        #: passage fits the question at all.
        self.log_total = float(log_total(self._scores))
        self._total = float(np.logaddexp(self.log_total, null))
        self.log_null = null - self._total
        self.best = next(self._distinct(candidates, [], preferred), None)
        self.no_answer = 1.0
        if self.best is not None:
            self.no_answer = math.exp(-np.logaddexp(0, self._scores.max() - null))

    def top(self, count: int) -> list[Span]:
        """The best answer and its runners-up. No two share a token, or have the same text."""
        if self.best is None:
            return []
        candidates, ceiling = self._candidates, self.best.log_probability
        if candidates.wider and count > 1:
            candidates = candidates.wider(_STARTS_PER_ANSWER * (count - 1))
        others = islice(self._distinct(candidates, [self.best]), count - 1)
        # A start outside the beam may lead to a likelier span, but the decoder's choice stands.
        capped = (x._replace(log_probability=min(x.log_probability, ceiling)) for x in others)
        return [self.best, *capped]

    def likeliest(self, count: int) -> Likeliest:
        """The `count` likeliest spans, which may overlap. The batch must be of one question."""
        offsets = self.question.pair.passage.offsets
        return likeliest(self._candidates, self._null_scores, offsets, count)

    def support(self, span: Span) -> float:
        """The total probability, among the spans, of those with at least 0.5 F1 against `span`.

        It stays high where the model is sure of the answer, and unsure only of its boundaries.
        """
        starts, ends = self._candidates.starts[self._row], self._candidates.ends[self._row]
        shared = np.minimum(ends, span.last) - np.maximum(starts, span.first) + 1
        alike = 4 * shared >= (ends - starts + 1) + (span.last - span.first + 1)
        return float(np.exp(self._scores[alike] - self.log_total).sum())

    def _distinct(
        self, candidates: Candidates, before: list[Span], preferred: int | None = None
    ) -> Iterator[Span]:
        """Cleaned spans, best first, that share no token or text with `before` or each other."""
        passage, offsets = self.question.example.passage, self.question.pair.passage.offsets
        starts, ends = candidates.starts[self._row], candidates.ends[self._row]
        scores = candidates.scores[self._row]
        taken, texts = bytearray(len(offsets)), set[str]()

        def take(span: Span) -> Span:
            taken[span.first : span.last + 1] = b"\1" * (span.last + 1 - span.first)
            texts.add(wording(passage[span.start : span.end]))
            return span

        for span in before:
            take(span)
        for place in chain.from_iterable(_best_first(scores, preferred)):
            first, last, score = int(starts[place]), int(ends[place]), float(scores[place])
            if score <= IMPOSSIBLE / 2:
                return
            if any(taken[first : last + 1]):
                continue
            kept = clean(passage, int(offsets[first, 0]), int(offsets[last, 1]))
            if kept and wording(passage[kept[0] : kept[1]]) not in texts:
                yield take(Span(*kept, first, last, score - self._total))


def clean(passage: str, start: int, end: int) -> tuple[int, int] | None:
    """The span `passage[start:end]` without markup, or a cell's heading, at its ends.

    Returns:
        Its new start and end. None if nothing is left of it, or if it runs across a blank line, a
        heading, or the cells of a table's row.
    """
    heading, separator, _ = passage[start:end].partition(AFTER_HEADING)
    if separator:
        start += len(heading + separator)
    if (separator and "; " in heading) or AFTER_HEADING in passage[start : end + 2]:
        return None
    while found := _EDGE_MARKUP.search(passage[start:end]):
        start, end = (start, start + found.start()) if found.start() else (start + found.end(), end)
    text = passage[start:end]
    section = _SECTION_NUMBER.match(passage, start)
    if not _SUBSTANCE.search(text) or (section and end <= section.end()):
        return None
    for gap in _GAP.finditer(passage, start, end):
        line = passage[max(gap.start() - _REACH, 0) : gap.start()].rpartition("\n")[2]
        # A sentence may go on after a form feed, which ends a page of plain text.
        if "\f" not in gap[0] or not runs_on(line, passage[gap.end() : end], at_margin=True):
            return None
    if "\n" in text:
        before = passage[max(start - _REACH, 0) : start].rpartition("\n")[2]
        if _HEADING.search(before + text + passage[end : end + _REACH].partition("\n")[0]):
            return None
    return start, end


def _best_first(scores: NDArray, preferred: int | None) -> Iterator[list[int]]:
    """The best is usually enough, so the rest are sorted only if they are needed."""
    yield [int(scores.argmax()) if preferred is None else preferred]
    yield np.argsort(-scores, kind="stable").tolist()


def wording(text: str) -> str:
    """What two answers share if they differ only in letter case or spacing."""
    return " ".join(text.casefold().split())


def check_options(threshold: object, top_k: object) -> None:
    """Refuse a `threshold` that is no probability, or a `top_k` below 1. Either may be None."""
    if threshold is not None:
        check_probability("threshold", threshold)
    if top_k is not None:
        check_count("top_k", top_k)


def find_candidates(
    decoder: Decoder, start_logits: NDArray, end_logits: EndLogits, null_token: bool
) -> tuple[Candidates, NDArray]:
    """Decode a batch's logits into its spans, and each row's score for abstaining.

    With `null_token`, position 0 of the logits stands for abstaining. Without, that score is minus
    infinity.
    """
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
    """A batch's output lines, for a model that has no calibration. See `write_line`."""
    return [
        error_line(question.example)
        if question.example.error
        else write_line(
            PassageVerdict(Answers(question, candidates, null_scores, row)), threshold, top_k
        )
        for row, question in enumerate(metadata)
    ]


class PassageVerdict:
    """How far one passage's `answers` can be trusted, as the network alone sees it.

    `CalibratedVerdict` adds a confidence.
    """

    def __init__(self, answers: Answers) -> None:
        self.answers = answers
        self.no_answer = answers.no_answer
        #: What a calibration sees of the passage and its best answer.
        self.signals: dict[str, float] = {}

    def no_answer_at(self, share: float) -> float:
        """`no_answer` in a search, where `share` is the chance that this is the right passage."""
        return self.no_answer

    def confidence(self, span: Span | None) -> float | None:
        """The chance that `span` is right. None stands for abstaining."""
        return None

    def describe(self, span: Span | None) -> Line:
        """The keys of an output line that describe `span`, or an abstention for None."""
        answers = self.answers
        found: Line
        if span is None:
            found = {"answer": "", "start": None, "end": None, "score": math.exp(answers.log_null)}
        else:
            text = answers.question.example.passage[span.start : span.end]
            score = math.exp(span.log_probability)
            found = {"answer": text, "start": span.start, "end": span.end, "score": score}
        return found | {"confidence": self.confidence(span)}


def write_line(verdict: PassageVerdict, threshold: float, top_k: int | None) -> Line:
    """The output line, which abstains above `threshold`, and lists `top_k` answers if given."""
    answers = verdict.answers
    found = verdict.describe(None if abstains(verdict.no_answer, threshold) else answers.best)
    line = answer_line(answers.question.example, found, verdict.no_answer)
    if top_k:
        line["top_answers"] = [verdict.describe(span) for span in answers.top(top_k)]
    return line


def answer_line(example: Example, found: Line, no_answer: float) -> Line:
    """The output line for the answer that `found` describes, with its keys in their order."""
    line = {"id": example.id, "answer": found["answer"], "best_span_str": found["answer"]}
    return line | found | {"no_answer_probability": no_answer}


def error_line(example: Example) -> Line:
    """The output line for an example that cannot be read."""
    return {"id": example.id, "error": example.error}
