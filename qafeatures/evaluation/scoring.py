"""`qafeatures.score`: a model's scores on labelled questions, which every other job agrees with."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from qafeatures.corpus import Data, Example, LabelledData, read_labelled
from qafeatures.corpus.scripts import is_unspaced
from qafeatures.evaluation.matching import match_predictions
from qafeatures.evaluation.predictions import Prediction
from qafeatures.evaluation.squad import Scorer, abstains, score_predictions


@dataclass(frozen=True)
class Scores:
    examples: list[Example]
    predictions: list[Prediction]
    scorer: Scorer
    measures: dict[str, float]
    notes: list[str]

    @property
    def f1(self) -> float:
        return self.measures["f1"]

    @property
    def exact(self) -> float:
        return self.measures["exact"]

    @cached_property
    def f1s(self) -> list[float]:
        pairs = zip(self.predictions, self.examples, strict=True)
        return [100 * self.scorer(line.answer, example).f1 for line, example in pairs]


def score(
    data: Data | LabelledData,
    predictions: Data,
    *,
    threshold: float | None = None,
    scoring: str = "auto",
    columns: Mapping[str, str] | None = None,
    prediction_columns: Mapping[str, str] | None = None,
    sheet: str | None = None,
) -> Scores:
    gold = read_labelled(data, columns, sheet)
    found, notes = match_predictions(gold.all_examples, predictions, prediction_columns)
    scorer = choose_scorer(scoring, gold.examples)
    measures = score_predictions(gold.examples, found, threshold, scorer)
    lines = [found.get(str(example.id), Prediction(None)) for example in gold.examples]
    lines = [
        x._replace(answer="") if x.answer and abstains(x.no_answer_probability, threshold) else x
        for x in lines
    ]
    return Scores(gold.examples, lines, scorer, measures, [*gold.notes, *notes])


def choose_scorer(name: str, examples: Sequence[Example]) -> Scorer:
    """Where the gold file has no passages, its answers together show the script."""
    if name == "auto" and not any(example.passage for example in examples):
        answers = " ".join(text for example in examples for text in example.answer_texts)
        return Scorer("unspaced" if is_unspaced(answers) else "squad")
    return Scorer(name)
