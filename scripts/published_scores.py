"""Our runs of the papers' own recipes, beside the published scores. write_results.py prints them.

Each score is on the questions that the paper used. One seed gives no interval over seeds, so the
interval covers only the sample of articles.

Such runs take days. Until all of a study's runs have records, its rows come from their learning
curves. This copies a study's progress into results/, whether or not it has finished:

    python -m scripts.published_scores runs/smith_full results/smith_full

Each line of curves/VARIANT.jsonl is one point of a record's `curve`, with the records' version.
"""

import argparse
import json
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import cast

import numpy as np
from more_itertools import last, only

from qafeatures.errors import refuse_newer
from qafeatures.evaluation.intervals import (
    ALPHA,
    ArticleScores,
    Estimate,
    by_article,
    fixed_difference,
)
from qafeatures.files import write_text
from qafeatures.pages.wording import interval, signed
from qafeatures.study.statistics.scores import always_abstaining, question_scores
from qafeatures.study.storage.folder import Study, StudyFolder
from qafeatures.study.storage.manifest import FORMAT_VERSION
from qafeatures.study.storage.records import ArticleSums, CurvePoint, RunRecord


@dataclass(frozen=True)
class Paper:
    authors: str
    #: What the paper scored on, and the study's evaluation sets that together make it.
    data: str
    sets: Sequence[str]
    #: The published EM and F1 of each variant.
    scores: dict[str, str]
    #: How long our runs of its recipe train.
    epochs: int
    #: A variant and its reference, if the paper makes a claim about their difference.
    contrast: tuple[str, str] | None = None


SMITH = Paper(
    "Smith",
    "16 articles of dev 2.0",
    ["validation"],
    {
        "baseline": "57.64 / 61.26",
        "exact_match": "60.41 / 63.70",
        "lemma_match": "59.44 / 62.49",
        "exact_lemma": "58.46 / 61.84",
        "pos_onehot": "56.34 / 59.75",
        "pos_embed_6": "58.36 / 61.67",
        "pos_embed_10": "56.75 / 60.22",
    },
    epochs=30,
    contrast=("exact_match", "baseline"),
)
WU = Paper(
    "Wu et al.",
    "All of dev 1.1",
    ["validation", "test"],
    {"wu": "50.6 / 64.6", "match_before_dropout": "50.6 / 64.6", "weissenborn": "65.5 / 74.9"},
    epochs=10,
)


@dataclass(frozen=True)
class RunScore:
    """What one run scores on some questions, after that many training examples."""

    examples: int
    em: float
    f1: ArticleScores

    @property
    def estimate(self) -> Estimate:
        """The F1, with its interval over articles."""
        nothing = replace(self.f1, means=np.zeros_like(self.f1.means))
        return fixed_difference(self.f1, nothing).with_interval(ALPHA)


def describe(paper: Paper, folder: Path) -> tuple[list[dict[str, str]], list[str]]:
    """A table row for each of a study's runs, and the sentences that go under the table."""
    study = StudyFolder(folder).read()
    finished = len(_curves(study, folder)) == len(study.records)
    if finished:
        scores = _final_scores(study, paper.sets)
    else:
        scores = last(_scores_by_epoch(study, folder), default={})
    rows, sentences = [], []
    for variant, score in scores.items():
        epochs = score.examples / study.manifest.training[variant].used
        so_far = f"{epochs:.0f} of {paper.epochs}"
        f1 = score.estimate
        rows.append(
            {
                "Model": f"{paper.authors}, `{variant}`",
                "Scored on": paper.data,
                "Epochs": f"{epochs:.0f}" if finished else so_far,
                "Published EM / F1": paper.scores[variant],
                "Our EM / F1": f"{score.em:.1f} / {f1.value:.1f}",
                "Interval of our F1": f"[{f1.low:.1f}, {f1.high:.1f}]",
            }
        )
    if not finished:
        sentences.append(
            "A row with fewer than all of its epochs gives the score after the last epoch that "
            "every run of its study finished."
        )
        if floor := always_abstaining(study).get(study.manifest.selection_set.name):
            sentences.append(f"Always abstaining scores {floor:.1f} F1 on those questions.")
    if paper.contrast and scores.keys() >= set(paper.contrast):
        sentences += _describe_contrast(paper, paper.contrast, study, scores, finished)
    return rows, sentences


def contrast_by_epoch(variants: tuple[str, str], folder: Path) -> list[dict[str, str]]:
    """A table row for each epoch: the F1 of a variant and of its reference, and the difference."""
    epochs = _scores_by_epoch(StudyFolder(folder).read(), folder)
    return [
        {"Epoch": str(number)}
        | {f"`{name}`": f"{scores[name].estimate.value:.1f}" for name in reversed(variants)}
        | {"Difference in F1": _difference(scores, variants)}
        for number, scores in enumerate(epochs, 1)
    ]


