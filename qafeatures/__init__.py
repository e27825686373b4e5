"""Which hand-made features help an extractive reader, by how much, and how surely."""

import importlib
import os
from collections.abc import Sequence
from typing import TYPE_CHECKING

from qafeatures.features.declaration import feature

if TYPE_CHECKING:
    from qafeatures.adaptation.adapt import adapt
    from qafeatures.error_analysis.analysis import find_errors
    from qafeatures.evaluation.comparison import compare
    from qafeatures.evaluation.scoring import score
    from qafeatures.runtime.reader import Reader
    from qafeatures.screening.screen import screen
    from qafeatures.study.reading import read_study
    from qafeatures.study.running import run_study

__version__ = "0.2.0"
__all__ = [
    "adapt",
    "compare",
    "feature",
    "find_errors",
    "load",
    "read_study",
    "run_study",
    "score",
    "screen",
]

#: Each function's module is imported on first use, so that `import qafeatures` is instant.
_MODULES = {
    "adapt": "adaptation.adapt",
    "compare": "evaluation.comparison",
    "find_errors": "error_analysis.analysis",
    "read_study": "study.reading",
    "run_study": "study.running",
    "score": "evaluation.scoring",
    "screen": "screening.screen",
}

if not TYPE_CHECKING:  # a type checker would otherwise accept any name

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]


def load(
    model: str | os.PathLike[str] = "squad1-plus",
    threads: int | None = None,
    include_package: str | Sequence[str] = (),
    *,
    device: object = None,
) -> "Reader":
    """Load a reader: a trained model that is ready to answer questions.

    Args:
        model: "squad1-plus", "squad2-plus", the smaller "squad1" or "squad2", or an exported
            folder. With the training stack, it may also be an archive, a run folder, or a Hugging
            Face checkpoint with a question-answering head.
        threads: How many threads answer. The default is one for each core, up to four.
        include_package: The modules that the model may run, beside those in `~/.allennlp/plugins`.
            A model that you trained, exported or adapted on this machine needs none for its
            feature functions.
        device: For calls written for transformers' pipeline. It can only be the CPU.

    Returns:
        A reader, which is called like transformers' question-answering pipeline.

    Example:
        >>> reader = qafeatures.load()
        >>> reader(question="Who rowed?", context="Ann Lee rowed home.")["answer"]
        'Ann Lee'
    """
    from qafeatures.loading import load_reader

    packages = [include_package] if isinstance(include_package, str) else include_package
    return load_reader(model, threads, packages, device)
