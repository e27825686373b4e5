"""Fits a reader's calibration on labelled questions that it was not trained on. No PyTorch."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial

from more_itertools import chunked

from qafeatures.corpus import Example
from qafeatures.evaluation.squad import DEFAULT_SCORER
from qafeatures.runtime.confidence.calibration import CalibratedVerdict, Calibration
from qafeatures.runtime.confidence.regression import Case, fit
from qafeatures.runtime.confidence.signals import ANSWER_SIGNALS, CHOICE_SIGNALS, PASSAGE_SIGNALS
from qafeatures.runtime.confidence.trials import (
    in_its_document,
    in_its_paragraph,
    in_its_sentence,
    on_another_subject,
)
from qafeatures.runtime.documents.contest import Contender, contenders
from qafeatures.runtime.documents.index import LastIndex
from qafeatures.runtime.documents.search import UNCALIBRATED
from qafeatures.runtime.reader import LONG_PASSAGE, Reader
from qafeatures.runtime.spans.decoding import Decoder
from qafeatures.runtime.spans.lines import Verdict

#: A regression is not fitted on fewer.
_FEWEST_CASES = 30
#: Above this `no_answer_probability`, a reader that never learnt to abstain does so.
THRESHOLD = 0.8
#: What a question on a wrong passage counts for, beside one on its own. More would lower the
#: confidence of right answers, and less would raise that of answers from wrong passages.
_WRONG_PASSAGE = 0.05
_CHUNK = 256
BLANK = Calibration(fitted_on="", answer={}, passage={})


@dataclass(frozen=True)
class Cases:
    """What each regression of a `Calibration` is fitted on."""

    answer: list[Case]
    passage: list[Case]
    unrelated: list[Case]


def gather(
    reader: Reader, asked: Sequence[Example], among: Sequence[Example], searches: int
) -> Cases:
    """Each question is asked of its passage. Some are also asked of their sentence, of a passage
    of another document in `among` and, up to `searches` of them, of their whole document."""
    engine, decoder = reader.engine, Decoder(**reader.manifest.decoder)
    judge = partial(CalibratedVerdict, BLANK, engine.network.word_vectors)

    def read(examples: Sequence[Example]) -> list[Verdict]:
        chunks = chunked(examples, _CHUNK)
        found = (x for some in chunks for x in engine.read(some, decoder, judge))
        return [x for x in found if isinstance(x, Verdict) and x.answers.best]

    asked, among = ([x for x in each if not x.error] for each in (asked, among))
    short = list(map(_as_read, asked))
    own = read([*short, *map(in_its_sentence, short[::6])])
    moved = map(_as_read, on_another_subject(asked[::3], among))
    foreign = read([in_its_sentence(x) if n % 3 == 2 else x for n, x in enumerate(moved)])
    labelled = [example for example in asked if example.label]
    searched = in_its_document(labelled[:: -(-len(labelled) // searches) or 1], among)
    contests: list[Case] = []
    wrong = list(foreign)
    with closing(LastIndex()) as index_of:
        for example in searched:
            found = contenders(example, [index_of(example.passage)], engine, decoder, judge)
            if len(found) > 1:
                holds = [_holds(each, example) for each in found]
                contests.append(Case([each.signals for each in found], holds))
                wrong += (x.verdict for x, held in zip(found, holds, strict=True) if not held)
    # A reader that learnt to abstain tells another subject by itself.
    sides = () if reader.manifest.abstains else ((own, False), (foreign, True))
    return Cases(
        answer=[*map(_answer_case, own), *(_answer_case(x, _WRONG_PASSAGE) for x in wrong)],
        passage=contests,
        unrelated=[Case([x.signals], [other]) for side, other in sides for x in side],
    )


def calibrate(parts: Sequence[Cases], fitted_on: str, start: Calibration | None) -> Calibration:
    """Few questions adjust `start`, and many replace it. Its `unrelated` stays, since that does
    not depend on the network, and a user's documents may all be on one subject."""
    start = start or BLANK
    answers, contests, subjects = (
        [case for part in parts for case in getattr(part, name)]
        for name in ("answer", "passage", "unrelated")
    )
    passage, unrelated = start.passage or dict(UNCALIBRATED), start.unrelated
    if len(contests) >= _FEWEST_CASES:
        passage = fit(contests, CHOICE_SIGNALS, start.passage)
    if unrelated is None and sum(case.good[0] for case in subjects) >= _FEWEST_CASES:
        unrelated = fit(subjects, PASSAGE_SIGNALS)
    return Calibration(
        fitted_on=fitted_on,
        answer=fit(answers, ANSWER_SIGNALS, start.answer),
        passage=passage,
        unrelated=unrelated,
        threshold=None if unrelated is None else THRESHOLD,
        tuned_on=start.tuned_on,
    )


def _as_read(example: Example) -> Example:
    """A long passage is searched, so the reader sees only a part of it."""
    return in_its_paragraph(example) if len(example.passage) > LONG_PASSAGE else example


def _holds(contender: Contender, example: Example) -> bool:
    passage = contender.passage
    return example.label is not None and 0 <= example.label[0] - passage.start < len(passage.text)


def _answer_case(verdict: Verdict, weight: float = 1) -> Case:
    answer = verdict.describe(verdict.answers.best)["answer"]
    right = DEFAULT_SCORER.is_right(answer, verdict.answers.question.example)
    return Case([verdict.signals], [right], weight)
