"""Fits a reader's calibration on labelled questions that it was not trained on.

Users ask their questions of a paragraph, of one sentence, of a whole document, and of the wrong
text. `gather` asks the labelled questions in all those ways, and notes the signals and the outcome
of each. `calibrate` then fits the three regressions of a `Calibration` on those cases.
"""

import math
import random
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import islice
from operator import attrgetter
from typing import NamedTuple

import numpy as np
from more_itertools import chunked

from qafeatures.corpus import Example, ValueSpan
from qafeatures.evaluation import logit
from qafeatures.evaluation.squad import DEFAULT_SCORER
from qafeatures.runtime.calibration import (
    ANSWER_SIGNALS,
    BIAS,
    CHOICE_SIGNALS,
    PASSAGE_SIGNALS,
    Calibration,
    Signals,
    Weights,
)
from qafeatures.runtime.documents.index import LastIndex
from qafeatures.runtime.documents.passages import cut, excerpt
from qafeatures.runtime.documents.search import UNCALIBRATED, Contender, contenders
from qafeatures.runtime.reader import Reader, is_long
from qafeatures.runtime.spans.decoding import Decoder
from qafeatures.runtime.spans.lines import Line, PassageVerdict
from qafeatures.text.annotated import find_sentences
from qafeatures.text.tokenizer import tokenize

#: A regression is not fitted from nothing on fewer cases than this.
_FEWEST_CASES = 30
#: A reader that never learnt to abstain does so above this chance that the passage is unrelated.
UNRELATED_THRESHOLD = 0.8
#: The weight of a question on a wrong passage, where one on its own passage weighs 1. More would
#: lower the confidence of right answers, and less would raise that of answers from wrong passages.
_WRONG_PASSAGE_WEIGHT = 0.05
#: The L2 penalty on the weight of a standardised signal, in units of one case's loss: in a fit from
#: nothing, in a fit that adjusts known weights, and on the bias in both.
_FRESH_PENALTY, _ADJUSTING_PENALTY, _BIAS_PENALTY = 2.0, 20.0, 1.0
#: The network's outputs are held in memory for this many questions at a time.
_CHUNK = 256
#: It has no weights, but a reader that has it computes every signal.
BLANK_CALIBRATION = Calibration(fitted_on="", answer={}, passage={})


class Case(NamedTuple):
    """One choice that a regression learns from. If no option is good, "none of them" is."""

    options: Sequence[Signals]
    good: Sequence[bool]
    weight: float = 1.0


@dataclass(frozen=True)
class Cases:
    """What each regression of a `Calibration` is fitted on."""

    answer: list[Case]
    passage: list[Case]
    unrelated: list[Case]
    #: For each question on its own passage, its uncalibrated line and its signals. It is None where
    #: a reader must be asked again for the line, as for a long passage, which it would search.
    readings: list[tuple[Line, Signals] | None]


