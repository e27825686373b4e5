"""Our runs of the papers' own recipes, beside the published scores. write_results.py prints them.

Each score is on the questions that the paper used. One seed gives no interval over seeds, so the
interval covers only the sample of articles.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from qafeatures.evaluation.intervals import ALPHA, mean_score
from qafeatures.study.statistics.scores import question_scores
from qafeatures.study.storage.folder import Study


class Paper(NamedTuple):
    authors: str
    #: What the paper scored on, and the study's evaluation sets that together make it.
    data: str
    sets: Sequence[str]
    #: The published EM and F1 of each variant.
    scores: dict[str, str]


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
)
WU = Paper(
    "Wu et al.",
    "All of dev 1.1",
    ["validation", "test"],
    {"wu": "50.6 / 64.6", "match_before_dropout": "50.6 / 64.6", "weissenborn": "65.5 / 74.9"},
)


def rows(paper: Paper, study: Study) -> Iterator[dict[str, str]]:
    """One table row for each finished run."""
    articles = [f"{name} {each}" for name in paper.sets for each in study.questions[name].documents]
    for run, record in study.records.items():
        em, f1 = (
            np.concatenate([question_scores([record], name, measure)[0] for name in paper.sets])
            for measure in ("em", "f1")
        )
        score = mean_score(f1, articles, ALPHA)
        yield {
            "Model": f"{paper.authors}, `{run.variant}`",
            "Scored on": paper.data,
            "Epochs": f"{record.examples / record.training_questions:.0f}",
            "Published EM / F1": paper.scores[run.variant],
            "Our EM / F1": f"{em.mean():.1f} / {score.value:.1f}",
            "Interval of our F1": f"[{score.low:.1f}, {score.high:.1f}]",
        }
