"""A text's tokens and their annotations, as columns."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from qafeatures.text.sentences import find_sentences

T = TypeVar("T")

#: The annotations that a feature can ask for.
LAYERS = ("lemma", "tag", "entity")


@dataclass(frozen=True, eq=False)
class AnnotatedText:
    """One passage or question. All the questions on a passage share one of these."""

    text: str
    #: (tokens, 2): token i is `text[offsets[i, 0]:offsets[i, 1]]`. White space makes no tokens.
    offsets: NDArray[np.int32]
    words: Sequence[str]
    #: One value for each token, for those of `LAYERS` that were asked for.
    layers: Mapping[str, Sequence[str]] = field(default_factory=dict)

    @classmethod
    def from_offsets(cls, text: str, offsets: NDArray[np.int32]) -> "AnnotatedText":
        return cls(text, offsets, tuple([text[start:end] for start, end in offsets.tolist()]))

    def __len__(self) -> int:
        return len(self.words)

    def __reduce__(self) -> tuple[type, tuple]:
        return AnnotatedText, (self.text, self.offsets, self.words, self.layers)

    @cached_property
    def lowercase_words(self) -> Sequence[str]:
        return tuple(map(str.lower, self.words))

    @cached_property
    def sentences(self) -> Sequence[slice]:
        """Each sentence's tokens: `words[sentences[0]]` are the first one's words."""
        return find_sentences(self.text, self.offsets)

    def covering_tokens(self, start: int, end: int) -> tuple[int, int] | None:
        """The first and last token that overlap `text[start:end]`, if any does."""
        first = int(self.offsets[:, 1].searchsorted(start, side="right"))
        last = int(self.offsets[:, 0].searchsorted(end)) - 1
        return (first, last) if first <= last else None

    def select(self, kept: NDArray[np.bool_]) -> "AnnotatedText":
        """The same text with only some of its tokens."""
        positions = np.flatnonzero(kept).tolist()
        layers = {name: [values[i] for i in positions] for name, values in self.layers.items()}
        words = [self.words[i] for i in positions]
        return AnnotatedText(self.text, self.offsets[kept], words, layers)

    def once(self, owner: object, context: object, compute: Callable[[], T]) -> T:
        """`compute()`, remembered until `owner` asks again in another context."""
        known = self._remembered.get(id(owner))
        if known is None or known[1] is not context:
            # Holding the owner keeps its id from being given to another object.
            known = self._remembered[id(owner)] = (owner, context, compute())
        return known[2]

    @cached_property
    def _remembered(self) -> dict[int, tuple[object, object, Any]]:
        return {}
