"""`qafeatures.find_errors`: a model's wrong answers by kind, by slice and by feature."""

import heapq
import json
import os
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from more_itertools import always_iterable

from qafeatures import __version__, pages
from qafeatures.corpus import Data, read_labelled
from qafeatures.corpus.source import name_of
from qafeatures.error_analysis import breakdowns
from qafeatures.error_analysis.kinds import MEANINGS, JudgedAnswer, Kind, judge
from qafeatures.evaluation.intervals import few_articles_note
from qafeatures.evaluation.scoring import Scores, score
from qafeatures.evaluation.slices import matched_spans
from qafeatures.features.given import make_features
from qafeatures.files import write_text
from qafeatures.packages import FRAMEWORK, import_packages
from qafeatures.pages.passages import Piece, mark_up
from qafeatures.results import Result, Row
from qafeatures.screening.report import PAGE, require_own_folder

FORMAT_VERSION = 1
#: How many examples of each kind the page shows.
_SHOWN = 6


def find_errors(
    data: Data,
    predictions: Data,
    *,
    features: Sequence[Callable | str | Path] | None = None,
    slices: Sequence[Callable | str] = (),
    include_package: str | Sequence[str] = (),
    threshold: float | None = None,
    scoring: str = "auto",
    columns: Mapping[str, str] | None = None,
    prediction_columns: Mapping[str, str] | None = None,
    sheet: str | None = None,
) -> "ErrorAnalysis":
    """Sort a model's wrong answers by kind, and show where it fails and which features know better.

    Questions that the model was trained on are left out, if its output lines mark them.

    Args:
        data: Labelled questions: a path, a list of dicts, a DataFrame or a `datasets.Dataset`.
        predictions: A path, `{id: answer}`, or a list of output lines.
        features: Functions, names in the library or `.py` files, to try on the wrong spans. By
            default, the whole library. An empty list skips this slowest step.
        slices: More ways to group the questions. Each is a function of an `Example` that returns
            its group, "module:function", "document", or a registered `Slice`.
        include_package: Packages of your own that register slices.
        threshold: Count a line as an abstention when its `no_answer_probability` is above this.
        scoring: "squad" compares words, "unspaced" characters, and "auto" goes by the script.
        columns: The column or key of each role in `data`, where the guess is wrong.
        prediction_columns: The same for `predictions`.
        sheet: Which sheet of `data` to read, if it is a workbook.

    Returns:
        The analysis. Its `rows` are the wrong answers, each with its `kind`, and `save(folder)`
        writes the page and the JSON.

    Example:
        found = qafeatures.find_errors("dev.json", "predictions.json", features=[])
        too_long = [row for row in found.rows if row["kind"] == "too long"]
    """
    tried = None if features is None else make_features(features)
    slices = list(always_iterable(slices))
    if any(isinstance(each, str) for each in slices):
        import_packages(list(always_iterable(include_package)), but=FRAMEWORK)
    labelled = read_labelled(data, columns, sheet)
    scores = score(
        labelled,
        predictions,
        threshold=threshold,
        scoring=scoring,
        prediction_columns=prediction_columns,
    ).without_trained_questions()
    records = {x.id: record for x, record in zip(labelled.examples, labelled.records, strict=True)}
    answers = [
        judge(example, records[example.id], prediction, scores.scorer)
        for example, prediction in zip(scores.examples, scores.predictions, strict=True)
    ]
    slicings = [breakdowns.own_slicing(each, answers) for each in slices]
    few_articles = few_articles_note(each.document for each in scores.examples)
    return ErrorAnalysis(
        data=labelled.name,
        predictions=name_of(predictions, "the predictions"),
        scores=scores,
        answers=answers,
        overall=breakdowns.group("all", answers),
        kinds=breakdowns.costs_by_kind(answers),
        slices=[*slicings, *breakdowns.built_in_slicings(answers)],
        features=None if tried == [] else breakdowns.find_leads(answers, tried),
        notes=[*scores.notes, *filter(None, [few_articles])],
    )


