"""`qafeatures.compare`: the paired difference between two models' answers, with its interval."""

import json
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from qafeatures.corpus import Data, LabelledData, read_labelled
from qafeatures.errors import UserError
from qafeatures.evaluation.intervals import ALPHA, Estimate, few_articles_note, mean_difference
from qafeatures.evaluation.predictions import AbsentColumn, PredictionTable
from qafeatures.evaluation.scoring import Scores, html_with_notes, labelled_notes, score_table
from qafeatures.files import write_outputs
from qafeatures.results import Result, Row

#: Each measure's key in the JSON, and its name in a sentence.
_MEASURES = {"f1": "F1", "exact": "Exact match", "AvNA": "AvNA"}


def compare(
    data: Data | LabelledData,
    a: Data,
    b: Data,
    *,
    scoring: str = "auto",
    columns: Mapping[str, str] | None = None,
    prediction_columns: Mapping[str, str] | None = None,
    sheet: str | None = None,
) -> "ScoreComparison":
    """Give the difference between two models' scores, B minus A, with a 95% interval.

    The interval covers the sample of questions, clustered by article. It does not cover training
    again with another seed, which takes a study.

    Args:
        data: The labelled questions, in any form that `score` takes.
        a: The reference's predictions, in any form that `score` takes.
        b: The predictions to compare with them.
        scoring: "squad" compares words, and "unspaced" characters. With "auto", each passage's
            script decides.
        columns: The data's column for each role that is not guessed, as in `{"passage": "story"}`.
        prediction_columns: The same for the predictions. One of the two may lack these columns.
        sheet: Which sheet to read, if `data` is a workbook.

    Returns:
        A `ScoreComparison`. Its `f1` and `exact` are differences with a `value`, `low` and `high`,
        its `a` and `b` are each side's `Scores`, and its `rows` hold one measure each.

    Example:
        >>> rows = [
        ...     {"context": "Ann rowed home.", "question": "Who rowed?", "answer": "Ann"},
        ...     {"context": "Ivo sold figs.", "question": "Who sold figs?", "answer": "Ivo"},
        ... ]
        >>> compare(rows, ["Ann", "figs"], ["Ann", "Ivo"]).f1.value
        50.0
    """
    gold = read_labelled(data, columns, sheet)
    documents = [example.document for example in gold.examples]
    if len(documents) < 2:
        raise UserError(f"{gold.name} has one question with a label, and an interval needs more.")
    if len(set(documents)) == 1 and not any(example.passage for example in gold.examples):
        raise UserError(
            f"{gold.name} has no passages or titles, so the questions cannot be grouped by "
            "article. Give the data that the predictions were made from."
        )
    tables, notes = _read_both(gold, {"A": a, "B": b}, prediction_columns)
    first, second = (score_table(gold, table, scoring=scoring) for table in tables)
    all_notes = [*first.notes, *second.notes, *notes, few_articles_note(documents)]
    return ScoreComparison(first, second, [note for note in dict.fromkeys(all_notes) if note])


def _read_both(
    gold: LabelledData, sources: Mapping[str, Data], columns: Mapping[str, str] | None
) -> tuple[list[PredictionTable], list[str]]:
    """The two tables, and a note if the named columns are those of one of them alone."""
    tables, notes, lacking = [], [], None
    for name, source in sources.items():
        source = list(source) if isinstance(source, Iterator) else source  # it may be read twice
        try:
            tables.append(PredictionTable(source, columns, gold.all_examples, name))
        except AbsentColumn as error:
            if lacking:
                raise lacking from None
            lacking = error
            try:
                tables.append(PredictionTable(source, None, gold.all_examples, name))
            except UserError as unnamed:
                raise UserError(f"{error} Without the names: {unnamed}") from None
            notes.append(f"{tables[-1].name} lacks the named columns, so the usual ones are read.")
    return tables, notes


@dataclass(frozen=True, repr=False)
class ScoreComparison(Result):
    """What `qafeatures.compare` returns. Each difference is B minus A, in points."""

    a: Scores
    b: Scores
    #: What was left out or counted as wrong, and whether the articles are too few.
    notes: list[str]

    @property
    def f1(self) -> Estimate:
        return self._difference("f1")

    @property
    def exact(self) -> Estimate:
        return self._difference("exact")

    @property
    def rows(self) -> list[Row]:
        """For F1, exact match and AvNA: both scores, their difference and its interval."""
        return [
            {"measure": key, "a": self.a.averages[key], "b": self.b.averages[key]}
            | self._difference(key).to_json("difference")
            for key in _MEASURES
        ]

    @property
    def warnings(self) -> list[str]:
        """Why the differences may not hold for new questions."""
        return [*filter(None, [self.a.training_warning("A"), self.b.training_warning("B")])]

    def to_json(self) -> str:
        """The text that `qafeatures compare` prints."""
        measures = {row.pop("measure"): row for row in self.rows}
        documents = [example.document for example in self.a.examples]
        counts = {"questions": len(documents), "articles": len(set(documents))}
        return json.dumps(counts | measures, indent=2)

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write `comparison.json`, which holds what `qafeatures compare` prints."""
        path = Path(folder, "comparison.json").expanduser()
        write_outputs({path: self.to_json() + "\n"}, "compare")

    def __repr__(self) -> str:
        lines = [
            f"{_MEASURES[row['measure']]}: A {row['a']:.2f}, B {row['b']:.2f}, difference "
            f"{row['difference']:+.2f} [{row['low']:+.2f}, {row['high']:+.2f}]"
            for row in self.rows
        ]
        return "\n".join([self._caption(), *lines, *labelled_notes(self.notes, self.warnings)])

    def _repr_html_(self) -> str:
        notes = labelled_notes(self.notes, self.warnings)
        return html_with_notes(self.rows, [self._caption(), *notes])

    def _caption(self) -> str:
        return f"B minus A on {len(self.a.examples):,} questions, with 95% intervals over articles"

    def _difference(self, key: str) -> Estimate:
        before, after = (
            [100 * getattr(each, key.lower()) for each in side.answer_scores]
            for side in (self.a, self.b)
        )
        return mean_difference(after, before, [x.document for x in self.a.examples], ALPHA)
