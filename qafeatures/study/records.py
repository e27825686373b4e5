"""What a study stores: its manifest, its questions, and a record or a failure for each run.

These are enough to resume a study and to compute all its statistics. They hold no weights and
none of the data's text. Scores run from 0 to 100. `folder.StudyFolder` reads and writes them.
"""

import hashlib
import json
import os
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt, model_validator

from qafeatures.corpus import Example
from qafeatures.errors import UserError
from qafeatures.evaluation import traits
from qafeatures.evaluation.squad import score_answer

FORMAT_VERSION = 1

Score = Annotated[float, Field(ge=0, le=100)]
Minutes = Annotated[float, Field(ge=0, allow_inf_nan=False)]
Hash = Annotated[str, Field(pattern="^[0-9a-f]{64}$")]
#: One character for each question, which is far shorter than a JSON list.
Flags = Annotated[str, Field(pattern="^[01]*$")]


def file_hash(path: str | os.PathLike[str]) -> str:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def run_key(config: Mapping[str, Any], data_hashes: Mapping[str, str]) -> str:
    """A hash of all that decides a run's result.

    For records to move between machines, leave paths and devices out of `config`, and name the
    entries of `data_hashes` by their roles.
    """
    return hashlib.sha256(json.dumps([config, data_hashes], sort_keys=True).encode()).hexdigest()


