"""`qafeatures.score`: a model's scores on labelled questions, which every other job agrees with."""

import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from html import escape
from pathlib import Path
from statistics import fmean
from typing import Any

from qafeatures.corpus import Data, Example, LabelledData, read_labelled
from qafeatures.corpus.folding import is_unspaced
from qafeatures.errors import UserError, check_probability
from qafeatures.evaluation.matching import match_predictions
from qafeatures.evaluation.predictions import Prediction, PredictionTable
from qafeatures.evaluation.squad import (
    AnswerScore,
    Scorer,
    abstains,
    average_scores,
    best_thresholds,
)
from qafeatures.files import write_outputs
from qafeatures.results import Result, Row, html_table


def score(
    data: Data | LabelledData,
    predictions: Data,
    *,
    threshold: float | None = None,
    scoring: str = "auto",
    columns: Mapping[str, str] | None = None,
    prediction_columns: Mapping[str, str] | None = None,
    sheet: str | None = None,
) -> "Scores":
    """Score a model's answers against labelled questions, with the official SQuAD measures.

    Args:
        data: The questions: a path, a list of dicts or `Example`s, a DataFrame or a Dataset.
        predictions: A path, `{id: answer}`, output lines, or a table with ids and answers. In
            memory, lines or plain answers that have no ids are taken in the questions' order.
        threshold: Count a line as an abstention when its `no_answer_probability` is above this.
        scoring: "squad" compares words, and "unspaced" characters. With "auto", each passage's
            script decides.
        columns: The data's column for each role that is not guessed, as in `{"passage": "story"}`.
        prediction_columns: The same for the predictions, as in `{"answer": "response"}`.
        sheet: Which sheet to read, if `data` is a workbook.

    Returns:
        `Scores`, with `f1`, `exact`, all the `measures`, and one of `rows` for each question.

    Example:
        >>> rows = [{"context": "Ann Lee rowed home.", "question": "Who?", "answer": "Ann Lee"}]
        >>> round(score(rows, ["Ann"]).f1, 1)
        66.7
    """
    if threshold is not None:
        check_probability("threshold", threshold)
    gold = read_labelled(data, columns, sheet)
    table = PredictionTable(predictions, prediction_columns, gold.all_examples)
    return score_table(gold, table, threshold, scoring)


def score_table(
    gold: LabelledData,
    table: PredictionTable,
    threshold: float | None = None,
    scoring: str = "auto",
) -> "Scores":
    """`score`, once both inputs have been read."""
    given, notes = match_predictions(gold, table)
    probabilities = {line.no_answer_probability for line in given if line.answer is not None}
    if threshold is not None and probabilities == {None}:
        raise UserError(
            f"a threshold needs a no_answer_probability on each line, and {table.name} has none. "
            "Give a reader's output lines."
        )
    if not any(example.answer_texts for example in gold.examples):
        notes.append("every gold question is unanswerable, so abstaining always scores 100.")
    scorer = _choose_scorer(scoring, gold.examples)
    return Scores(gold.examples, given, threshold, scorer, [*gold.notes, *notes])


def _choose_scorer(name: str, examples: Sequence[Example]) -> Scorer:
    """Where the gold data has no passages, its answers together show the script."""
    if name == "auto" and not any(example.passage for example in examples):
        answers = " ".join(text for example in examples for text in example.answer_texts)
        return Scorer("unspaced" if is_unspaced(answers) else "squad")
    return Scorer(name)


