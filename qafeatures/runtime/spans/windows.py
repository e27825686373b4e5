"""Which parts of a long passage are read. It counts words or pieces alike.

Each token is owned by the one window in which it lies furthest from a cut edge. A model's
outputs for the owned tokens, set end to end, are its outputs for the whole passage.
"""

from dataclasses import dataclass
from itertools import pairwise


@dataclass(frozen=True)
class Window:
    """Tokens `start` to `end` are read, and those from `own_start` to `own_end` are kept."""

    start: int
    end: int
    own_start: int
    own_end: int

    def kept(self, before: int) -> slice:
        """The owned tokens among the window's outputs, which have `before` others in front."""
        return slice(before + self.own_start - self.start, before + self.own_end - self.start)


def cover(start: int, end: int, size: int, overlap: int) -> list[Window]:
    """The fewest windows that cover tokens `start` to `end`, all full and evenly spaced."""
    spare = end - start - size
    if spare <= 0:
        return [Window(start, end, start, end)]
    steps = -(-spare // (size - overlap))
    starts = [start + spare * step // steps for step in range(steps + 1)]
    seams = [start, *((a + size + b) // 2 for a, b in pairwise(starts)), end]
    return [
        Window(first, first + size, *owned)
        for first, owned in zip(starts, pairwise(seams), strict=True)
    ]


def stretch_around(
    length: int, span: tuple[int, int] | None, most: int, draw: float
) -> tuple[int, int]:
    """The start and the end of the part of a passage that training reads.

    Args:
        length: The passage's length in tokens.
        span: The answer's first and last token, which the part must hold, or None.
        most: The part's length, unless the passage is shorter or the answer is longer.
        draw: A random number from 0 to below 1, which chooses among the possible places.
    """
    size = min(length, max(most, span[1] - span[0] + 1 if span else 0))
    lowest, highest = 0, length - size
    if span:
        lowest, highest = max(lowest, span[1] + 1 - size), min(highest, span[0])
    start = lowest + int(draw * (highest - lowest + 1))
    return start, start + size
