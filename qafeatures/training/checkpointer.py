"""Checkpoints that a kill at any moment leaves whole or absent."""

import numpy as np
import torch
from allennlp.training import Checkpointer, Trainer
from torch.utils._pytree import tree_map_only

from qafeatures.files import atomic_path


@Checkpointer.register("atomic")
class AtomicCheckpointer(Checkpointer):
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


def save(state: object, path: str) -> None:
    with atomic_path(path) as partial, partial.open("wb") as file:
        torch.save(state, file)
