"""Grouping questions of similar length, so that little of a batch is padding."""

from collections.abc import Sequence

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
