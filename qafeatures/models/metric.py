"""Exact match, F1 and AvNA over every question that has a label."""

from collections import defaultdict
from typing import Any

import numpy as np
import torch
from allennlp.common.util import is_distributed
from allennlp.training.metrics import Metric
from more_itertools import flatten

from qafeatures.corpus import Example
from qafeatures.evaluation.squad import DEFAULT_SCORER, Scorer


@Metric.register("answer_scores")
class AnswerScores(Metric):
    """Accumulates exact match, F1 and answer-versus-no-answer accuracy (AvNA), from 0 to 100.

    In distributed training the processes pool their sums once, on reset, so they may see
    different numbers of batches.

    Args:
        scorer: Compares one answer with an example's gold answers.
    """

    def __init__(self, scorer: Scorer = DEFAULT_SCORER) -> None:
        self._scorer = scorer
        self._sums = [0.0] * 4  # exact match, F1, AvNA and the count of questions
        self._articles: list[tuple[str, float]] = []
        self._answerable: list[tuple[str, float]] = []
        #: As of the last reset: each article's sum of F1 and its questions, in order of name. If
        #: only some had answers, "answerable" holds the same for those, with abstaining turned off.
        self.by_article: dict[str, Any] = {}

    def __call__(  # type: ignore[override]
        self, answer: str | None, example: Example, forced: str | None = None
    ) -> None:
        """Count one `answer`. `forced` is what the model answers when it may not abstain."""
        if example.unlabelled:
            return
        score = self._scorer(answer, example)
        self._sums = [total + part for total, part in zip(self._sums, (*score, 1), strict=True)]
        self._articles.append((example.document, 100 * score.f1))
        if example.answer_texts:
            read = score if answer else self._scorer(forced, example)
            self._answerable.append((example.document, 100 * read.f1))

    def get_metric(self, reset: bool = False) -> dict[str, float]:
        sums = self._sums
        if reset:
            everyone: list = [(sums, self._articles, self._answerable)]
            if is_distributed():
                everyone *= torch.distributed.get_world_size()
                torch.distributed.all_gather_object(everyone, everyone[0])
            each_sums, *scores = zip(*everyone, strict=True)
            sums = np.sum(each_sums, axis=0).tolist()
            articles, answerable = (list(flatten(each)) for each in scores)
            self.by_article = _by_article(articles)
            if 0 < len(answerable) < len(articles):
                self.by_article["answerable"] = _by_article(answerable)
            self.reset()
        *totals, questions = sums
        if not questions:
            return {}
        means = (100 * total / questions for total in totals)
        # The underscore keeps the count out of progress bars.
        return {**dict(zip(("em", "f1", "avna"), means, strict=True)), "_questions": questions}

    def reset(self) -> None:
        self._sums, self._articles, self._answerable = [0.0] * 4, [], []


def _by_article(scores: list[tuple[str, float]]) -> dict[str, Any]:
    groups = defaultdict(list)
    for article, f1 in sorted(scores):
        groups[article].append(f1)
    return {
        "f1_sums": [round(sum(group), 2) for group in groups.values()],
        "questions": [len(group) for group in groups.values()],
    }
