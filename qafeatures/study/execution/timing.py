"""Timing models on this machine: a variant's cost at prediction, and a dry run's pace.

For prediction, a variant and its reference take turns in one process, on one thread, from raw text
and with no annotation cached. The clock is the process's own CPU time. So other work on the machine
bears little on either time, and less on their ratio.
"""

import random
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import cycle, islice
from pathlib import Path
from statistics import fmean
from typing import Any, cast

import torch
from allennlp.data import DataLoader, TensorDict
from allennlp.predictors import Predictor
from more_itertools import map_reduce

from qafeatures.corpus import Example, read_examples
from qafeatures.data.reader import QuestionReader
from qafeatures.models.hardware import choose_device, describe_device
from qafeatures.models.layers.fusion import text_mask
from qafeatures.study.execution.worker import enter, load_predictor, set_up_training
from qafeatures.study.planning.jobs import CPU, Job, Scoring
from qafeatures.study.storage.records import Timing
from qafeatures.training.trainer import CurveTrainer

_ROUNDS = 4
#: A round takes passages until it has this many characters, each with a few of its questions.
_CHARACTERS, _QUESTIONS_A_PASSAGE = 6000, 5

#: How many questions of the training file, and of the selection set, the pace is measured on.
_QUESTIONS = 256
#: No further batch is begun once this much has been timed.
_SECONDS = 1.0


def time_row(key: str, models: Sequence[tuple[Job, Scoring]], path: str) -> Timing:
    """Time a row's predictions beside its reference's.

    Args:
        key: The row's `timing_key`.
        models: A trained run of the row and, if it has a reference, one of that.
        path: The data file whose questions are asked.
    """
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
    """Draw each round's questions from all over the file. In a large one, no passage repeats."""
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


def measure_pace(job: Job, device: int, threads: int) -> tuple[float, float]:
    """Time a few batches, and return the seconds to train on one question and to answer one."""
    enter(job, threads)
    config = dict(job.config)
    for key in ("dataset_reader", "validation_dataset_reader"):
        config[key] = config[key] | {"max_instances": _QUESTIONS}
    # No callbacks, since they may start logging to a service.
    config["trainer"] = config["trainer"] | {"callbacks": []}
    with tempfile.TemporaryDirectory() as folder:
        training = set_up_training(config, Path(folder), choose_device(device))
        trainer = cast(CurveTrainer, training.trainer)

        def step(batch: TensorDict) -> None:
            loss = trainer.batch_outputs(batch, for_training=True)["loss"]
            loss.backward()
            trainer.optimizer.step()
            trainer.optimizer.zero_grad()
            loss.item()  # which waits for a GPU

        trainer.model.train()
        learning = _seconds_each(trainer.data_loader, step)
        trainer.model.eval()
        with torch.no_grad():
            validation = cast(DataLoader, trainer._validation_data_loader)
            return learning, _seconds_each(validation, lambda batch: trainer.model(**batch))


def _seconds_each(loader: DataLoader, work: Callable[[Any], object]) -> float:
    """The seconds that `work` takes for one question of the mean length.

    A small sample's batches hold much padding, so the time is divided by their padded size.
    """
    batches: list[Any] = list(loader)
    masks = [text_mask(batch["passage"]) for batch in batches]
    seconds, tokens = 0.0, 0
    for place in random.Random(0).sample(range(len(batches)), len(batches)):
        work(batches[place])  # a batch of a new shape first compiles its kernels
        started = time.perf_counter()
        work(batches[place])
        seconds, tokens = seconds + time.perf_counter() - started, tokens + masks[place].numel()
        if seconds >= _SECONDS:
            break
    return seconds / tokens * fmean(length for mask in masks for length in mask.sum(1).tolist())
