"""The base of every feature. It works on whole columns, and sees the question."""

import reprlib
from collections.abc import Collection, Sequence
from itertools import repeat
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from qafeatures.errors import SetupError
from qafeatures.text.annotated import AnnotatedText
from qafeatures.text.pair import Pair
from qafeatures.text.tagger import Tagger

Counts = dict[str, dict[str, int]]
#: The id that AllenNLP gives to a word or category outside the vocabulary.
UNKNOWN_ID = 1


class FeatureError(SetupError, ValueError):
    """A feature's class gave values that no model can take."""


class Vocabulary(Protocol):
    """As much of AllenNLP's as the built-in features read."""

    _oov_token: str

    def get_token_to_index_vocabulary(self, namespace: str) -> dict[str, int]: ...

    def get_token_from_index(self, index: int, namespace: str) -> str: ...


class Feature:
    """Gives each token a number, or a row of numbers.

    A feature of one text overrides `values`, which runs once for each distinct text. One that
    compares the two sides overrides `pair_values`.
    """

    #: The annotations that it reads from `AnnotatedText.layers`.
    layers: Collection[str] = ()
    #: The names that it reads from `Pair.precomputed`.
    needs: Collection[str] = ()
    #: Whether it also supplies the field's padding mask. AllenNLP allows one indexer to.
    emits_mask = False
    _expected_width: int | None = None

    def values(self, text: AnnotatedText, vocabulary: Vocabulary) -> ArrayLike:
        """Any sequence of shape (tokens,) or (tokens, width). Zero is also the padding value."""
        raise NotImplementedError

    def pair_values(self, text: AnnotatedText, pair: Pair, vocabulary: Vocabulary) -> ArrayLike:
        """The values for `text`, which is either `pair.passage` or `pair.question`."""
        return text.once(self, vocabulary, lambda: _array(self, self.values(text, vocabulary)))

    def check_annotator(self, annotator: Tagger) -> None:
        """Raise SetupError if this annotator's layers would mean nothing to the feature."""

    def expect_width(self, width: int) -> None:
        """Refuse values of any other width from now on."""
        self._expected_width = width

    def count(self, text: AnnotatedText, counter: Counts) -> None:
        """Add to the counts from which the vocabulary is built."""

    def display(self, values: NDArray, vocabulary: Vocabulary) -> list[str]:
        """Each token's value, for `qafeatures show`."""
        return [" ".join(f"{float(x):.3g}" for x in np.ravel(value)) for value in values]


def model_type(values: NDArray) -> type:
    """What a model is given: ids as int64, and anything else as float32."""
    return np.int64 if values.dtype.kind in "iu" else np.float32


def checked_values(
    feature: Feature, text: AnnotatedText, pair: Pair, vocabulary: Vocabulary
) -> NDArray:
    """`feature.pair_values` as an array. Everything that uses a feature reads it through this."""
    values = _array(feature, feature.pair_values(text, pair, vocabulary))
    name = type(feature).__name__
    if len(values) != len(text):
        side = "question" if text is pair.question else "passage"
        raise FeatureError(
            f"{name} gave {len(values)} values for a {side} of {len(text)} tokens. "
            "Give one for each of `text.words`, on both sides."
        )
    expected = feature._expected_width
    if expected is not None and values.size != expected * len(text):
        width = values.size // len(text)
        raise FeatureError(
            f"{name} gave rows of width {width}, but its embedder has width {expected}. "
            f"Pass {{ type: 'values', width: {width} }} to `features.add` as its third argument."
        )
    if values.dtype.kind == "f" and not np.isfinite(values).all():
        raise FeatureError(f"{name} gave NaN or infinity for {text.text[:60]!r}. Give 0 instead.")
    return values


def _array(feature: Feature, values: Any) -> NDArray:
    try:
        array = np.asarray(bytearray(values) if isinstance(values, bytes) else values)
        if array.dtype == object and None not in array:  # Fractions, say
            array = array.astype(np.float32)
    except (TypeError, ValueError):
        array = np.asarray(None)
    if array.ndim and array.dtype.kind in "biuf":
        return array
    raise FeatureError(
        f"{type(feature).__name__} gave {reprlib.repr(values)}. It must give a sequence with a "
        "number for each token, or with rows of numbers that are all of one width."
    )


class Category(Feature):
    """A feature whose values are strings, numbered by the training data's vocabulary."""

    def __init__(self, namespace: str) -> None:
        super().__init__()
        self.namespace = namespace

    def categories(self, text: AnnotatedText) -> Sequence[str]:
        raise NotImplementedError

    def count(self, text: AnnotatedText, counter: Counts) -> None:
        counts = counter[self.namespace]
        for category in self.categories(text):
            counts[category] += 1

    def values(self, text: AnnotatedText, vocabulary: Vocabulary) -> NDArray:
        ids = vocabulary.get_token_to_index_vocabulary(self.namespace)
        if ids.get(vocabulary._oov_token) != UNKNOWN_ID:
            raise SetupError(
                f'The namespace "{self.namespace}" has no ids for padding and unknown values. '
                'Choose a name that does not end in "tags" or "labels".'
            )
        return np.fromiter(map(ids.get, self.categories(text), repeat(UNKNOWN_ID)), np.int32)

    def display(self, values: NDArray, vocabulary: Vocabulary) -> list[str]:
        return [vocabulary.get_token_from_index(int(i), self.namespace) for i in values]
