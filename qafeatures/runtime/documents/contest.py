"""Reads the best few passages, and gathers what tells their answers apart.

A softmax within one passage makes even a hopeless answer look sure. So the sentences of all the
passages' answers are set side by side and read once more, as a final in which they compete.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import accumulate

import numpy as np

from qafeatures.corpus import Example
from qafeatures.runtime.calls import QuestionError
from qafeatures.runtime.confidence.signals import Signals
from qafeatures.runtime.documents.index import Index
from qafeatures.runtime.documents.passages import Passage, excerpt
from qafeatures.runtime.documents.ranking import best_hits
from qafeatures.runtime.engine import Engine
from qafeatures.runtime.spans.answers import Answers, Span
from qafeatures.runtime.spans.decoding import Decoder, log_total
from qafeatures.runtime.spans.lines import Verdict

#: The most characters of a sentence that are kept, on each side of its answer.
_SENTENCE_REACH = 400
#: Log probabilities in the final that are lower than this say no more.
_HOPELESS = -12


@dataclass(frozen=True)
class Contender:
    passage: Passage
    verdict: Verdict
    signals: Signals


def contenders(
    example: Example,
    indexes: Sequence[Index],
    engine: Engine,
    decoder: Decoder,
    judge: Callable[[Answers], Verdict],
) -> list[Contender]:
    """`example` gives the question and any precomputed features. Its passage is not looked at."""
    hits = best_hits(example.question, indexes)
    asked = [excerpt(example, [(hit.passage.start, hit.passage.text)]) for hit in hits]
    verdicts = engine.read(asked, decoder, judge)
    errors = [each.error for each in verdicts if isinstance(each, Example)]
    if len(errors) == len(verdicts):
        raise QuestionError(errors[0])
    found, sentences = [], []
    for hit, verdict in zip(hits, verdicts, strict=True):
        if isinstance(verdict, Verdict) and verdict.answers.best is not None:
            first, after = sentence_around(verdict.answers, verdict.answers.best)
            found.append(Contender(hit.passage, verdict, hit.signals | verdict.signals))
            sentences.append((hit.passage.start + first, hit.passage.text[first:after]))
    if len(found) > 1:
        places, logits = engine.start_logits(excerpt(example, sentences))
        bounds = places.searchsorted(list(accumulate(len(text) + 1 for _, text in sentences)))
        for each, own in zip(found, np.split(logits - log_total(logits), bounds), strict=False):
            each.signals["final"] = max(float(np.logaddexp.reduce(own)), _HOPELESS)
    return found


def sentence_around(answers: Answers, span: Span) -> tuple[int, int]:
    """The characters of the sentences that hold `span`. Of a very long one, those near it."""
    passage = answers.question.pair.passage
    held = [x for x in passage.sentences if x.start <= span.last and x.stop > span.first]
    offsets = passage.offsets[held[0].start : held[-1].stop]
    near = offsets[
        (offsets[:, 1] > span.start - _SENTENCE_REACH)
        & (offsets[:, 0] < span.end + _SENTENCE_REACH)
    ]
    return int(near[0, 0]), int(near[-1, 1])
