"""The keys of `model.windows`, by which a long passage is read through overlapping windows."""

from allennlp.common import FromParams

from qafeatures.errors import SetupError
from qafeatures.runtime.spans.windows import Window, cover, stretch_around


class Windows(FromParams):
    """How a passage that is too long to read at once is cut up.

    Args:
        size: The tokens in a window.
        overlap: The tokens that two neighbouring windows share.
        max_training_tokens: Of a longer passage, training reads only a stretch of this length that
            holds the answer, which bounds a step's memory.
    """

    def __init__(self, size: int = 800, overlap: int = 128, max_training_tokens: int = 800) -> None:
        if not 0 <= overlap < size or max_training_tokens < 1:
            raise SetupError(
                f"windows.overlap ({overlap}) must be at least 0 and below windows.size ({size}), "
                "and windows.max_training_tokens at least 1."
            )
        self.size, self.overlap, self.max_training_tokens = size, overlap, max_training_tokens

    def cover(self, start: int, end: int) -> list[Window]:
        """The windows that cover the tokens from `start` to `end`."""
        return cover(start, end, self.size, self.overlap)

    def training_stretch(
        self, length: int, span: tuple[int, int] | None, draw: float
    ) -> tuple[int, int]:
        """The part of a passage that training reads. `draw`, from 0 to 1, places it."""
        return stretch_around(length, span, self.max_training_tokens, draw)