@dataclass(frozen=True, repr=False)
class ErrorAnalysis(Result):
    """What `qafeatures.find_errors` returns.

    `rows` has one row for each wrong answer, and `to_json()` is all that errors.json holds.
    """

    #: The paths of the two inputs, or what messages call them.
    data: str
    predictions: str
    #: What `qafeatures.score` gives.
    scores: Scores
    #: Every answer, the right ones too.
    answers: list[JudgedAnswer]
    overall: breakdowns.Group
    kinds: list[breakdowns.Cost]
    slices: list[breakdowns.SlicedScores]
    #: The best first, or None if no feature was tried.
    features: list[breakdowns.Lead] | None
    notes: list[str]

    @property
    def f1(self) -> float:
        """The model's F1, from 0 to 100."""
        return self.scores.f1

    @property
    def articles(self) -> int:
        return len({each.example.document for each in self.answers})

    @property
    def rows(self) -> list[Row]:
        return [_as_row(each) for each in self.answers if each.kind]

    def to_json(self) -> dict[str, Any]:
        """The content of errors.json."""
        return {
            "qafeatures": __version__,
            "format_version": FORMAT_VERSION,
            "gold": self.data,
            "predictions": self.predictions,
            "scores": self.scores.measures,
            "articles": self.articles,
            "f1": self.overall.f1.to_json(),
            "notes": self.notes,
            "kinds": [vars(cost) | {"f1_lost": cost.f1_lost.to_json()} for cost in self.kinds],
            "slices": [
                {"title": x.title, "groups": [vars(g) | {"f1": g.f1.to_json()} for g in x.groups]}
                for x in self.slices
            ],
            "features": [vars(lead) | lead.right.to_json("right") for lead in self.features or ()],
            "errors": self.rows,
        }

    def __repr__(self) -> str:
        wrong, overall = sum(cost.errors for cost in self.kinds), self.overall
        lines = [
            f"F1 {self.f1:.2f}, exact match {overall.exact:.2f}. "
            f"Wrong: {wrong:,} of {overall.questions:,}."
        ]
        if self.kinds:
            lines += ["", f"{'Kind':<28}{'Errors':>8}{'F1 lost':>10}"]
        lines += [f"{x.kind:<28}{x.errors:>8,}{x.f1_lost.value:>10.2f}" for x in self.kinds]
        return "\n".join(lines)

    def _repr_html_(self) -> str:
        return pages.render(__package__, "notebook.html.jinja", found=self, meanings=MEANINGS)

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write report.html and errors.json into `folder`."""
        folder = Path(folder).expanduser()
        require_own_folder(folder, "errors")
        page = pages.render(
            __package__,
            "errors.html.jinja",
            found=self,
            gold_name=Path(self.data).name,
            title=Path(self.predictions).name,
            notes=[note[0].upper() + note[1:] for note in self.notes],
            meanings=MEANINGS,
            samples={cost.kind: list(self._samples(cost.kind)) for cost in self.kinds},
            fewest=breakdowns.FEWEST_QUESTIONS,
        )
        write_text(folder / "errors.json", json.dumps(self.to_json(), indent=2) + "\n")
        write_text(folder / PAGE, page)

    def _samples(self, kind: Kind) -> Iterator[tuple[JudgedAnswer, list[Piece]]]:
        """Chosen by a checksum, so that two models that make one error tend to show it both."""

        def checksum(answer: JudgedAnswer) -> int:
            return zlib.crc32(ascii(answer.example.id).encode())

        of_kind = (each for each in self.answers if each.kind == kind)
        for answer in heapq.nsmallest(_SHOWN, of_kind, checksum):
            passage = answer.example.passage
            spans = {"gold": answer.gold_span, "variant": answer.span}
            asked = matched_spans(answer.example.question, passage)
            yield answer, mark_up(passage, spans, match=asked)


def _as_row(answer: JudgedAnswer) -> Row:
    example, (start, end) = answer.example, answer.span or (None, None)
    return {
        "id": example.id,
        "kind": str(answer.kind),
        "document": example.document,
        "question": example.question,
        "gold": list(example.answer_texts),
        "answer": answer.answer,
        "start": start,
        "end": end,
        "f1": answer.f1,
    }
