"""AllenNLP's trainer, with validation inside epochs and runs that resume exactly.

The loop over an epoch's batches is the stock one. The loop over epochs is not, since the stock
one can keep only an epoch's last weights as the best, and saves them after the checkpoint.
"""

import inspect
import json
import logging
import os
import time
import warnings
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any, Optional

import numpy as np
import torch
from allennlp.common.tqdm import Tqdm
from allennlp.data import TensorDict
from allennlp.nn.util import dist_reduce_sum
from allennlp.training import GradientDescentTrainer, Trainer, TrainerCallback
from allennlp.training.callbacks.log_writer import LogWriterCallback
from allennlp.training.metric_tracker import MetricTracker
from allennlp.training.moving_average import ExponentialMovingAverage
from allennlp.training.trainer import TrainerCheckpoint
from allennlp.training.util import description_from_metrics
from torch import Tensor

from qafeatures.data.loader import BucketLoader
from qafeatures.errors import SetupError
from qafeatures.files import require_room, write_text
from qafeatures.models.hardware import release_freed_memory, seed_device
from qafeatures.models.span_model import SpanModel
from qafeatures.training.checkpointer import (
    FrozenWeights,
    LoadedCheckpoint,
    Weights,
    changed_weights,
    save,
)
from qafeatures.training.evaluator import MeanLoss, check_metrics
from qafeatures.training.muon import Muon
from qafeatures.training.spinning import SpinGovernor


@dataclass
class Progress:
    """What a run has done so far. It is saved with each checkpoint."""

    #: Optimiser steps, and the examples in them, over all processes.
    steps: int = 0
    examples: int = 0
    #: Spent on training steps, validation aside.
    seconds: float = 0.0
    #: The sum of this epoch's batch losses, and of the regulariser's part in them.
    epoch_loss: float = 0.0
    epoch_reg_loss: float = 0.0
    #: One point for each validation.
    curve: list[dict[str, float]] = field(default_factory=list)
    #: Each validation's F1 by article, from which a study gives learning speed an interval.
    articles: list[dict[str, Any]] = field(default_factory=list)
    #: The last validation's metrics.
    latest: dict[str, float] = field(default_factory=dict)
    #: The best point's score, and its averaged weights, without those that are frozen.
    best_score: float | None = None
    best_weights: dict[str, Tensor] | None = None
    #: What `metrics.json` will hold.
    metrics: dict[str, Any] = field(default_factory=dict)


logger = logging.getLogger(__name__)

CURVE_FILE = "curve.jsonl"
ARTICLES_FILE = "curve_by_article.jsonl"


class _AfterStep(TrainerCallback):
    """Calls the trainer after each step. It runs first, so other callbacks see its metrics."""

    def on_batch(  # type: ignore[override]
        self,
        trainer: "CurveTrainer",
        batches: list,
        outputs: list,
        metrics: dict,
        *_: Any,
        **__: Any,
    ) -> None:
        trainer._after_step(sum(len(batch["metadata"]) for batch in batches), metrics)


