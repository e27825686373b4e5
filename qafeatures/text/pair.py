"""A question with its passage, once both have tokens."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from qafeatures.corpus import Example, ValueSpan
from qafeatures.text.annotated import AnnotatedText


@dataclass(frozen=True, slots=True)
class Pair:
    """A question and its passage."""

    passage: AnnotatedText
    question: AnnotatedText
    #: The user's own values for the passage's characters, by name.
    precomputed: Mapping[str, Sequence[ValueSpan]]
    #: By feature, the values that its function has already computed for the two texts.
    computed: dict[str, Any] = field(default_factory=dict, compare=False, repr=False)

    def __post_init__(self) -> None:
        # Features tell the sides apart by identity, even where the two strings are equal.
        if self.question is self.passage:
            object.__setattr__(self, "question", replace(self.question))


@dataclass(frozen=True, eq=False)
class Metadata(Mapping[str, Any]):
    """What a model knows of a question beside its tensors. Stock models read it as a dict."""

    example: Example
    pair: Pair
    #: The first and last token of the label, if there is one.
    span: tuple[int, int] | None
    #: The question's place in its file.
    position: int = 0

    @cached_property
    def _stock(self) -> dict[str, Any]:
        passage = self.pair.passage
        return {
            "id": self.example.id,
            "original_passage": self.example.passage,
            "token_offsets": passage.once(Metadata, None, passage.offsets.tolist),
            "passage_tokens": passage.words,
            "question_tokens": self.pair.question.words,
            "answer_texts": list(self.example.answer_texts),
        }

    def __getitem__(self, key: str) -> Any:
        return self._stock[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._stock)

    def __len__(self) -> int:
        return len(self._stock)

    def to_json(self) -> dict[str, Any]:
        """The keys that stock models read. AllenNLP calls this to write an output line."""
        return self._stock
