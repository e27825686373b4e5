"""Checkpoints that a kill at any moment leaves whole or absent, and that hold no tensor twice."""

import os
import sys
import zipfile
import zlib
from collections.abc import Mapping
from functools import cached_property

import numpy as np
import torch
from allennlp.training import Checkpointer, Trainer
from allennlp.training.trainer import TrainerCheckpoint
from torch import Tensor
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


Weights = dict[str, Tensor]


class FrozenWeights:
    """The parameters that training cannot change. Recovery takes them from the model as built."""

    def __init__(self, model: torch.nn.Module, optimizer: torch.optim.Optimizer) -> None:
        # A schedule that thaws layers gives them to the optimiser from the start.
        trained = {id(each) for group in optimizer.param_groups for each in group["params"]}
        self._weights = {
            name: each
            for name, each in model.state_dict(keep_vars=True).items()
            if isinstance(each, torch.nn.Parameter)
            and not (each.requires_grad or id(each) in trained)
        }

    def without(self, weights: Mapping[str, Tensor]) -> Weights:
        """`weights`, less the frozen ones."""
        return {name: each for name, each in weights.items() if name not in self._weights}

    def restored(self, weights: Weights, crc: int | None) -> Weights:
        """`weights`, with the frozen ones put back. `crc` is the checksum saved without them."""
        if crc not in (None, self.crc):
            raise SetupError(
                "The model's frozen weights are not those that the run began with, so it cannot "
                "be recovered. Restore their source and the seed, or start the run anew."
            )
        return {name: each.detach() for name, each in self._weights.items()} | weights

    @cached_property
    def crc(self) -> int:
        crc = 0
        for each in self._weights.values():
            crc = zlib.crc32(each.detach().cpu().flatten().view(torch.uint8).numpy().data, crc)
        return crc


def changed_weights(best: Weights, current: Weights, averages: Weights) -> Weights:
    """The `best` weights that differ from the `current` ones, which are all that must be saved.

    One that equals its moving average is replaced by that tensor, which `torch.save` writes once.
    """

    def is_in(name: str, others: Weights) -> bool:
        return name in others and torch.equal(best[name], others[name].cpu())

    return {
        name: averages[name] if is_in(name, averages) else each
        for name, each in best.items()
        if not is_in(name, current)
    }
