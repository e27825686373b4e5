"""The keys of `model.windows`, by which a long passage is read through overlapping windows."""

from allennlp.common import FromParams

from qafeatures.errors import SetupError
from qafeatures.runtime.spans.windows import Window, cover, stretch_around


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
        return cover(start, end, self.size, self.overlap)

    def training_stretch(
        self, length: int, span: tuple[int, int] | None, draw: float
    ) -> tuple[int, int]:
        return stretch_around(length, span, self.max_training_tokens, draw)