def _difference(scores: Mapping[str, RunScore], variants: tuple[str, str]) -> str:
    found = fixed_difference(*(scores[each].f1 for each in variants)).with_interval(ALPHA)
    return f"{signed(found.value, 1)} {interval(found.low, found.high, 1)}"


def _describe_contrast(
    paper: Paper,
    variants: tuple[str, str],
    study: Study,
    scores: Mapping[str, RunScore],
    finished: bool,
) -> list[str]:
    ours, theirs = (float(paper.scores[each].partition("/")[2]) for each in variants)
    sentences = [
        f"{'At the end' if finished else 'At that epoch'}, `{variants[0]}` minus `{variants[1]}` "
        f"is {_difference(scores, variants)} F1, where {paper.authors} ends at "
        f"{signed(ours - theirs, 1)}."
    ]
    if finished:
        held_out = study.manifest.verdict_set.name
        articles = len(set(study.questions[held_out].documents))
        sentences.append(
            f"On the {articles} articles that chose no weights, it is "
            f"{_difference(_final_scores(study, [held_out]), variants)}."
        )
    return sentences


def _final_scores(study: Study, sets: Sequence[str]) -> dict[str, RunScore]:
    """Each variant's score on these sets together, with the weights that its run chose."""
    articles = [f"{name} {each}" for name in sets for each in study.questions[name].documents]

    def scores(record: RunRecord, measure: str) -> np.ndarray:
        return np.concatenate([question_scores([record], name, measure)[0] for name in sets])

    return {
        run.variant: RunScore(
            record.examples, scores(record, "em").mean(), by_article(scores(record, "f1"), articles)
        )
        for run, record in study.records.items()
    }


def _scores_by_epoch(study: Study, folder: Path) -> list[dict[str, RunScore]]:
    """Each variant's score on the selection set, after each epoch that all have finished."""
    by_variant = {}
    for variant, curve in _curves(study, folder).items():
        epoch = study.manifest.training[variant].used
        if scores := [_score_at(point) for point in curve if point.examples % epoch == 0]:
            by_variant[variant] = scores
    epochs = zip(*by_variant.values(), strict=False)
    return [dict(zip(by_variant, scores, strict=True)) for scores in epochs]


def _score_at(point: CurvePoint) -> RunScore:
    sums = cast(ArticleSums, point.articles)
    sizes = np.array(sums.questions)
    f1 = ArticleScores(np.array([sums.f1_sums]) / sizes, sizes / sizes.sum(), sizes.sum())
    return RunScore(point.examples, point.em, f1)


def _curves(study: Study, folder: Path) -> dict[str, list[CurvePoint]]:
    """The learning curve of each variant that has been validated at least once."""
    curves = {}
    for run in study.manifest.runs:
        record = study.records.get(run)
        if curve := record.curve if record else _read_curve(_curve_path(folder, run.variant)):
            curves[run.variant] = curve
    return curves


def _curve_path(folder: Path, variant: str) -> Path:
    return folder / "curves" / f"{variant}.jsonl"


def _read_curve(path: Path) -> list[CurvePoint]:
    curve = []
    for line in map(json.loads, path.read_text("utf-8").splitlines() if path.exists() else ()):
        refuse_newer(path, line, FORMAT_VERSION)
        del line["format_version"]
        curve.append(CurvePoint.model_validate(line))
    return curve


def copy_progress(source: Path, target: Path) -> None:
    """Copy a study's manifest, questions and records, and the curve of each unfinished run."""
    from qafeatures.study.execution.worker import read_curve  # which loads PyTorch

    study = StudyFolder(source).read()
    if source.resolve() != target.resolve():
        for name in ("questions", "records"):
            if (source / name).exists():
                shutil.copytree(source / name, target / name, dirs_exist_ok=True)
        shutil.copy(source / "manifest.json", target)
    for run in study.manifest.runs:
        path = _curve_path(target, run.variant)
        if run in study.records:
            path.unlink(missing_ok=True)
        elif run_folder := only((source / "runs").glob(f"{run.variant}-seed{run.seed}-*")):
            points = (point.model_dump(exclude_none=True) for point in read_curve(run_folder))
            lines = (json.dumps({"format_version": FORMAT_VERSION} | each) for each in points)
            write_text(path, "".join(f"{line}\n" for line in lines))


def main() -> None:
    parser = argparse.ArgumentParser(description=copy_progress.__doc__)
    parser.add_argument("source", type=Path, help="the folder in which the study runs")
    parser.add_argument("target", type=Path, help="its folder in results/, which may be the same")
    args = parser.parse_args()
    copy_progress(args.source, args.target)


if __name__ == "__main__":
    main()
