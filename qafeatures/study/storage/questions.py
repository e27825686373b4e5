"""An evaluation set without its text."""

from collections.abc import Sequence
from typing import Annotated, Self

from pydantic import Field, NonNegativeInt, model_validator

from qafeatures.corpus import Example, read_examples, scorable
from qafeatures.evaluation import traits
from qafeatures.study.storage.fields import Stored, require_same_length


class Questions(Stored):
    """One entry for each labelled question of the set, in the order of its file."""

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
        require_same_length(
            self.ids, self.documents, self.question_words, self.answer_lengths, self.overlaps
        )
        return self


class Slicing(Stored):
    """One way to group the questions that takes their text, or a feature, to work out."""

    title: str
    #: The variants whose contrasts this concerns. With none, it concerns them all.
    variants: list[str] = []
    groups: list[str]
    #: Each question's place in `groups`, or -1 if it is in none.
    members: list[Annotated[int, Field(ge=-1)]]


class Slicings(Stored):
    slicings: list[Slicing]


def read_scored(path: str) -> list[Example]:
    """The questions of an evaluation set that its records answer, in their order."""
    return scorable(read_examples(path))[0]


def describe_questions(examples: Sequence[Example]) -> Questions:
    numbers: dict[str, int] = {}
    return Questions(
        ids=[str(example.id) for example in examples],
        documents=[numbers.setdefault(example.document, len(numbers)) for example in examples],
        **traits.describe(examples)._asdict(),
    )
