"""Distillation (Hinton et al. 2015): learning from a stronger model's probabilities as well.

    loss = (1 - weight)·(the labels' loss) + weight·T²·(cross-entropy at temperature T)

The training data carries them, as the precomputed features "teacher_start" and "teacher_end".
They say nothing of abstaining, so the null token takes no part in the second term.
"""

from collections.abc import Sequence

import numpy as np
from allennlp.common import FromParams
from numpy.typing import NDArray
from torch import Tensor

from qafeatures.errors import SetupError
from qafeatures.models.hardware import send
from qafeatures.text.pair import Metadata

NAMES = ("teacher_start", "teacher_end")
#: Given the gold start, a teacher's end that lies further on than this belongs to another answer.
_LONGEST_ANSWER = 30


class Teacher(FromParams):
    """The keys of `model.teacher`.

    Args:
        weight: The share of the loss that comes from the teacher, at least 0 and below 1.
        temperature: Softens both the teacher's probabilities and the model's.
    """

    def __init__(self, weight: float = 0.5, temperature: float = 2.0) -> None:
        if not (0 <= weight < 1 and temperature > 0):
            raise SetupError(
                "teacher.weight must be at least 0 and below 1, and teacher.temperature above 0."
            )
        self.weight, self.temperature = weight, temperature

    def mix(
        self,
        losses: Tensor,
        logits: Tensor,
        metadata: Sequence[Metadata],
        stretches: Sequence[tuple[int, int]],
        conditional_end: bool,
    ) -> Tensor:
        """Each question's loss, with the teacher's term mixed into the labels' `losses`.

        `logits` is (batch, 2, tokens), for starts and ends, without the null token. `stretches`
        gives the range of each passage's tokens that they cover.
        """
        targets = np.zeros(logits.shape, np.float32)
        for row, (question, stretch) in enumerate(zip(metadata, stretches, strict=True)):
            for side, name in enumerate(NAMES):
                first, last = stretch
                if side and conditional_end and question.span:
                    first = question.span[0]
                    last = min(last, max(first + _LONGEST_ANSWER, question.span[1] + 1))
                tokens, shares = self._shares(question, name, first, last)
                np.add.at(targets[row, side], tokens - stretch[0], shares)
        log_probabilities = (logits / self.temperature).log_softmax(dim=2)
        taught = -(send(targets, logits.device) * log_probabilities).sum(dim=(1, 2))
        return (1 - self.weight) * losses + self.weight * self.temperature**2 * taught

    def _shares(self, question: Metadata, name: str, first: int, last: int) -> tuple[NDArray, ...]:
        """The teacher's tokens from `first` to `last`, and their tempered probabilities."""
        if question.span and name not in question.pair.precomputed:
            raise SetupError(
                f'The question {question.example.id!r} has no precomputed feature "{name}". '
                "Give the training file a teacher's probabilities, or set model.teacher to null."
            )
        spans = np.array(question.pair.precomputed.get(name, ()), float).reshape(-1, 3)
        tokens = question.pair.passage.offsets[:, 1].searchsorted(spans[:, 0], side="right")
        read = (first <= tokens) & (tokens < last) & (spans[:, 2] > 0)
        shares = spans[read, 2] ** (1 / self.temperature)
        return tokens[read], shares / shares.sum()