def gather(
    reader: Reader,
    asked: Sequence[Example],
    among: Sequence[Example],
    searches: int,
    varied: int | None = None,
) -> Cases:
    """Ask labelled questions in the ways that users do.

    Each is asked of its passage, a sixth also of their sentence, and a third of a passage from
    another document.

    Args:
        reader: The reader, which was not trained on these questions.
        asked: The questions.
        among: The questions whose passages make up the documents. They include `asked`.
        searches: At most this many questions are also asked of their whole document.
        varied: The sixth and the third are drawn from at most this many questions. Their cases are
            weighted up to make up for the others.
    """
    engine, decoder = reader.engine, Decoder(**reader.manifest.decoder)
    judge = reader.with_calibration(BLANK_CALIBRATION).judge

    def verdicts(examples: Iterable[Example]) -> Iterator[PassageVerdict | None]:
        for chunk in chunked(examples, _CHUNK):
            for found in engine.read(chunk, decoder, judge):
                yield found if isinstance(found, PassageVerdict) and found.answers.best else None

    own: list[Case] = []
    readings: list[tuple[Line, Signals] | None] = []
    for example, verdict in zip(asked, verdicts(map(_as_read, asked)), strict=True):
        own += [_answer_case(verdict, 1)] if verdict else []
        if verdict and not is_long(example.passage):
            readings.append((reader.line(verdict, 1), verdict.signals))
        else:
            readings.append(None)

    asked, among = ([each for each in examples if not each.error] for examples in (asked, among))
    few = _evenly(asked, varied or len(asked))
    weight = len(asked) / max(len(few), 1)
    sentences = (in_its_sentence(_as_read(example)) for example in few[::6])
    own += (_answer_case(x, weight) for x in verdicts(sentences) if x)
    moved = list(map(_as_read, on_another_subject(few[::3], among)))
    moved[2::3] = map(in_its_sentence, moved[2::3])
    foreign = [_answer_case(x, weight * _WRONG_PASSAGE_WEIGHT) for x in verdicts(moved) if x]
    cases = Cases(answer=[*own, *foreign], passage=[], unrelated=[], readings=readings)
    if not reader.learnt_to_abstain:  # otherwise it tells another subject by itself
        cases.unrelated.extend(Case(case.options, [False], case.weight) for case in own)
        cases.unrelated.extend(Case(case.options, [True], weight) for case in foreign)

    answerable = [example for example in asked if example.label]
    step = math.ceil(len(answerable) / searches) or 1
    with closing(LastIndex()) as index_of:
        for example in in_its_document(answerable[::step], among):
            if len(list(islice(cut(0, example.passage), 2))) < 2:  # there is nothing to choose
                continue
            found = contenders(example, [index_of(example.passage)], engine, decoder, judge)
            if len(found) > 1:
                holds = [_holds_answer(each, example) for each in found]
                cases.passage.append(Case([each.signals for each in found], holds))
                wrong = (each for each, held in zip(found, holds, strict=True) if not held)
                cases.answer.extend(_answer_case(x.verdict, _WRONG_PASSAGE_WEIGHT) for x in wrong)
    return cases


def calibrate(parts: Sequence[Cases], fitted_on: str, start: Calibration | None) -> Calibration:
    """Fit a calibration.

    Args:
        parts: What `gather` gave, for one set of questions or for several.
        fitted_on: A description of those questions, for people.
        start: The reader's calibration so far. Few cases adjust it, and many replace it.
    """
    start = start or BLANK_CALIBRATION
    answers = [case for part in parts for case in part.answer]
    searches = [case for part in parts for case in part.passage]
    subjects = [case for part in parts for case in part.unrelated]
    passage, unrelated = start.passage or dict(UNCALIBRATED), None
    if len(searches) >= _FEWEST_CASES:
        passage = fit_regression(searches, CHOICE_SIGNALS, start.passage)
    if subjects and (start.unrelated or sum(case.good[0] for case in subjects) >= _FEWEST_CASES):
        unrelated = fit_regression(subjects, PASSAGE_SIGNALS, start.unrelated)
    return Calibration(
        fitted_on=fitted_on,
        answer=fit_regression(answers, ANSWER_SIGNALS, start.answer),
        passage=passage,
        unrelated=unrelated,
        threshold=None if unrelated is None else UNRELATED_THRESHOLD,
    )


def fit_regression(
    cases: Sequence[Case], names: Sequence[str], start: Weights | None = None
) -> dict[str, float]:
    """Fit the weights that `calibration.chances` reads.

    Args:
        cases: The choices to learn from.
        names: The signals to use. They are standardised for the fit.
        start: Weights that the penalty pulls towards, in place of zeros.
    """
    shape = len(cases), 1 + max(len(case.options) for case in cases)  # option 0 is "none of them"
    values = np.zeros((len(names), *shape))
    present, good = np.zeros(shape, bool), np.zeros(shape, bool)
    for row, case in enumerate(cases):
        after = 1 + len(case.options)
        values[:, row, 1:after] = [[option[name] for option in case.options] for name in names]
        present[row, 1:after], good[row, :after] = True, [not any(case.good), *case.good]
    mean, spread = values[:, present].mean(axis=1), values[:, present].std(axis=1)
    spread[spread < 1e-6] = 1
    standard = (values - mean[:, None, None]) / spread[:, None, None]
    columns = np.concatenate([standard, np.ones((1, *shape))]) * present  # the last is the bias
    present[:, 0] = True
    weights = np.array([case.weight for case in cases])
    choices = logit.Choices(columns, np.where(present, 0, -np.inf), good, weights)

    start = start or {}
    known = np.array([start.get(name, 0.0) for name in names])
    penalties = np.full(len(names), _ADJUSTING_PENALTY if start else _FRESH_PENALTY)
    prior = logit.Prior(
        precision=np.append(penalties, _BIAS_PENALTY),
        mean=np.append(known * spread, start.get(BIAS, 0.0) + known @ mean),
    )
    fitted = logit.fit([choices], prior, tolerance=1e-9)
    slopes = fitted[:-1] / spread
    found = {BIAS: fitted[-1] - slopes @ mean, **dict(zip(names, slopes, strict=True))}
    return {name: round(float(weight), 4) for name, weight in found.items()}


