"""A study's results, gathered: each variant's scores, and the verdict on each contrast."""

from dataclasses import dataclass

from qafeatures.evaluation.intervals import ALPHA, Verdict, lead_over
from qafeatures.study.statistics.comparisons import (
    SPEEDS,
    Comparison,
    Contrast,
    RowDifference,
    all_comparisons,
    contrast,
)
from qafeatures.study.statistics.scores import (
    MEASURES,
    always_abstaining,
    article_scores,
    question_scores,
)
from qafeatures.study.statistics.standing import Standing
from qafeatures.study.statistics.variants import VariantResult, summarize_variant
from qafeatures.study.storage.folder import Study
from qafeatures.study.storage.manifest import StudyRow


@dataclass(frozen=True)
class StartingScores:
    """The scores of the model that a study fine-tunes, and how the trained rows compare."""

    name: str
    #: F1 on the verdict set.
    f1: float
    #: By evaluation set, then by measure.
    scores: dict[str, dict[str, float]]
    #: The F1 on the verdict set minus this model's, with an uncorrected interval, for each row that
    #: starts from this model and has a finished run.
    gains: list[RowDifference]


@dataclass(frozen=True)
class StudyAnalysis:
    """Everything that the statistics say of a study. The report only presents it."""

    study: Study
    #: These two hold the rows at every size, from the smallest.
    all_variants: list[VariantResult]
    all_contrasts: list[Contrast]
    #: A verdict for every row, test set and metric, the contrasts themselves included.
    comparisons: list[Comparison]
    standing: Standing
    starting_model: StartingScores | None

    @property
    def variants(self) -> list[VariantResult]:
        """The rows at the largest training size."""
        return [each for each in self.all_variants if each.size == self.study.manifest.largest_size]

    @property
    def contrasts(self) -> list[Contrast]:
        """The contrasts at the largest training size."""
        largest = self.study.manifest.largest_size
        return [each for each in self.all_contrasts if each.size == largest]

    @property
    def has_verdicts(self) -> bool:
        """Whether any contrast has an interval, which takes two seeds on each side."""
        return any(each.verdict for each in self.all_contrasts)

    @property
    def times_compare(self) -> bool:
        """Whether all the learning curves come from one kind of device, thread count and torch."""
        records = (r for each in self.variants for r in self.standing.records(each.row) if r.curve)
        return len({(record.device, record.versions.get("torch")) for record in records}) < 2

    @property
    def always_abstaining(self) -> dict[str, float]:
        """The F1 of a model that never answers, on each set that has unanswerable questions."""
        return always_abstaining(self.study)

    def contrast_of(self, variant: str, size: int | None = None) -> Contrast | None:
        """A variant's contrast at one size, by default the largest. A baseline has none."""
        row = StudyRow(variant, size or self.study.manifest.largest_size)
        return next((found for found in self.all_contrasts if found.row == row), None)

    def comparisons_of(self, row: StudyRow) -> list[Comparison]:
        return [found for found in self.comparisons if found.row == row]

    def comparison(self, row: StudyRow, set_name: str, metric: str) -> Comparison | None:
        found = (c for c in self.comparisons_of(row) if (c.set, c.metric) == (set_name, metric))
        return next(found, None)

    def main_comparison(self, row: StudyRow, metric: str = "f1") -> Comparison | None:
        """A row's comparison on the verdict set or, for learning speed, on the selection set."""
        manifest = self.study.manifest
        judged = manifest.selection_set if metric in SPEEDS else manifest.verdict_set
        return self.comparison(row, judged.name, metric)

    def opposed(self, row: StudyRow) -> list[Comparison]:
        """A final score on which the row helps and one on which it hurts, or an empty list."""
        final = [c for c in reversed(self.comparisons_of(row)) if c.metric not in SPEEDS]
        firsts = {found.verdict: found for found in final}
        both = [firsts[verdict] for verdict in (Verdict.HELPS, Verdict.HURTS) if verdict in firsts]
        return both if len(both) == 2 else []


def analyse(study: Study) -> StudyAnalysis:
    """Compute a study's results from the runs that have finished and count."""
    standing = Standing(study)
    variants = [summarize_variant(standing, row) for row in standing.rows]
    contrasts = [contrast(standing, row) for row in standing.contrasts]
    comparisons = [found for each in contrasts for found in all_comparisons(standing, each)]
    return StudyAnalysis(
        study, variants, contrasts, comparisons, standing, _starting_scores(standing)
    )


def _starting_scores(standing: Standing) -> StartingScores | None:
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
            gain = float(runs.runs.mean() - untouched.runs[0])
            gains.append(RowDifference(**row._asdict(), difference=gain, low=low, high=high))
    return StartingScores(model.name, scores[judged]["f1"], scores, gains)
