"""Numbering strings by the training data, as AllenNLP's vocabulary does."""

from collections import Counter
from collections.abc import Iterable, Mapping
from itertools import repeat
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from qafeatures.errors import SetupError

#: By namespace, how often each string was seen.
Counts = dict[str, dict[str, int]]
#: The id of a word or category outside the vocabulary. Padding is 0.
UNKNOWN_ID = 1


class Vocabulary(Protocol):
    """The part of AllenNLP's `Vocabulary` that the built-in features use."""

    _oov_token: str

    def get_token_to_index_vocabulary(self, namespace: str) -> dict[str, int]: ...

    def get_token_from_index(self, index: int, namespace: str) -> str: ...


class PlainVocabulary:
    """A `Vocabulary` that needs no AllenNLP.

    Args:
        namespaces: Each namespace's strings, in the order of their ids.
    """

    _oov_token = "@@UNKNOWN@@"

    def __init__(self, namespaces: dict[str, list[str]]) -> None:
        self._tokens = namespaces
        self._ids = {
            name: {token: number for number, token in enumerate(tokens)}
            for name, tokens in namespaces.items()
        }

    @classmethod
    def from_counts(cls, counts: Mapping[str, Mapping[str, int]]) -> "PlainVocabulary":
        """Number each namespace's strings from the commonest down, after padding and unknown."""
        ranked = {name: dict(Counter(each).most_common()) for name, each in counts.items()}
        return cls({name: ["@@PADDING@@", cls._oov_token, *each] for name, each in ranked.items()})

    def get_token_to_index_vocabulary(self, namespace: str) -> dict[str, int]:
        return self._ids[namespace]

    def get_token_from_index(self, index: int, namespace: str) -> str:
        return self._tokens[namespace][index]


def add_counts(counter: Counts, namespace: str, strings: Iterable[str]) -> None:
    """Count each of the strings once more."""
    counts = counter[namespace]
    for string in strings:
        counts[string] += 1


def look_up(vocabulary: Vocabulary, namespace: str, strings: Iterable[str]) -> NDArray:
    """Each string's id, or `UNKNOWN_ID`."""
    ids = vocabulary.get_token_to_index_vocabulary(namespace)
    if ids.get(vocabulary._oov_token) != UNKNOWN_ID:
        raise SetupError(
            f'The namespace "{namespace}" has no ids for padding and unknown values. '
            'Choose a name that does not end in "tags" or "labels".'
        )
    return np.fromiter(map(ids.get, strings, repeat(UNKNOWN_ID)), np.int32)
