"""Checkpoints that a kill at any moment leaves whole or absent."""

import os
import sys
import zipfile

import numpy as np
import torch
from allennlp.training import Checkpointer, Trainer
from allennlp.training.trainer import TrainerCheckpoint
from torch.utils._pytree import tree_map_only

from qafeatures.errors import SetupError
from qafeatures.files import atomic_path

#: How a file of weights began before torch made it a zip.
_PICKLE = b"\x80"


@Checkpointer.register("atomic")
class AtomicCheckpointer(Checkpointer):
    """Writes each file atomically, and skips damaged checkpoints. It takes the stock keys."""

    def save_checkpoint(self, trainer: Trainer) -> None:
        state = trainer.get_checkpoint_state()
        if state is not None:
            counts = state.trainer_state
            moment = counts["epochs_completed"], counts["batches_in_epoch_completed"]
            # Checkpoints are found by their model file, so that one comes last.
            # Some schedulers make the rate a numpy number, which `torch.load` would refuse.
            plain = tree_map_only(np.generic, lambda number: number.item(), state.trainer_state)
            save(plain, self._training_state_path(*moment))
            save(state.model_state, self._model_state_path(*moment))
        super().save_checkpoint(trainer)  # finds both files there, and removes old checkpoints

    def find_latest_checkpoint(self) -> tuple[str, str] | None:
        """The latest undamaged checkpoint. A bad copy or a failing disk can damage a file."""
        for moment in sorted(self._find_all_checkpoints(), reverse=True):
            paths = self._model_state_path(*moment), self._training_state_path(*moment)
            damaged = next((path for path in paths if not is_whole(path)), None)
            if damaged is None:
                return paths
            if self._is_primary:
                print(f"{damaged} is damaged, so training goes on from before it.", file=sys.stderr)
                self._remove_checkpoint(*moment)  # or it would be kept in place of newer, good ones
        return None


class LoadedCheckpoint(Checkpointer):
    """Hands the stock trainer a checkpoint that has been read and made whole."""

    def __init__(self, state: TrainerCheckpoint) -> None:
        self._state = state

    def load_checkpoint(self) -> TrainerCheckpoint:
        return self._state


def save(state: object, path: str) -> None:
    """`torch.save`, whole or not at all."""
    with atomic_path(path) as partial, partial.open("wb") as file:
        try:
            torch.save(state, file)
        except RuntimeError as error:  # torch hides a failed write behind its own complaint
            raise error.__context__ if isinstance(error.__context__, OSError) else error from None


def is_whole(path: str | os.PathLike[str]) -> bool:
    """Whether a file from `torch.save` is there and passes its checksums, which torch ignores."""
    try:
        with open(path, "rb") as file:
            try:
                return file.read(1) == _PICKLE or zipfile.ZipFile(file).testzip() is None
            except Exception:  # damage can take zipfile to almost any error
                return False
    except FileNotFoundError:
        return False


def check_weights(path: str | os.PathLike[str]) -> None:
    """Refuse a file of weights that exists but is damaged."""
    if os.path.exists(path) and not is_whole(path):
        raise SetupError(
            f"{path} is cut short or damaged. Copy it again, or have the run write it again "
            "with `allennlp train --recover`."
        )
