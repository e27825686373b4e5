"""Exact match, F1 and AvNA over every question."""

from collections import defaultdict

import numpy as np
import torch
from allennlp.common.util import is_distributed
from allennlp.training.metrics import Metric

from qafeatures.evaluation.squad import score_answer


@Metric.register("answer_scores")
class AnswerScores(Metric):
    """Processes pool their sums once, on reset, so they need not see as many batches."""

    def __init__(self, scoring: str = "squad") -> None:
        self._scoring = scoring
        self._sums = [0.0] * 4  # exact match, F1, AvNA and the count of questions
        self._articles: list[tuple[str, float]] = []
        #: As of the last reset: each article's sum of F1 and its questions, in order of name.
        self.by_article: dict[str, list[float]] = {}

    def __call__(  # type: ignore[override]
        self, answer: str | None, gold: tuple[str, ...], article: str = ""
    ) -> None:
        score = score_answer(answer, gold, self._scoring)
        self._sums = [total + part for total, part in zip(self._sums, (*score, 1), strict=True)]
        self._articles.append((article, 100 * score.f1))

    def get_metric(self, reset: bool = False) -> dict[str, float]:
        sums = self._sums
        if reset:
            everyone: list = [(sums, self._articles)]
            if is_distributed():
                everyone *= torch.distributed.get_world_size()
                torch.distributed.all_gather_object(everyone, everyone[0])
            sums = np.sum([each for each, _ in everyone], axis=0).tolist()
            self.by_article = _by_article([pair for _, each in everyone for pair in each])
            self.reset()
        *totals, questions = sums
        if not questions:
            return {}
        means = (100 * total / questions for total in totals)
        # The underscore keeps the count out of progress bars.
        return {**dict(zip(("em", "f1", "avna"), means, strict=True)), "_questions": questions}

    def reset(self) -> None:
        self._sums, self._articles = [0.0] * 4, []


def _by_article(scores: list[tuple[str, float]]) -> dict[str, list[float]]:
    groups = defaultdict(list)
    for article, f1 in sorted(scores):
        groups[article].append(f1)
    return {
        "f1_sums": [round(sum(group), 2) for group in groups.values()],
        "questions": [len(group) for group in groups.values()],
    }