@Trainer.register("curves", constructor="from_partial_objects")
class CurveTrainer(GradientDescentTrainer):
    """Trains a model, records its learning curve, and keeps the weights of the best point on it.

    Args:
        validate_every: Also validate after each such number of examples, besides after each epoch.
        scheduler_metric: The metric that the learning rate follows, such as "-loss", if that is
            not the `validation_metric`.
        *args, **kwargs: The keys of AllenNLP's `GradientDescentTrainer`.
    """

    _serialization_dir: str

    def __init__(
        self,
        *args: Any,
        validate_every: Optional[int] = None,
        scheduler_metric: Optional[str] = None,
        **kwargs: Any,
    ) -> None:
        known = inspect.signature(GradientDescentTrainer).parameters
        if unknown := sorted(kwargs.keys() - known.keys()):
            raise SetupError(f"The trainer has no key {', '.join(unknown)}. Check the spelling.")
        if validate_every is not None and validate_every < 1:
            raise SetupError(f"trainer.validate_every must be at least 1, not {validate_every}.")
        super().__init__(*args, **kwargs)
        if type(self._moving_average) is ExponentialMovingAverage:
            raise SetupError('The stock average breaks on --recover. Use "fused_exponential".')
        if isinstance(self.optimizer, Muon):
            self.optimizer.leave_tables_to_adam(self.model)
        self._validate_every = validate_every
        self._scheduler_tracker = (
            MetricTracker(scheduler_metric) if scheduler_metric else self._metric_tracker
        )
        if isinstance(self.model, SpanModel):
            check_metrics(self._metric_tracker, "trainer.validation_metric")
            check_metrics(self._scheduler_tracker, "trainer.scheduler_metric")
        self._callbacks.insert(0, _AfterStep(self._serialization_dir))
        self._frozen = FrozenWeights(self.model, self.optimizer)
        self._governor = SpinGovernor()
        self._seed = torch.initial_seed()
        self._progress = Progress()
        self._batches_in_step = 0
        self._clock = time.perf_counter()

    def start_from(self, weights: dict[str, torch.Tensor]) -> None:
        """Begin from trained weights, and begin the moving average there too."""
        self.model.load_state_dict(weights)
        if self._moving_average is not None:
            for name, parameter in self._moving_average._parameters:
                self._moving_average._shadows[name].copy_(parameter.detach())

    def batch_outputs(self, batch: TensorDict, for_training: bool) -> dict[str, torch.Tensor]:
        if for_training:
            # Dropout depends on nothing but the step, so a checkpoint needs no generator's state.
            moment = [self._seed, self._progress.steps, self._batches_in_step, self._rank]
            seed_device(self.cuda_device, int(np.random.SeedSequence(moment).generate_state(1)[0]))
            self._batches_in_step += 1
        return super().batch_outputs(batch, for_training)

    def _after_step(self, examples: int, metrics: dict[str, float]) -> None:
        progress, every = self._progress, self._validate_every
        before = progress.examples
        progress.examples += dist_reduce_sum(examples)
        progress.steps += 1
        progress.epoch_loss += dist_reduce_sum(metrics["batch_loss"])
        if "batch_reg_loss" in metrics:
            # The stock loop gives the share of one of the step's batches.
            penalty = metrics["batch_reg_loss"] * self._batches_in_step
            progress.epoch_reg_loss += dist_reduce_sum(penalty)
        metrics |= self._epoch_losses(self._batches_in_epoch_completed * self._world_size)
        # TensorBoard's writer dies on a full disk, and whoever logs next waits for ever.
        require_room(self._serialization_dir)
        self._governor.look()
        if progress.steps % 100 == 0:
            release_freed_memory()
        progress.seconds += time.perf_counter() - self._clock
        self._batches_in_step = 0
        if every and progress.examples // every > before // every:
            self._validate()
        self._clock = time.perf_counter()

    def _epoch_losses(self, batches: int) -> dict[str, float]:
        """The epoch's mean losses. After a recovery, the stock loop would omit the earlier ones."""
        losses = {"loss": self._progress.epoch_loss / max(1, batches)}
        if self._progress.epoch_reg_loss:
            losses["reg_loss"] = self._progress.epoch_reg_loss / max(1, batches)
        return losses

    def _try_train(self) -> tuple[dict[str, Any], int]:
        self._epochs_completed = self._start_after_epochs_completed
        # The stock loop counts the batches that it skips.
        skipped = self._start_after_batches_in_epoch_completed
        self._total_batches_completed = self._progress.steps - skipped
        # The stock loop calls this on every step, even when `use_amp` is off.
        warnings.filterwarnings("ignore", r"`torch\.cuda\.amp\.autocast", FutureWarning)
        # After a recovery these files may be newer than the checkpoint, or damaged.
        self._write_curve()
        self._write_best()
        while self._epochs_completed < self._num_epochs:
            if self._metric_tracker.should_stop_early():
                logger.info("Ran out of patience. Stopping training.")
                break
            with closing(self._governor):
                self._run_epoch(self._epochs_completed)
        if self._progress.best_weights is None:  # no epochs at all
            self._validate()
        self.model.load_state_dict(self._best_weights())
        return self._progress.metrics, self._epochs_completed - 1

    def _run_epoch(self, epoch: int) -> None:
        progress = self._progress
        if isinstance(self.data_loader, BucketLoader):
            self.data_loader.epoch = epoch
        self._clock = time.perf_counter()
        trained = self._train_epoch(epoch)
        trained |= self._epoch_losses(dist_reduce_sum(self._batches_in_epoch_completed))
        progress.metrics |= {f"training_{key}": value for key, value in trained.items()}
        progress.metrics |= {
            "epoch": epoch,
            "training_examples": progress.examples,
            "training_duration": str(timedelta(seconds=progress.seconds)),
        }
        score: Any = None
        if validated := self._validate():
            score = self._scheduler_tracker.combined_score(validated)
            self._metric_tracker.add_metrics(validated)
        for scheduler in (self._learning_rate_scheduler, self._momentum_scheduler):
            if scheduler:
                scheduler.step(score)
        for callback in self._callbacks:
            callback.on_epoch(self, metrics=progress.metrics, epoch=epoch, is_primary=self._primary)
        if self._primary:
            text = json.dumps(progress.metrics, indent=2)
            write_text(os.path.join(self._serialization_dir, f"metrics_epoch_{epoch}.json"), text)

        progress.epoch_loss = progress.epoch_reg_loss = 0.0
        self._epochs_completed, self._batches_in_epoch_completed = epoch + 1, 0
        if self._checkpointer is not None:
            self._checkpointer.maybe_save_checkpoint(self, self._epochs_completed, 0)

    def _validate(self) -> dict[str, float]:
        """Score the averaged weights and keep the best. With no validation data, the last are."""
        progress = self._progress
        if progress.curve and progress.curve[-1]["examples"] == progress.examples:
            return progress.latest
        with self._averaged_weights():
            progress.latest = metrics = self._evaluate()
            score = self._metric_tracker.combined_score(metrics) if metrics else None
            if score is None or progress.best_score is None or score > progress.best_score:
                weights = self._frozen.without(self.model.state_dict())
                progress.best_weights = {k: v.to("cpu", copy=True) for k, v in weights.items()}
                progress.best_score = score
                progress.metrics |= {f"best_validation_{k}": v for k, v in metrics.items()}
                progress.metrics["best_epoch"] = self._epochs_completed
                progress.metrics["best_examples"] = progress.examples
                self._write_best()
        if metrics:
            progress.metrics |= {f"validation_{key}": value for key, value in metrics.items()}
            point = {"examples": progress.examples, "minutes": progress.seconds / 60}
            progress.curve.append(point | metrics)
            if isinstance(self.model, SpanModel):
                sums = self.model.scores.by_article
                progress.articles.append({"examples": progress.examples, **sums})
            logger.info(
                "After %d examples: %s", progress.examples, description_from_metrics(metrics)
            )
            for callback in self._callbacks if self._primary else ():
                if isinstance(callback, LogWriterCallback):
                    # The writer adds one to the step that it is given.
                    callback.log_scalars(metrics, "validation_by_examples", progress.examples - 1)
        self._write_curve()
        return metrics

    @torch.no_grad()
    def _evaluate(self) -> dict[str, float]:
        """The validation metrics. Distributed processes may have different numbers of batches."""
        if self._validation_data_loader is None:
            return {}
        self.model.get_metrics(reset=True)
        self.model.eval()
        loss = MeanLoss()
        batches = self._validation_data_loader
        for batch in Tqdm.tqdm(batches, desc="validating", leave=False, disable=not self._primary):
            loss.add(batch, self.model(**batch))
        self.model.train()
        total, questions = (dist_reduce_sum(float(each)) for each in (loss.total, loss.questions))
        metrics = self.model.get_metrics(reset=True) | {"loss": total / max(1, questions)}
        return {key.lstrip("_"): float(value) for key, value in metrics.items()}

    @contextmanager
    def _averaged_weights(self) -> Iterator[None]:
        if self._moving_average is not None:
            self._moving_average.assign_average_value()
        try:
            yield
        finally:
            if self._moving_average is not None:
                self._moving_average.restore()

    def _write_curve(self) -> None:
        if not self._primary:
            return
        progress = self._progress
        for name, points in ((CURVE_FILE, progress.curve), (ARTICLES_FILE, progress.articles)):
            lines = "".join(json.dumps(point) + "\n" for point in points)
            write_text(os.path.join(self._serialization_dir, name), lines)

    def _write_best(self) -> None:
        if self._primary and self._progress.best_weights is not None:
            self._best_model_filename = os.path.join(self._serialization_dir, "best.th")
            save(self._best_weights(), self._best_model_filename)

    def _best_weights(self) -> Weights:
        whole = self._frozen.restored(self._progress.best_weights or {}, None)
        return {name: each.cpu() for name, each in whole.items()}

    def get_checkpoint_state(self) -> TrainerCheckpoint | None:
        state = super().get_checkpoint_state()
        if state is None:
            return None
        current, saved = self._frozen.without(state.model_state), state.trainer_state
        best = self._progress.best_weights
        averages = saved.get("moving_average", {}).get("shadows", {})
        saved["progress"] = vars(self._progress) | {
            "best_weights": best and changed_weights(best, current, averages)
        }
        saved["frozen_crc"] = self._frozen.crc
        del saved["callbacks"][0]  # `_AfterStep` has no state
        return TrainerCheckpoint(current, saved)

    def _maybe_restore_checkpoint(self) -> None:
        checkpointer = self._checkpointer
        if checkpointer is None or (state := checkpointer.load_checkpoint()) is None:
            return
        current, saved = state
        self._progress = progress = Progress(**saved["progress"])
        if progress.best_weights is not None:
            progress.best_weights = self._frozen.without(current | progress.best_weights)
        saved["callbacks"].insert(0, {})
        whole = self._frozen.restored(current, saved.get("frozen_crc"))
        self._checkpointer = LoadedCheckpoint(TrainerCheckpoint(whole, saved))
        super()._maybe_restore_checkpoint()
        self._checkpointer = checkpointer
