"""Exact match, F1 and AvNA over every question."""

import torch
from allennlp.common.util import is_distributed
from allennlp.training.metrics import Metric

from qafeatures.evaluation.squad import score_answer


@Metric.register("answer_scores")
class AnswerScores(Metric):
    """Processes pool their sums once, on reset, so they need not see as many batches."""

    def __init__(self) -> None:
        self._sums = [0.0] * 4  # exact match, F1, AvNA and the count of questions

    def __call__(self, answer: str | None, gold: tuple[str, ...]) -> None:  # type: ignore[override]
        scores = (*score_answer(answer, gold), 1)
        self._sums = [total + score for total, score in zip(self._sums, scores, strict=True)]

    def get_metric(self, reset: bool = False) -> dict[str, float]:
        sums = self._sums
        if reset:
            self.reset()
            if is_distributed():
                everyone: list = [None] * torch.distributed.get_world_size()
                torch.distributed.all_gather_object(everyone, sums)
                sums = [sum(column) for column in zip(*everyone, strict=True)]
        *totals, questions = sums
        if not questions:
            return {}
        means = (100 * total / questions for total in totals)
        # The underscore keeps the count out of progress bars.
        return {**dict(zip(("em", "f1", "avna"), means, strict=True)), "_questions": questions}

    def reset(self) -> None:
        self._sums = [0.0] * 4