class Stored(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class Variant(Stored):
    name: Annotated[str, Field(min_length=1)]
    #: The variant that this one is compared with, or None for a baseline.
    reference: str | None = None
    #: The variant whose trained models this one only decodes differently, seed for seed.
    rescores: str | None = None
    description: str = ""


class EvaluationSet(Stored):
    name: str
    #: As the study file gave it. Only the report's sample questions need the file.
    path: str
    sha256: Hash
    #: The selection set picks checkpoints and draws the curves. Held-out sets do neither.
    role: Literal["selection", "held_out"]


class Run(Stored):
    variant: str
    seed: int
    key: Hash


class Manifest(Stored):
    name: str
    description: str = ""
    variants: Annotated[list[Variant], Field(min_length=1)]
    seeds: list[int]
    #: A difference in F1 that is surely smaller than this is negligible.
    margin: Score
    #: The F1 on the selection set that runs race to, or None for each reference's final one.
    target: Score | None = None
    evaluation_sets: list[EvaluationSet]
    runs: list[Run]

    @property
    def selection_set(self) -> EvaluationSet:
        return next(found for found in self.evaluation_sets if found.role == "selection")

    @property
    def verdict_set(self) -> EvaluationSet:
        """The first held-out set, or the selection set when there is none."""
        held_out = (found for found in self.evaluation_sets if found.role == "held_out")
        return next(held_out, self.selection_set)

    @model_validator(mode="after")
    def _check(self) -> Self:
        names = [variant.name for variant in self.variants]
        _require_distinct("variant", names)
        _require_distinct("evaluation set", [found.name for found in self.evaluation_sets])
        _require_distinct("run", [(run.variant, run.seed) for run in self.runs])
        if sum(found.role == "selection" for found in self.evaluation_sets) != 1:
            raise ValueError("exactly one evaluation set must be the selection set")
        for variant in self.variants:
            for other in (variant.reference, variant.rescores):
                if other is not None and (other == variant.name or other not in names):
                    raise ValueError(f"{variant.name!r} names {other!r}, which is no other variant")
        rescored = {variant.name for variant in self.variants if variant.rescores}
        if chained := rescored & {variant.rescores for variant in self.variants}:
            raise ValueError(f"{min(chained)!r} trains no model, so it cannot be rescored")
        for run in self.runs:
            if run.variant not in names or run.seed not in self.seeds:
                raise ValueError(f"the study has no variant {run.variant!r} with seed {run.seed}")
        return self


class Questions(Stored):
    """An evaluation set without its text: one entry for each question, in the file's order."""

    ids: Annotated[list[str], Field(min_length=1)]
    #: Articles are numbered in the order of their first questions.
    documents: list[NonNegativeInt]
    question_words: list[str]
    #: Words in the first gold answer, and 0 for an unanswerable question.
    answer_lengths: list[NonNegativeInt]
    #: The percentage of the question's content words that are in the passage.
    overlaps: list[Annotated[int, Field(ge=0, le=100)]]

    @model_validator(mode="after")
    def _check(self) -> Self:
        _require_same_length(
            self.ids, self.documents, self.question_words, self.answer_lengths, self.overlaps
        )
        return self


class Answers(Stored):
    """One run's results on one evaluation set, in the order of its `Questions`."""

    em: Flags
    f1: list[Annotated[int | float, Field(ge=0, le=100)]]
    avna: Flags
    #: The answer is `passage[start:start + length]`. Both are 0 where none was given.
    starts: list[NonNegativeInt]
    lengths: list[NonNegativeInt]
    #: The positions of the questions that gave an error. They count as wrong.
    errors: list[NonNegativeInt] = []

    @model_validator(mode="after")
    def _check(self) -> Self:
        _require_same_length(self.em, self.f1, self.avna, self.starts, self.lengths)
        return self


class CurvePoint(Stored):
    """One validation on the selection set. The costs count from the start of training."""

    examples: NonNegativeInt
    minutes: Minutes
    em: Score
    f1: Score
    avna: Score
    loss: float | None = None


class Record(Stored):
    """A finished run. A rescored one gives its own minutes, no examples and no curve."""

    run: Run
    config: dict[str, Any]
    #: The SHA-256 of each input file, by its role, such as "train" or "vectors".
    data_hashes: dict[str, str]
    #: Library versions, by package name.
    versions: dict[str, str]
    device: str
    #: The number of trainable parameters.
    parameters: NonNegativeInt
    examples: NonNegativeInt
    minutes: Minutes
    curve: list[CurvePoint]
    #: By the name of the evaluation set.
    answers: dict[str, Answers]


class Failure(Stored):
    run: Run
    message: str


def describe_questions(examples: Sequence[Example]) -> Questions:
    numbers: dict[str, int] = {}
    passages = {example.passage for example in examples}
    words = {passage: traits.content_words(passage) for passage in passages}
    return Questions(
        ids=[str(example.id) for example in examples],
        documents=[numbers.setdefault(example.document, len(numbers)) for example in examples],
        question_words=[traits.question_word(example.question) for example in examples],
        answer_lengths=[
            max(1, len(example.answer_texts[0].split())) if example.answer_texts else 0
            for example in examples
        ],
        overlaps=[traits.overlap(example.question, words[example.passage]) for example in examples],
    )


def score_lines(examples: Sequence[Example], lines: Iterable[Mapping[str, Any]]) -> Answers:
    """Score the predictor's output lines, given in any order. Every question needs its line."""
    by_id = {str(line.get("id")): line for line in lines}
    if absent := [example.id for example in examples if str(example.id) not in by_id]:
        raise UserError(
            f"{len(absent):,} of {len(examples):,} questions have no prediction, such as "
            f"{absent[0]!r}. A study scores every question, so its evaluation may filter none out."
        )
    scores, spans, errors = [], [], []
    for position, example in enumerate(examples):
        line = by_id[str(example.id)]
        answer = None if "error" in line else line["answer"]
        start, end = (line["start"], line["end"]) if answer else (0, 0)
        if answer is None:
            errors.append(position)
        elif example.passage[start:end] != answer:
            raise UserError(
                f"the answer for {example.id!r} is not the passage's text from {start} to {end}. "
                "A study needs a predictor that gives character offsets into the passage."
            )
        scores.append(score_answer(answer, example.answer_texts))
        spans.append((start, end))
    f1s = [round(100 * score.f1, 4) for score in scores]
    return Answers(
        em="".join(str(int(score.exact)) for score in scores),
        f1=[int(f1) if f1.is_integer() else f1 for f1 in f1s],
        avna="".join(str(int(score.avna)) for score in scores),
        starts=[start for start, _ in spans],
        lengths=[end - start for start, end in spans],
        errors=errors,
    )


def _require_distinct(kind: str, values: Sequence[object]) -> None:
    for value, count in Counter(values).items():
        if count > 1:
            raise ValueError(f"the {kind} {value!r} is listed {count} times")


def _require_same_length(*columns: Sequence[object]) -> None:
    if len(set(map(len, columns))) > 1:
        raise ValueError("the columns differ in length")
