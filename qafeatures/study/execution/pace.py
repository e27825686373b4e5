"""How fast a job trains and answers on this machine, from a few steps on a sample of its data."""

import random
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from statistics import fmean
from typing import Any, cast

import torch
from allennlp.data import DataLoader, TensorDict

from qafeatures.models.hardware import choose_device
from qafeatures.models.layers.fusion import text_mask
from qafeatures.study.execution.worker import enter, set_up_training
from qafeatures.study.planning.jobs import Job, Pace
from qafeatures.training.trainer import CurveTrainer

#: Of the training file, and of the selection set.
_QUESTIONS = 256
#: No further batch is begun once this much has been timed.
_SECONDS = 1.0


def measure_pace(job: Job, device: int, threads: int) -> Pace:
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
            return Pace(learning, _seconds_each(validation, lambda batch: trainer.model(**batch)))


def _seconds_each(loader: DataLoader, work: Callable[[Any], object]) -> float:
    """For a question of the mean length. A small sample's batches hold much padding, so the time
    goes by their padded size."""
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
