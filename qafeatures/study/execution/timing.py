"""What a variant costs at prediction: from raw text to its answer, with no annotation cached.

A variant and its reference take turns in one process, on one thread, and the clock is the
process's own. So whatever else the machine is doing bears little on either, and less on the ratio.
"""

import random
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import cycle, islice
from typing import cast

from allennlp.predictors import Predictor
from more_itertools import map_reduce

from qafeatures.corpus import Example, read_examples
from qafeatures.data.reader import QuestionReader
from qafeatures.models.hardware import describe_device
from qafeatures.study.execution.worker import enter, load_predictor
from qafeatures.study.planning.jobs import CPU, Job, Scoring
from qafeatures.study.storage.records import Timing

_ROUNDS = 4
#: A round takes passages until it has this many characters, each with a few of its questions.
_CHARACTERS, _QUESTIONS_A_PASSAGE = 6000, 5


def time_row(key: str, models: Sequence[tuple[Job, Scoring]], path: str) -> Timing:
    """`models` are the row's and, if it has one, its reference's."""
    enter(models[0][0], threads=1)
    predictors = [load_predictor(job, scoring, CPU) for job, scoring in models]
    rounds = list(_rounds(read_examples(path)))
    seconds = dict.fromkeys(predictors, 0.0)
    for examples in rounds:
        # The tokenizer and the tagger remember words, which would spare whoever came second. So
        # both meet the words first in other texts, as a process that has run for a while has.
        others = [
            replace(e, passage=f"{e.passage} So", question=f"{e.question} So") for e in examples
        ]
        for predictor in predictors:
            _seconds(predictor, others)
            seconds[predictor] += _seconds(predictor, examples)
    ours, *theirs = (1000 * each / sum(map(len, rounds)) for each in seconds.values())
    return Timing(
        key=key,
        milliseconds=ours,
        reference_milliseconds=theirs[0] if theirs else None,
        device=describe_device(CPU),
    )


def _rounds(examples: Sequence[Example]) -> Iterator[list[Example]]:
    """Passages from all over the file. No two rounds share one, if the file is large enough."""
    groups = list(map_reduce((e for e in examples if not e.error), lambda e: e.passage).values())
    random.Random(0).shuffle(groups)
    passages = cycle(groups)
    for _ in range(_ROUNDS):
        chosen: list[Example] = []
        characters = 0
        for group in islice(passages, len(groups)):
            chosen += group[:_QUESTIONS_A_PASSAGE]
            characters += len(group[0].passage)
            if characters >= _CHARACTERS:
                break
        yield chosen


def _seconds(predictor: Predictor, examples: Sequence[Example]) -> float:
    reader = cast(QuestionReader, predictor._dataset_reader)
    reader.examples_to_instances([])  # it remembers the last call's passages
    started = time.process_time()
    predictor.predict_batch_instance(reader.examples_to_instances(examples))
    return time.process_time() - started
