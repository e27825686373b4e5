"""Two training runs that hand the processor over after every batch.

A shared machine's speed drifts by more between two epochs than a feature costs. Over one batch it
hardly drifts, so runs that take turns can be compared to a few percent.
"""

import time
from typing import Any

import torch
from allennlp.training import GradientDescentTrainer, TrainerCallback

from scripts.benchmarks.measuring import Turn

#: How long to wait for the other run, which may have failed.
PATIENCE_SECONDS = 600


class TurnClock(TrainerCallback):
    """Counts the seconds of this run's turns. The two runs must have equally many batches.

    Only the last epoch counts. The first also pays for touching fresh memory, which on a virtual
    machine can differ between two processes by more than a feature costs.
    """

    def __init__(self, turn: Turn) -> None:
        super().__init__("")
        self._turn = turn
        self.seconds = 0.0

    def __enter__(self) -> "TurnClock":
        self._turn.both_ready.wait(PATIENCE_SECONDS)
        self._take()
        return self

    def on_batch(self, *args: Any, **kwargs: Any) -> None:
        self._give()
        self._take()

    def on_epoch(self, trainer: GradientDescentTrainer, *, epoch: int, **kwargs: Any) -> None:
        if epoch + 1 < trainer._num_epochs:
            self.on_batch()
            self.seconds = 0.0

    def __exit__(self, *error: object) -> None:
        self._give()

    def _take(self) -> None:
        if not self._turn.mine.acquire(timeout=PATIENCE_SECONDS):
            raise TimeoutError("The other run never gave the turn back.")
        self._since = time.perf_counter()

    def _give(self) -> None:
        if torch.cuda.is_initialized():
            torch.cuda.synchronize()
        self.seconds += time.perf_counter() - self._since
        self._turn.theirs.release()
