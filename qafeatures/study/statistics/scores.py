"""Records' scores as arrays, and the measures that unanswerable questions call for.

Where some questions have no answer, a model can score well by always abstaining. Answerable F1 and
AvNA (answer versus no answer) then tell reading apart from abstaining.
"""

from collections.abc import Sequence

import numpy as np

from qafeatures.evaluation.intervals import ALPHA, ArticleScores, Floats, by_article, lead_over
from qafeatures.study.storage.folder import Study
from qafeatures.study.storage.records import RunRecord, StartingModel

MEASURES = {"em": "EM", "f1": "F1", "avna": "AvNA"}
#: F1 on the answerable questions with abstaining turned off, which only some records hold.
ANSWERABLE = "answerable_f1"
NAMES = MEASURES | {ANSWERABLE: "Answerable F1"}


def question_scores(
    records: Sequence[RunRecord | StartingModel], set_name: str, measure: str = "f1"
) -> Floats:
    """One measure's scores on one set, from 0 to 100, as a (runs, questions) array."""
    rows = [getattr(record.answers[set_name], measure) for record in records]
    if measure in ("f1", "forced_f1"):
        return np.array(rows, dtype=float)
    return 100.0 * (np.array([np.frombuffer(row.encode(), "S1") for row in rows]) == b"1")


def article_scores(
    study: Study, records: Sequence[RunRecord | StartingModel], set_name: str, measure: str = "f1"
) -> ArticleScores:
    """One measure's scores on one set, by article. Empty if a record lacks the measure."""
    questions = study.questions[set_name]
    if records and measure != ANSWERABLE:
        return by_article(question_scores(records, set_name, measure), questions.documents)
    answerable = np.flatnonzero(questions.answer_lengths)
    if not (records and len(answerable) and all(r.answers[set_name].forced_f1 for r in records)):
        return ArticleScores(np.empty((0, 0)), np.empty(0))
    scores = question_scores(records, set_name, "forced_f1")[:, answerable]
    return by_article(scores, np.take(questions.documents, answerable))


def always_abstaining(study: Study) -> dict[str, float]:
    """The F1 of a model that never answers, on each set that has unanswerable questions."""
    return {
        name: 100 * questions.answer_lengths.count(0) / len(questions.ids)
        for name, questions in study.questions.items()
        if 0 in questions.answer_lengths
    }


def further_metrics(study: Study, set_name: str) -> tuple[str, ...]:
    """The measures beyond F1 and EM that get verdicts on this set.

    There are none unless some record has scores with abstaining turned off, since each further
    measure widens the corrected intervals of the others.
    """
    answers = (record.answers.get(set_name) for record in study.records.values())
    kept = any(each and each.forced_f1 for each in answers)
    return (ANSWERABLE, "avna") if kept and any(study.questions[set_name].answer_lengths) else ()


def is_clear_of_abstaining(study: Study, records: Sequence[RunRecord]) -> bool | None:
    """Whether the runs surely beat a model that never answers, on the verdict set.

    They do if the uncorrected interval of their lead in F1 lies above zero. The result is None if
    there is no run, or no unanswerable question.
    """
    name = study.manifest.verdict_set.name
    questions = study.questions[name]
    if not records or 0 not in questions.answer_lengths or len(questions.ids) < 2:
        return None
    floor = by_article(100.0 * np.equal(questions.answer_lengths, 0), questions.documents)
    low, _ = lead_over(article_scores(study, records, name), floor).interval(ALPHA)
    return low > 0
