"""What a study stores of its questions and its runs: enough to resume it and to compute all its
statistics. None of it is the data's text.
"""

import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Annotated, Any, ClassVar, Self

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from qafeatures.corpus import Example, read_examples, scorable
from qafeatures.errors import UserError
from qafeatures.evaluation.scoring import score
from qafeatures.evaluation.slices import question_traits
from qafeatures.evaluation.squad import DEFAULT_SCORER, Scorer
from qafeatures.study.storage.manifest import (
    Flags,
    Hash,
    Minutes,
    Score,
    Stored,
    StudyRun,
)

_F1s = list[Annotated[int | float, Field(ge=0, le=100)]]


class StoredColumns(Stored):
    """Stored lists of equal length, with one entry for each question or article."""

    #: The fields that are not such lists.
    OTHER_FIELDS: ClassVar[tuple[str, ...]] = ()

    def _columns(self) -> dict[str, Sequence[Any]]:
        return {name: x for name, x in self if x is not None and name not in self.OTHER_FIELDS}

    @model_validator(mode="after")
    def _check(self) -> Self:
        if len(set(map(len, self._columns().values()))) > 1:
            raise ValueError("the columns differ in length")
        return self

    def only(self, positions: Sequence[int]) -> Self:
        """Keep only the entries at these positions."""
        kept: dict[str, Sequence[Any]] = {}
        for name, column in self._columns().items():
            picked = [column[position] for position in positions]
            kept[name] = "".join(picked) if isinstance(column, str) else picked
        return self.model_copy(update=kept)


class Questions(StoredColumns):
    """An evaluation set without its text: one entry for each labelled question, in order."""

    ids: Annotated[list[str], Field(min_length=1)]
    #: Articles are numbered in the order of their first questions.
    documents: list[NonNegativeInt]
    question_words: list[str]
    #: Words in the first gold answer, and 0 for an unanswerable question.
    answer_lengths: list[NonNegativeInt]
    #: The percentage of the question's content words that are in the passage.
    overlaps: list[Annotated[int, Field(ge=0, le=100)]]


class Slicing(StoredColumns):
    """A grouping of the questions that is stored, since it needs their text or a feature."""

    title: str
    #: The variants whose contrasts this concerns. With none, it concerns them all.
    variants: list[str] = []
    groups: list[str]
    #: Each question's place in `groups`, or -1 if it is in none.
    members: list[Annotated[int, Field(ge=-1)]]

    OTHER_FIELDS = ("title", "variants", "groups")


class Slicings(Stored):
    """The file of the verdict set's stored groupings."""

    slicings: list[Slicing]


def read_scored(path: str) -> list[Example]:
    """Read an evaluation set's labelled questions, which are the ones that records answer."""
    return scorable(read_examples(path))[0]


def describe_questions(examples: Sequence[Example]) -> Questions:
    """Reduce examples to what the statistics need of them."""
    numbers: dict[str, int] = {}
    return Questions(
        ids=[str(example.id) for example in examples],
        documents=[numbers.setdefault(example.document, len(numbers)) for example in examples],
        **question_traits(examples)._asdict(),
    )


class StoredAnswers(StoredColumns):
    """One run's results on one evaluation set, in the order of its `Questions`."""

    em: Flags
    f1: _F1s
    avna: Flags
    #: The answer is `passage[start:start + length]`. Both are 0 where none was given.
    starts: list[NonNegativeInt]
    lengths: list[NonNegativeInt]
    #: The positions of the questions that gave an error. They count as wrong.
    errors: list[NonNegativeInt] = []
    #: F1 with abstaining turned off, where the set has unanswerable questions. A user's own
    #: predictor does not give it.
    forced_f1: _F1s | None = None

    OTHER_FIELDS = ("errors",)

    def only(self, positions: Sequence[int]) -> Self:
        failed = set(self.errors)
        errors = [new for new, old in enumerate(positions) if old in failed]
        return super().only(positions).model_copy(update={"errors": errors})


class ArticleSums(StoredColumns):
    """One entry for each article that a validation covered, in the order of their names."""

    f1_sums: list[float]
    questions: list[PositiveInt]


