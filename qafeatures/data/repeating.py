"""A loader for small samples, whose epochs go over the data as often as it takes to learn."""

from collections.abc import Iterator
from math import ceil
from typing import Any

from allennlp.data.data_loaders import TensorDict

from qafeatures.data.loader import BucketLoader


class RepeatingLoader(BucketLoader):
    """An epoch is the fewest whole passes that make `min_batches`, each in an order of its own.

    More epochs would do the same, but each would cost a validation, and shift any schedule
    that counts epochs.

    Args:
        min_batches: The fewest batches in an epoch.
        kwargs: The keys of "length_buckets".
    """

    def __init__(self, min_batches: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.passes = max(1, ceil(min_batches / max(1, super().__len__())))

    def __len__(self) -> int:
        return self.passes * super().__len__()

    def __iter__(self) -> Iterator[TensorDict]:
        epoch = self.epoch
        for number in range(self.passes):
            self.epoch = epoch * self.passes + number
            yield from super().__iter__()
        self.epoch = epoch + 1
