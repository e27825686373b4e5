"""Whether a file has the gold answers that validation and scoring need."""

import os
from collections.abc import Sequence

from qafeatures.corpus.example import Example
from qafeatures.errors import UserError


def lacks_gold(example: Example) -> bool:
    """Whether the file gives neither an answer nor the label "no answer"."""
    return bool(example.rejection) and not example.answer_texts


def require_gold(examples: Sequence[Example], path: str | os.PathLike[str]) -> None:
    """Refuse an unlabelled file, on which a model that always abstains would score 100."""
    if examples and all(map(lacks_gold, examples)):
        raise UserError(
            f"{path} has no gold answers ({examples[0].id}: {examples[0].rejection}). "
            "Give the labelled file."
        )
