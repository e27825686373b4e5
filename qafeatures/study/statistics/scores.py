"""Records' scores as arrays."""

from collections.abc import Sequence

import numpy as np

from qafeatures.evaluation.intervals import ArticleScores, Floats, by_article
from qafeatures.study.storage.folder import Study
from qafeatures.study.storage.records import RunRecord, StartingModel

MEASURES = {"em": "EM", "f1": "F1", "avna": "AvNA"}
#: F1 on the answerable questions with abstaining turned off, which only some records hold.
ANSWERABLE = "answerable_f1"
NAMES = MEASURES | {ANSWERABLE: "Answerable F1"}


def question_scores(
    records: Sequence[RunRecord | StartingModel], set_name: str, measure: str = "f1"
) -> Floats:
    """(runs, questions), from 0 to 100."""
    rows = [getattr(record.answers[set_name], measure) for record in records]
    if measure in ("f1", "forced_f1"):
        return np.array(rows, dtype=float)
    return 100.0 * (np.array([np.frombuffer(row.encode(), "S1") for row in rows]) == b"1")


def article_scores(
    study: Study, records: Sequence[RunRecord | StartingModel], set_name: str, measure: str = "f1"
) -> ArticleScores:
    """With no runs where the records cannot give the measure."""
    questions = study.questions[set_name]
    if records and measure != ANSWERABLE:
        return by_article(question_scores(records, set_name, measure), questions.documents)
    answerable = np.flatnonzero(questions.answer_lengths)
    if not (records and len(answerable) and all(r.answers[set_name].forced_f1 for r in records)):
        return ArticleScores(np.empty((0, 0)), np.empty(0))
    scores = question_scores(records, set_name, "forced_f1")[:, answerable]
    return by_article(scores, np.take(questions.documents, answerable))
