"""Which hand-made features help an extractive reader, by how much, and how surely."""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING

from qafeatures.features.declaration import feature

if TYPE_CHECKING:
    from qafeatures.runtime.reader import Reader

__version__ = "0.1.0"
__all__ = ["feature", "load"]


def load(
    model: str | os.PathLike[str] = "squad1",
    threads: int | None = None,
    include_package: str | Sequence[str] = (),
    *,
    device: object = None,
) -> "Reader":
    """A reader: `load()(question="Who rowed?", context="Ann Lee rowed home.")["answer"]`.

    `model` is "squad1", "squad2" or an exported folder. With the training stack, it may also be
    an archive, a run folder, or a Hugging Face checkpoint that has a question-answering head.
    `include_package` names the packages of your own that it may run, beside `.allennlp_plugins`.
    `device` is for calls written for transformers' pipeline, and can only be the CPU.
    """
    from qafeatures.loading import load_reader

    packages = [include_package] if isinstance(include_package, str) else include_package
    return load_reader(model, threads, packages, device)
