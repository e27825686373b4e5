"""What a run leaves behind: enough to resume a study and to compute all its statistics."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Annotated, Any, Self

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from qafeatures.corpus import Example
from qafeatures.errors import UserError
from qafeatures.evaluation.squad import DEFAULT_SCORER, Scorer
from qafeatures.study.storage.fields import Flags, Hash, Minutes, Score, Stored, require_same_length
from qafeatures.study.storage.manifest import Run

_F1s = list[Annotated[int | float, Field(ge=0, le=100)]]


class Answers(Stored):
    """One run's results on one evaluation set, in the order of its `Questions`."""

    em: Flags
    f1: _F1s
    avna: Flags
    #: The answer is `passage[start:start + length]`. Both are 0 where none was given.
    starts: list[NonNegativeInt]
    lengths: list[NonNegativeInt]
    #: The positions of the questions that gave an error. They count as wrong.
    errors: list[NonNegativeInt] = []
    #: F1 with abstaining turned off, where the set has unanswerable questions. Older records, and
    #: those of a user's own predictor, lack it.
    forced_f1: _F1s | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        require_same_length(self.em, self.f1, self.avna, self.starts, self.lengths)
        if self.forced_f1 is not None:
            require_same_length(self.f1, self.forced_f1)
        return self


class ArticleSums(Stored):
    """One entry for each article that a validation covered, in the order of their names."""

    f1_sums: list[float]
    questions: list[PositiveInt]

    @model_validator(mode="after")
    def _check(self) -> Self:
        require_same_length(self.f1_sums, self.questions)
        return self


class CurvePoint(Stored):
    """One validation on the selection set. The costs count from the start of training."""

    examples: NonNegativeInt
    minutes: Minutes
    em: Score
    f1: Score
    avna: Score
    loss: float | None = None
    #: Format 1 did not keep these.
    articles: ArticleSums | None = None
    #: The same for the answerable questions with abstaining turned off, where some are not.
    answerable: ArticleSums | None = None

    @property
    def answerable_f1(self) -> float | None:
        sums = self.answerable
        return sum(sums.f1_sums) / sum(sums.questions) if sums else None


class RunRecord(Stored):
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
    #: The distinct questions trained on, where `examples` counts every pass over them.
    training_questions: NonNegativeInt | None = None
    #: The most memory that the run's process held, in bytes.
    peak_memory: NonNegativeInt | None = None
    #: Whether the run is older than the hashes of the user's code, and was given them on trust.
    code_assumed: bool = False
    #: The no-answer threshold behind `answers`, if the selection set chose it and not the config.
    chosen_threshold: Annotated[float, Field(ge=0, le=1)] | None = None
    #: As `model.scoring` names it. Formats 1 and 2 have none: their default was "squad", and they
    #: took a question with no label for an unanswerable one.
    scoring: str | None = None


class StartingModel(Stored):
    """The model that a study fine-tunes, untouched, and decoded as the baseline is."""

    name: str
    key: Hash
    #: By the name of the evaluation set.
    answers: dict[str, Answers]


class Failure(Stored):
    run: Run
    message: str


class Timing(Stored):
    """Milliseconds a question, from raw text. Both figures come from one process."""

    #: Of the runs that stand for the variant and its reference, so that a stale timing is known.
    key: Hash
    milliseconds: PositiveFloat
    reference_milliseconds: PositiveFloat | None = None
    device: str


class Timings(Stored):
    #: By variant.
    timings: dict[str, Timing]


def score_lines(
    examples: Sequence[Example], lines: Iterable[Mapping[str, Any]], scorer: Scorer = DEFAULT_SCORER
) -> Answers:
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
        scores.append(scorer(answer, example))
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
