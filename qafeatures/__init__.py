"""Which hand-made features help an extractive reader, by how much, and how surely."""

import os
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from qafeatures.runtime.reader import Reader

__version__ = "0.1.0"


def load(model: str | os.PathLike[str] = "squad1", threads: int | None = None) -> "Reader":
    """A reader: `load()(question="Who rowed?", context="Ann Lee rowed home.")["answer"]`.

    `model` is "squad1", "squad2" or an exported folder. With the training stack, it may also be
    an archive, a run folder, or a Hugging Face checkpoint that has a question-answering head.
    """
    from qafeatures.loading import load_reader

    return load_reader(model, threads)
