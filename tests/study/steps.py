"""A trainer callback that notes each step, and misbehaves at the third when a test orders it."""

import os
import signal
import threading
from pathlib import Path

import torch
from allennlp.training import TrainerCallback


@TrainerCallback.register("steps")
class Steps(TrainerCallback):
    def on_batch(self, trainer, inputs, outputs, metrics, epoch, batch_number, *_, **__):
        run = Path(self.serialization_dir)
        (run / "threads.txt").write_text(str(torch.get_num_threads()))
        with (run / "steps.txt").open("a") as file:
            print(os.getpid(), batch_number, file=file)
        if batch_number != 3:
            return
        try:
            what = (run.parents[1] / "order").rename(run / "order").read_text()
        except FileNotFoundError:
            return
        if what == "raise":
            raise ValueError("the figs are bad")
        if what == "die":
            os.kill(os.getpid(), signal.SIGKILL)
        (run.parents[1] / "waiting").write_text(str(os.getpid()))
        threading.Event().wait()
