"""The DataLoader: length buckets in an order that the seed and the epoch alone decide."""

from collections.abc import Iterator, Sequence
from typing import Any, Optional

import numpy as np
import torch
from allennlp.common.util import is_distributed
from allennlp.data import DataLoader, DatasetReader, Vocabulary
from allennlp.data.data_loaders import MultiProcessDataLoader, TensorDict
from torch.utils._pytree import tree_map_only

from qafeatures.corpus.source import collector_paused
from qafeatures.data.fields import collate, metadata_of
from qafeatures.errors import SetupError

#: A batch holds at most this many passage tokens, padding included, or else one passage.
MAX_BATCH_TOKENS = 1 << 17


def batches_by_length(lengths: Sequence[int], size: int) -> list[list[int]]:
    """Indices from shortest to longest in runs of `size`, or fewer where passages are very long."""
    batches: list[list[int]] = []
    for index in sorted(range(len(lengths)), key=lengths.__getitem__):
        rows = len(batches[-1]) if batches else size
        if rows == size or (rows + 1) * lengths[index] > MAX_BATCH_TOKENS:
            batches.append([])
        batches[-1].append(index)
    return batches


@DataLoader.register("length_buckets")
class BucketLoader(MultiProcessDataLoader):
    """Holds every instance in memory, and pads batches from their arrays.

    In a distributed run each process holds all the data and takes its rows of every batch, so that
    all take the same number of steps.

    Args:
        reader: The dataset reader, which AllenNLP supplies.
        data_path: The data file, which AllenNLP supplies.
        batch_size: Questions in a batch, for each process. A batch of very long passages has fewer.
        shuffle: Mix the questions of similar length, and reorder the batches in each epoch.
        padding_noise: The share by which lengths are blurred before sorting. More mixes the batches
            better, and pads more.
        num_workers: Processes that read and annotate. They change no result.
        start_method: How those processes start: "fork" or "spawn".
        cuda_device: The GPU to put batches on.
        quiet: Show no progress bar.
    """

    shuffle: bool

    def __init__(
        self,
        reader: DatasetReader,
        data_path: str,
        batch_size: int = 64,
        shuffle: bool = False,
        padding_noise: float = 0.03,
        num_workers: int = 0,
        start_method: str = "fork",
        cuda_device: Optional[int] = None,
        quiet: bool = False,
    ) -> None:
        if batch_size < 1:
            raise SetupError(f"batch_size must be at least 1, not {batch_size}.")
        reader._set_distributed_info(None)
        with collector_paused():
            super().__init__(
                reader,
                data_path,
                batch_size=batch_size,
                shuffle=shuffle,
                num_workers=num_workers,
                start_method=start_method,
                cuda_device=cuda_device,
                quiet=quiet,
            )
        # Workers deliver in any order.
        self._instances = sorted(self._instances or (), key=lambda i: metadata_of(i).position)
        self._questions = self._instances
        self._lengths = [len(instance["passage"]) for instance in self._questions]
        self._padding_noise = padding_noise
        self._rank = torch.distributed.get_rank() if is_distributed() else 0
        self._ranks = torch.distributed.get_world_size() if is_distributed() else 1
        self._batches = batches_by_length(self._lengths, batch_size * self._ranks)
        self._seed = torch.initial_seed()
        #: The next pass's number, which the trainer sets when it recovers a run.
        self.epoch = 0

    def index_with(self, vocab: Vocabulary) -> None:
        with collector_paused():
            super().index_with(vocab)

    def __len__(self) -> int:
        if self.shuffle:
            return len(self._batches)
        return sum(len(batch) > self._rank for batch in self._batches)

    def __iter__(self) -> Iterator[TensorDict]:
        batches = self._shuffled() if self.shuffle else self._batches
        self.epoch += 1
        for batch in batches:
            rows = batch[self._rank :: self._ranks]
            if self.shuffle:
                # Every process must take every training step, even with a repeated question.
                rows = rows or batch[:1]
            if rows:
                yield self._to_device(self._collate(rows))

    def _collate(self, rows: Sequence[int]) -> dict[str, Any]:
        return collate([self._questions[row] for row in rows])

    def _shuffled(self) -> list[list[int]]:
        """Batches of the same sizes as the sorted ones, so that every epoch has as many."""
        random = np.random.default_rng([self._seed, self.epoch])
        noise = random.uniform(-self._padding_noise, self._padding_noise, len(self._lengths))
        # The last term breaks ties, so that even short passages' questions are spread out.
        order = np.argsort(np.array(self._lengths) * (1 + noise) + random.random(len(noise)))
        batches = np.split(order, np.cumsum([len(batch) for batch in self._batches])[:-1])
        return [batches[index].tolist() for index in random.permutation(len(self._batches))]

    def _to_device(self, batch: dict[str, Any]) -> dict[str, Any]:
        device = self.cuda_device
        if device is None or device.type == "cpu":
            return batch

        def send(tensor: torch.Tensor) -> torch.Tensor:
            staged = tensor.pin_memory() if device.type == "cuda" else tensor
            return staged.to(device, non_blocking=True)

        return tree_map_only(torch.Tensor, send, batch)