@dataclass(frozen=True, repr=False)
class Scores(Result):
    """What `qafeatures.score` returns. Scores run from 0 to 100."""

    #: The labelled questions. Every list below has one entry for each of them.
    examples: list[Example]
    #: The predictions before the threshold.
    given: list[Prediction]
    threshold: float | None
    scorer: Scorer
    #: What was left out, or counted as wrong for want of an answer.
    notes: list[str]

    @property
    def f1(self) -> float:
        return self.averages["f1"]

    @property
    def exact(self) -> float:
        return self.averages["exact"]

    @cached_property
    def measures(self) -> dict[str, Any]:
        """Every figure, under the keys that `qafeatures score` prints."""
        unchanged = self.predictions == self.given
        scores = self.answer_scores if unchanged else self._score_each(self.given)
        best = best_thresholds(self.examples, self.given, scores, self.scorer)
        return self.averages | best | self._confidence_measures()

    @cached_property
    def predictions(self) -> list[Prediction]:
        """The predictions that were scored, with the abstentions that the threshold adds."""
        return [
            line._replace(answer="")
            if line.answer and abstains(line.no_answer_probability, self.threshold)
            else line
            for line in self.given
        ]

    @cached_property
    def answer_scores(self) -> list[AnswerScore]:
        """Each question's exact match, F1 and AvNA, from 0 to 1."""
        return self._score_each(self.predictions)

    @cached_property
    def f1s(self) -> list[float]:
        """Each question's F1."""
        return [100 * each.f1 for each in self.answer_scores]

    @property
    def rows(self) -> list[Row]:
        """Each question with its gold answers, its prediction and their scores."""
        return [
            {
                "id": example.id,
                "title": example.document,
                "question": example.question,
                "gold_answers": list(example.answer_texts),
                "prediction": line.answer,
                "exact": 100 * scores.exact,
                "f1": 100 * scores.f1,
                "trained_on": line.trained_on,
            }
            for example, line, scores in zip(
                self.examples, self.predictions, self.answer_scores, strict=True
            )
        ]

    def without_trained_questions(self) -> "Scores":
        """The scores on only those questions that the model was not trained on, with a note."""
        kept = [number for number, line in enumerate(self.given) if not line.trained_on]
        if len(kept) == len(self.given):
            return self
        if not kept:
            raise UserError(
                "the model was trained on every one of these questions, so they cannot judge it. "
                "Give questions that it has not seen."
            )
        note = (
            "questions that the model was trained on are left out: "
            f"{len(self.given) - len(kept):,} of {len(self.given):,}."
        )
        return replace(
            self,
            examples=[self.examples[number] for number in kept],
            given=[self.given[number] for number in kept],
            notes=[*self.notes, note],
        )

    def training_warning(self, model: str = "the model") -> str | None:
        """A sentence on the questions that `model` was trained on, if the lines mark any."""
        unseen = [f1 for f1, line in zip(self.f1s, self.given, strict=True) if not line.trained_on]
        if not (seen := len(self.examples) - len(unseen)):
            return None
        return (
            f"{model} was trained on {seen:,} of the {len(self.examples):,} questions, which "
            "flatters its scores."
        ) + (f" Its F1 on the other {len(unseen):,} is {fmean(unseen):.2f}." if unseen else "")

    @property
    def warnings(self) -> list[str]:
        """Why the scores may not hold for new questions."""
        return [*filter(None, [self.training_warning()])]

    @property
    def sweep_note(self) -> str | None:
        """A sentence on why `best_f1` may be too low, if some lines had already abstained."""
        hidden = sum(
            line.answer == ""
            and line.no_answer_probability is not None
            and not abstains(line.no_answer_probability, self.threshold)
            for line in self.given
        )
        if not hidden:
            return None
        return (
            f"{hidden:,} of the lines abstained, which hides their best spans, so a threshold can "
            "only add abstentions here. For the full sweep, answer with a threshold of 1, as in "
            "`qafeatures ask --threshold 1`."
        )

    def to_json(self) -> str:
        """`measures`, as the text that `qafeatures score` prints."""
        return json.dumps(self.measures, indent=2)

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write `scores.json`, which holds what `qafeatures score` prints."""
        write_outputs({Path(folder, "scores.json").expanduser(): self.to_json() + "\n"}, "score")

    def __repr__(self) -> str:
        lines = [
            f"{row['group']}: {row['questions']:,} questions, F1 {row['f1']:.2f}, "
            f"exact match {row['exact']:.2f}"
            for row in self._groups()
        ]
        return "\n".join([*lines, *labelled_notes(self.notes, self.warnings)])

    def _repr_html_(self) -> str:
        return html_with_notes(self._groups(), labelled_notes(self.notes, self.warnings))

    def _groups(self) -> list[Row]:
        """All the questions, and those with and without an answer if there are both kinds."""
        groups, found = {"": "All"}, self.averages
        if {"HasAns_total", "NoAns_total"} <= found.keys():
            groups |= {"HasAns_": "With an answer", "NoAns_": "With no answer"}
        keys = {"questions": "total", "f1": "f1", "exact": "exact"}
        return [
            {"group": title} | {column: found[prefix + key] for column, key in keys.items()}
            for prefix, title in groups.items()
        ]

    @cached_property
    def averages(self) -> dict[str, float]:
        """Those of `measures` that are means over questions."""
        return average_scores(self.examples, self.answer_scores)

    def _score_each(self, lines: Sequence[Prediction]) -> list[AnswerScore]:
        return [self.scorer(line.answer, x) for line, x in zip(lines, self.examples, strict=True)]

    def _confidence_measures(self) -> dict[str, object]:
        """Calibration, and precision against coverage, if every answer has a confidence."""
        answered = [number for number, line in enumerate(self.predictions) if line.answer]
        known = (self.predictions[number].confidence for number in answered)
        confidences = [confidence for confidence in known if confidence is not None]
        if not answered or len(confidences) < len(answered):
            return {}
        from qafeatures.evaluation.confidence import calibration_error, cuts  # loads numpy

        rights = [self.answer_scores[number].is_right for number in answered]
        curve = cuts(confidences, rights, len(self.examples))
        tenths = (
            next((cut for cut in curve if cut.coverage >= tenth / 10), curve[-1])
            for tenth in range(1, 11)
        )
        return {
            "calibration_error": 100 * calibration_error(confidences, rights),
            "precision_by_coverage": [
                {"coverage": 100 * coverage, "precision": 100 * precision, "confidence": confidence}
                for confidence, coverage, precision in dict.fromkeys(tenths)
            ],
        }


def labelled_notes(notes: Sequence[str], warnings: Sequence[str]) -> list[str]:
    """The lines as a command prints them."""
    return [*(f"note: {note}" for note in notes), *(f"warning: {each}" for each in warnings)]


def html_with_notes(rows: list[Row], notes: Sequence[str]) -> str:
    """A table with a paragraph under it for each note."""
    return html_table(rows) + "".join(f"<p>{escape(note)}</p>" for note in notes)