def _evenly(examples: Sequence[Example], most: int) -> list[Example]:
    """At most this many of the examples, evenly spaced."""
    count = min(most, len(examples))
    return [examples[n * len(examples) // count] for n in range(count)]


def _answer_case(verdict: PassageVerdict, weight: float) -> Case:
    answer = verdict.describe(verdict.answers.best)["answer"]
    right = DEFAULT_SCORER.is_right(answer, verdict.answers.question.example)
    return Case([verdict.signals], [right], weight)


def _holds_answer(contender: Contender, example: Example) -> bool:
    passage = contender.passage
    return example.label is not None and 0 <= example.label[0] - passage.start < len(passage.text)


def _as_read(example: Example) -> Example:
    """The example as the network sees it. A long passage is searched, so that is one paragraph."""
    return in_its_paragraph(example) if is_long(example.passage) and not example.error else example


def in_its_paragraph(example: Example) -> Example:
    """The question on the part of its long passage that holds the answer, or else the first."""
    start = example.label[0] if example.label else 0
    parts = list(cut(0, example.passage))
    part = next((each for each in reversed(parts) if each.start <= start), parts[0])
    label = example.label and (start - part.start, example.label[1] - part.start)
    return replace(excerpt(example, [(part.start, part.text)]), label=label)


def in_its_sentence(example: Example) -> Example:
    """The question on the sentences that hold its answer, or else on the first sentence."""
    passage, (start, end) = example.passage, example.label or (0, 1)
    offsets = tokenize(passage)
    bounds = [(offsets[x][0, 0], offsets[x][-1, 1]) for x in find_sentences(passage, offsets)]
    held = [(first, after) for first, after in bounds if first < end and after > start] or bounds
    return excerpt(example, [(int(held[0][0]), passage[held[0][0] : held[-1][1]])])


def on_another_subject(asked: Sequence[Example], among: Sequence[Example]) -> list[Example]:
    """Each question, as unanswerable, on a random passage of `among` from another document.

    If there is only one document, each of its passages counts as one, as if they had no title.
    """
    has_several_documents = len({example.document for example in among}) > 1
    subject = attrgetter("document" if has_several_documents else "passage")
    chance, moved = random.Random(0), []
    for example in asked:
        other = chance.choice(among)
        if subject(other) != subject(example):
            moved.append(replace(excerpt(example, []), passage=other.passage, answer_texts=()))
    return moved


def in_its_document(asked: Sequence[Example], among: Sequence[Example]) -> list[Example]:
    """Each question on all its document's passages in `among`, with blank lines between them."""
    passages: dict[str, dict[str, None]] = defaultdict(dict)
    for example in among:
        passages[example.document][example.passage] = None
    texts = {document: "\n\n".join(each) for document, each in passages.items()}

    def moved(example: Example) -> Example:
        text, label = texts[example.document], example.label
        at = text.find(example.passage)
        features = {
            name: tuple(ValueSpan(at + start, at + end, value) for start, end, value in spans)
            for name, spans in example.features.items()
        }
        label = label and (at + label[0], at + label[1])
        return replace(example, passage=text, label=label, features=features)

    return list(map(moved, asked))
