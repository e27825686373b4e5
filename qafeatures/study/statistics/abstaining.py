"""What unanswerable questions add: a score that takes no reading, and measures to see past it."""

from collections.abc import Sequence

import numpy as np

from qafeatures.evaluation.intervals import by_article, lead_over
from qafeatures.evaluation.verdicts import ALPHA
from qafeatures.study.statistics.scores import ANSWERABLE, article_scores
from qafeatures.study.storage.folder import Study
from qafeatures.study.storage.records import RunRecord


def always_abstaining(study: Study) -> dict[str, float]:
    """Its F1, which is its EM and AvNA too, on each set that has unanswerable questions."""
    return {
        name: 100 * questions.answer_lengths.count(0) / len(questions.ids)
        for name, questions in study.questions.items()
        if 0 in questions.answer_lengths
    }


def further_metrics(study: Study, set_name: str) -> tuple[str, ...]:
    """None for a study whose records are all without `forced_f1`, so that it keeps its verdicts:
    a larger family would widen their intervals."""
    answers = (record.answers.get(set_name) for record in study.records.values())
    kept = any(each and each.forced_f1 for each in answers)
    return (ANSWERABLE, "avna") if kept and any(study.questions[set_name].answer_lengths) else ()


def is_clear_of_abstaining(study: Study, records: Sequence[RunRecord]) -> bool | None:
    """Whether the uncorrected interval of the runs' lead in F1 on the verdict set lies above zero.

    That of a single run covers the articles alone. None where the question does not arise.
    """
    name = study.manifest.verdict_set.name
    questions = study.questions[name]
    if not records or 0 not in questions.answer_lengths or len(questions.ids) < 2:
        return None
    floor = by_article(100.0 * np.equal(questions.answer_lengths, 0), questions.documents)
    low, _ = lead_over(article_scores(study, records, name), floor).interval(ALPHA)
    return low > 0
