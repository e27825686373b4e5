"""Records' scores as arrays."""

from collections.abc import Sequence

import numpy as np

from qafeatures.evaluation.intervals import ArticleScores, Floats, by_article
from qafeatures.study.storage.folder import Study
from qafeatures.study.storage.records import RunRecord

MEASURES = {"em": "EM", "f1": "F1", "avna": "AvNA"}


def question_scores(records: Sequence[RunRecord], set_name: str, measure: str = "f1") -> Floats:
    """(runs, questions), from 0 to 100."""
    rows = [getattr(record.answers[set_name], measure) for record in records]
    if measure == "f1":
        return np.array(rows, dtype=float)
    return 100.0 * (np.array([np.frombuffer(row.encode(), "S1") for row in rows]) == b"1")


def article_scores(
    study: Study, records: Sequence[RunRecord], set_name: str, measure: str = "f1"
) -> ArticleScores:
    if not records:
        return ArticleScores(np.empty((0, 0)), np.empty(0))
    scores = question_scores(records, set_name, measure)
    return by_article(scores, study.questions[set_name].documents)
