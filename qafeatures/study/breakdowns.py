"""Each variant's F1 by kind of question. These describe, and carry no intervals or verdicts."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from qafeatures.study.analysis import question_scores
from qafeatures.study.folder import Study
from qafeatures.study.records import Questions

#: Each group's name, and the smallest value in it.
_LENGTHS = {"1 word": 1, "2 words": 2, "3 to 4": 3, "5 to 8": 5, "9 or more": 9}
_OVERLAPS = {"under 50%": 0, "50 to 74%": 50, "75 to 99%": 75, "100%": 100}


@dataclass(frozen=True)
class Breakdown:
    title: str
    #: The number of questions in each group that has any.
    groups: dict[str, int]
    #: By variant, then by group: the mean over seeds.
    f1: dict[str, dict[str, float]]


def break_down(study: Study) -> list[Breakdown]:
    set_name = study.manifest.verdict_set.name
    scores = {
        variant.name: question_scores(records, set_name).mean(axis=0)
        for variant in study.manifest.variants
        if (records := study.records_of(variant.name))
    }
    breakdowns = []
    for title, groups in _groupings(study.questions[set_name]).items():
        masks = {name: mask for name, mask in groups.items() if mask.any()}
        f1 = {
            variant: {name: float(row[mask].mean()) for name, mask in masks.items()}
            for variant, row in scores.items()
        }
        if masks and f1:
            sizes = {name: int(mask.sum()) for name, mask in masks.items()}
            breakdowns.append(Breakdown(title, sizes, f1))
    return breakdowns


def _groupings(questions: Questions) -> dict[str, dict[str, np.ndarray]]:
    words, lengths = np.array(questions.question_words), np.array(questions.answer_lengths)
    commonest = Counter(questions.question_words).most_common()
    return {
        "Question word": {word: words == word for word, _ in commonest},
        "Answer length": _bins(questions.answer_lengths, _LENGTHS),
        "Answerability": {"answerable": lengths > 0, "unanswerable": lengths == 0},
        "Question-passage overlap": _bins(questions.overlaps, _OVERLAPS),
    }


def _bins(values: Sequence[int], floors: dict[str, int]) -> dict[str, np.ndarray]:
    numbers = np.digitize(values, list(floors.values()))
    return {name: numbers == number for number, name in enumerate(floors, start=1)}