class CurvePoint(Stored):
    """One validation on the selection set. The costs count from the start of training."""

    examples: NonNegativeInt
    minutes: Minutes
    em: Score
    f1: Score
    avna: Score
    loss: float | None = None
    #: F1 by article, if the model reports it.
    articles: ArticleSums | None = None
    #: The same for the answerable questions with abstaining turned off, where some are not.
    answerable: ArticleSums | None = None

    @property
    def answerable_f1(self) -> float | None:
        sums = self.answerable
        return sum(sums.f1_sums) / sum(sums.questions) if sums else None


class RunRecord(Stored):
    """A finished run. A rescored run has no curve, and its minutes are those of scoring."""

    run: StudyRun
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
    answers: dict[str, StoredAnswers]
    #: The distinct questions trained on, where `examples` counts every pass over them.
    training_questions: NonNegativeInt | None = None
    #: The most memory that the run's process held, in bytes.
    peak_memory: NonNegativeInt | None = None
    #: The no-answer threshold behind `answers`, if the selection set chose it and not the config.
    chosen_threshold: Annotated[float, Field(ge=0, le=1)] | None = None
    #: How answers were compared with the gold ones, as `model.scoring` names it.
    scoring: str = DEFAULT_SCORER.name
    #: The key of the run folder, where it is not the one that `config` and `data_hashes` give.
    model_key: Hash | None = None
    #: A sentence that the report must show beside this run's results.
    caveat: str | None = None

    def lacks_hash(self, role: str) -> bool:
        """Whether its config names the code behind a role such as "code.NAME", with no hash."""
        name = json.dumps(role.partition(".")[2])
        return role not in self.data_hashes and name in json.dumps(self.config)


class StartingModel(Stored):
    """The scores of the model that a study fine-tunes, from its own untouched answers."""

    name: str
    key: Hash
    #: By the name of the evaluation set.
    answers: dict[str, StoredAnswers]
    #: A sentence that the report must show beside these scores.
    caveat: str | None = None


class Failure(Stored):
    """Why a run's last attempt failed."""

    run: StudyRun
    message: str


class Timing(Stored):
    """Prediction time for one question, in a process that also timed the reference."""

    #: A hash of the two rows' run keys, by which a stale timing is recognised.
    key: Hash
    milliseconds: PositiveFloat
    reference_milliseconds: PositiveFloat | None = None
    device: str


class Timings(Stored):
    """The file of prediction times."""

    #: By variant.
    timings: dict[str, Timing]


def score_lines(
    examples: Sequence[Example],
    lines: Iterable[Mapping[str, Any]],
    scorer: Scorer = DEFAULT_SCORER,
    threshold: float | None = None,
) -> StoredAnswers:
    """Score a model's output lines as `qafeatures.score` does, and keep the answers' spans.

    Args:
        examples: The questions, each of which must have a line.
        lines: The output lines, in any order.
        scorer: How an answer is compared with the gold ones.
        threshold: Count a line as an abstention if its `no_answer_probability` is above this.
    """
    by_id = {str(line.get("id")): line for line in lines}
    if absent := [example.id for example in examples if str(example.id) not in by_id]:
        raise UserError(
            f"{len(absent):,} of {len(examples):,} questions have no prediction, such as "
            f"{absent[0]!r}. A study scores every question, so its evaluation may filter none out."
        )
    ordered = [by_id[str(example.id)] for example in examples]
    scores = score(examples, ordered, threshold=threshold, scoring=scorer.name)
    spans = []
    for example, line, scored in zip(examples, ordered, scores.predictions, strict=True):
        start, end = (line["start"], line["end"]) if scored.answer else (0, 0)
        if scored.answer and example.passage[start:end] != line["answer"]:
            raise UserError(
                f"the answer for {example.id!r} is not the passage's text from {start} to {end}. "
                "A study needs a predictor that gives character offsets into the passage."
            )
        spans.append((start, end))
    f1s = [round(float(f1), 4) for f1 in scores.f1s]
    return StoredAnswers(
        em="".join(str(int(each.exact)) for each in scores.answer_scores),
        f1=[int(f1) if f1.is_integer() else f1 for f1 in f1s],
        avna="".join(str(int(each.avna)) for each in scores.answer_scores),
        starts=[start for start, _ in spans],
        lengths=[end - start for start, end in spans],
        errors=[n for n, scored in enumerate(scores.predictions) if scored.answer is None],
    )
