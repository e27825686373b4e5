"""Fits a reader's calibration on labelled questions that it was not trained on. No PyTorch."""

from collections.abc import Sequence
from contextlib import closing
from functools import partial

from more_itertools import chunked

from qafeatures.corpus import Example
from qafeatures.errors import UserError
from qafeatures.evaluation.confidence import RIGHT_F1
from qafeatures.evaluation.squad import score_answer
from qafeatures.runtime.confidence.calibration import CalibratedVerdict, Calibration
from qafeatures.runtime.confidence.regression import Case, fit
from qafeatures.runtime.confidence.signals import ANSWER_SIGNALS, CHOICE_SIGNALS, PASSAGE_SIGNALS
from qafeatures.runtime.confidence.trials import (
    in_its_document,
    in_its_sentence,
    on_another_subject,
)
from qafeatures.runtime.documents.contest import Contender, contenders
from qafeatures.runtime.documents.index import LastIndex
from qafeatures.runtime.documents.search import UNCALIBRATED
from qafeatures.runtime.reader import Reader
from qafeatures.runtime.spans.decoding import Decoder
from qafeatures.runtime.spans.lines import Verdict

FEWEST_QUESTIONS = 30
#: Above this `no_answer_probability`, a reader that never learnt to abstain does so.
THRESHOLD = 0.8
#: What a question on a wrong passage counts for, beside one on its own. More would lower the
#: confidence of right answers, and less would raise that of answers from wrong passages.
_WRONG_PASSAGE = 0.05
_CHUNK = 256


def calibrate(
    reader: Reader,
    examples: Sequence[Example],
    name: str,
    start: Calibration | None = None,
    searches: int = 1500,
) -> Calibration:
    """Each question is asked of its passage. Some are also asked of their sentence, of another
    document's passage and, up to `searches` of them, of their whole document.

    Few questions adjust `start`, and many replace it. `Calibration.write` stores the result.
    """
    examples = [example for example in examples if not example.error]
    if len(examples) < FEWEST_QUESTIONS:
        raise UserError(
            f"Calibrating takes at least {FEWEST_QUESTIONS} labelled questions, "
            f"and {name} has {len(examples)}."
        )
    engine, decoder = reader.engine, Decoder(**reader.manifest.decoder)
    blank = Calibration(fitted_on="", answer={}, passage={})
    judge = partial(CalibratedVerdict, blank, engine.network.word_vectors)

    def read(asked: Sequence[Example]) -> list[Verdict]:
        found = (x for some in chunked(asked, _CHUNK) for x in engine.read(some, decoder, judge))
        return [x for x in found if isinstance(x, Verdict) and x.answers.best]

    own = read([*examples, *map(in_its_sentence, examples[::6])])
    moved = on_another_subject(examples[::3], examples)
    foreign = read([in_its_sentence(x) if n % 3 == 2 else x for n, x in enumerate(moved)])
    labelled = [example for example in examples if example.label]
    searched = in_its_document(labelled[:: -(-len(labelled) // searches) or 1], examples)
    contests: list[Case] = []
    rivals: list[Case] = []
    with closing(LastIndex()) as index_of:
        for example in searched:
            found = contenders(example, [index_of(example.passage)], engine, decoder, judge)
            if len(found) > 1:
                holds = [_holds(each, example) for each in found]
                contests.append(Case([each.signals for each in found], holds))
                wrong = (x for x, held in zip(found, holds, strict=True) if not held)
                rivals += (_answer_case(each.verdict, _WRONG_PASSAGE) for each in wrong)

    cases = [*map(_answer_case, own), *rivals, *(_answer_case(x, _WRONG_PASSAGE) for x in foreign)]
    start = start or blank
    calibration = start.model_copy(update={"fitted_on": f"{len(examples):,} questions of {name}"})
    calibration.answer = fit(cases, ANSWER_SIGNALS, start.answer)
    calibration.passage = start.passage or dict(UNCALIBRATED)
    if len(contests) >= FEWEST_QUESTIONS:
        calibration.passage = fit(contests, CHOICE_SIGNALS, start.passage)
    abstains = reader.manifest.null_token and reader.manifest.no_answer_threshold < 1
    if not abstains and len(foreign) >= FEWEST_QUESTIONS:
        sides = ((own, False), (foreign, True))
        cases = [Case([x.signals], [other]) for side, other in sides for x in side]
        calibration.unrelated = fit(cases, PASSAGE_SIGNALS, start.unrelated)
        calibration.threshold = calibration.threshold or THRESHOLD
    return calibration


def _holds(contender: Contender, example: Example) -> bool:
    passage = contender.passage
    return example.label is not None and 0 <= example.label[0] - passage.start < len(passage.text)


def _answer_case(verdict: Verdict, weight: float = 1) -> Case:
    example = verdict.answers.question.example
    f1 = score_answer(verdict.describe(verdict.answers.best)["answer"], example.answer_texts).f1
    return Case([verdict.signals], [bool(example.answer_texts) and f1 >= RIGHT_F1], weight)
