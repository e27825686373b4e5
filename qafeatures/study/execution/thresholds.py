"""Abstaining after the fact, so that one pass gives the scores both with and without it.

The lines here were predicted at `NEVER_ABSTAIN`, so each has its best span.
"""

from collections.abc import Mapping, Sequence
from typing import Any

from qafeatures.corpus import Example
from qafeatures.evaluation.predictions import Prediction
from qafeatures.evaluation.squad import Scorer, score_predictions
from qafeatures.study.storage.records import Answers, score_lines

Lines = Sequence[Mapping[str, Any]]


def best_threshold(examples: Sequence[Example], lines: Lines, scorer: Scorer) -> float:
    """The `best_f1_thresh` of `qafeatures score`."""
    predictions = {
        str(line["id"]): Prediction(line.get("answer"), line.get("no_answer_probability"))
        for line in lines
    }
    # There is none if every line is an error.
    return score_predictions(examples, predictions, scorer=scorer).get("best_f1_thresh", 0.0)


def score_at(
    threshold: float, examples: Sequence[Example], lines: Lines, scorer: Scorer
) -> Answers:
    decided = (
        {**line, "answer": ""} if line.get("no_answer_probability", 0) > threshold else line
        for line in lines
    )
    answers = score_lines(examples, decided, scorer)
    if all(example.answer_texts for example in examples):
        return answers
    return answers.model_copy(update={"forced_f1": score_lines(examples, lines, scorer).f1})
