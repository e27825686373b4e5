"""The model that a fine-tuning study starts from, and what training did to it."""

from dataclasses import dataclass

from qafeatures.evaluation.intervals import lead_over
from qafeatures.evaluation.verdicts import ALPHA
from qafeatures.study.statistics.scores import MEASURES, article_scores, question_scores
from qafeatures.study.statistics.standing import Standing
from qafeatures.study.storage.manifest import Row


@dataclass(frozen=True)
class Gain:
    """A row's F1 on the verdict set minus the starting model's. The interval is uncorrected."""

    variant: str
    size: int | None
    difference: float
    low: float | None
    high: float | None

    @property
    def row(self) -> Row:
        return Row(self.variant, self.size)


@dataclass(frozen=True)
class Start:
    name: str
    #: On the verdict set.
    f1: float
    #: By evaluation set, then by measure.
    scores: dict[str, dict[str, float]]
    #: For each row that starts from this model and has a finished run.
    gains: list[Gain]


def starting_model(standing: Standing) -> Start | None:
    study, manifest, model = standing.study, standing.study.manifest, standing.study.starting_model
    if model is None:
        return None
    judged = manifest.verdict_set.name
    scores = {
        name: {each: float(question_scores([model], name, each).mean()) for each in MEASURES}
        for name in study.questions
    }
    untouched, gains = article_scores(study, [model], judged), []
    starts = {each.name: manifest.variant(each.trained).starts_from for each in manifest.variants}
    baseline = next(each.name for each in manifest.variants if each.reference is None)
    for row in standing.rows:
        if starts[row.variant] == starts[baseline] and (records := standing.records(row)):
            runs = article_scores(study, records, judged)
            sampled = len(runs.weights) > 1
            low, high = lead_over(runs, untouched).interval(ALPHA) if sampled else (None, None)
            gains.append(Gain(*row, float(runs.runs.mean() - untouched.runs[0]), low, high))
    return Start(model.name, scores[judged]["f1"], scores, gains)
