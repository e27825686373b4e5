"""Reading a long passage through overlapping windows.

Each token is owned by the one window in which it lies furthest from a cut edge. A model's
outputs for the owned tokens, set end to end, are its outputs for the whole passage.
"""

from dataclasses import dataclass
from itertools import pairwise

from allennlp.common import FromParams

from qafeatures.errors import SetupError


@dataclass(frozen=True)
class Window:
    """Tokens `start` to `end` are read, and those from `own_start` to `own_end` are kept."""

    start: int
    end: int
    own_start: int
    own_end: int


class Windows(FromParams):
    """`max_training_tokens` bounds a training step's memory: of a longer passage, training reads
    a stretch of that length that holds the answer."""

    def __init__(self, size: int = 800, overlap: int = 128, max_training_tokens: int = 800) -> None:
        if not 0 <= overlap < size or max_training_tokens < 1:
            raise SetupError(
                f"windows.overlap ({overlap}) must be at least 0 and below windows.size ({size}), "
                "and windows.max_training_tokens at least 1."
            )
        self.size, self.overlap, self.max_training_tokens = size, overlap, max_training_tokens

    def cover(self, start: int, end: int) -> list[Window]:
        """The fewest windows that cover tokens `start` to `end`, all full and evenly spaced."""
        spare = end - start - self.size
        if spare <= 0:
            return [Window(start, end, start, end)]
        steps = -(-spare // (self.size - self.overlap))
        starts = [start + spare * step // steps for step in range(steps + 1)]
        seams = [start, *((a + self.size + b) // 2 for a, b in pairwise(starts)), end]
        return [
            Window(first, first + self.size, *owned)
            for first, owned in zip(starts, pairwise(seams), strict=True)
        ]

    def training_stretch(
        self, length: int, span: tuple[int, int] | None, draw: float
    ) -> tuple[int, int]:
        """The tokens to train on. `draw`, from 0 to below 1, places them around the answer."""
        size = min(length, max(self.max_training_tokens, span[1] - span[0] + 1 if span else 0))
        lowest, highest = 0, length - size
        if span:
            lowest, highest = max(lowest, span[1] + 1 - size), min(highest, span[0])
        start = lowest + int(draw * (highest - lowest + 1))
        return start, start + size
