"""The base of every feature: a TokenIndexer that works on whole columns and sees the question."""

import reprlib
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from itertools import repeat
from typing import Any

import numpy as np
import torch
from allennlp.data import Token, TokenIndexer, Vocabulary
from allennlp.data.token_indexers.token_indexer import IndexedTokenList
from numpy.typing import ArrayLike, NDArray

from qafeatures.corpus import ValueSpan
from qafeatures.errors import SetupError
from qafeatures.text.annotated import AnnotatedText
from qafeatures.text.annotator import Annotator

Counts = dict[str, dict[str, int]]
#: The id that AllenNLP gives to a word or category outside the vocabulary.
UNKNOWN_ID = 1


@dataclass(frozen=True, slots=True)
class Pair:
    """A question and its passage."""

    passage: AnnotatedText
    question: AnnotatedText
    #: The user's own values for the passage's characters, by name.
    precomputed: Mapping[str, Sequence[ValueSpan]]

    def __post_init__(self) -> None:
        # Features tell the sides apart by identity, even where the two strings are equal.
        if self.question is self.passage:
            object.__setattr__(self, "question", replace(self.question))


class FeatureError(SetupError, ValueError):
    """A feature's class gave values that no model can take."""


class FeatureIndexer(TokenIndexer):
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

    def check_annotator(self, annotator: Annotator) -> None:
        """Raise SetupError if this annotator's layers would mean nothing to the feature."""

    def expect_width(self, width: int) -> None:
        """Refuse values of any other width from now on."""
        self._expected_width = width

    def count(self, text: AnnotatedText, counter: Counts) -> None:
        """Add to the counts from which the vocabulary is built."""

    def display(self, values: NDArray, vocabulary: Vocabulary) -> list[str]:
        """Each token's value, for `qafeatures show`."""
        return [" ".join(f"{float(x):.3g}" for x in np.ravel(value)) for value in values]

    def count_vocab_items(self, token: Token, counter: Counts) -> None:
        raise self._needs_reader()

    def tokens_to_indices(self, tokens: list[Token], vocabulary: Vocabulary) -> IndexedTokenList:
        raise self._needs_reader()

    def get_empty_token_list(self) -> IndexedTokenList:
        return {"tokens": []}

    def as_padded_tensor_dict(
        self, tokens: Mapping[str, Any], padding_lengths: Mapping[str, int]
    ) -> dict[str, torch.Tensor]:
        padded = self.pad([tokens["tokens"]], padding_lengths["tokens"])
        return {key: tensor[0] for key, tensor in padded.items()}

    def pad(self, rows: Sequence[NDArray], length: int) -> dict[str, torch.Tensor]:
        """Several fields' values as one tensor of ids (int64) or of values (float32)."""
        mask = np.arange(length) < np.array([len(row) for row in rows])[:, None]
        try:
            joined = np.concatenate(rows)
        except ValueError:
            shapes = sorted({np.shape(row)[1:] for row in rows})
            raise FeatureError(
                f"{type(self).__name__} gave a token values of shape {shapes[0]} in one text and "
                f"{shapes[-1]} in another. Give every token the same number of values."
            ) from None
        dtype = np.int64 if joined.dtype.kind in "iu" else np.float32
        padded = np.zeros(mask.shape + joined.shape[1:], dtype)
        padded[mask] = joined
        tensors = {"tokens": torch.from_numpy(padded)}
        if self.emits_mask:
            tensors["mask"] = torch.from_numpy(mask)
        return tensors

    def _needs_reader(self) -> SetupError:
        return SetupError(
            f"{type(self).__name__} needs the passage and the question together. "
            'Use the dataset reader "qafeatures.plugin.QuestionReader".'
        )


def checked_values(
    feature: FeatureIndexer, text: AnnotatedText, pair: Pair, vocabulary: Vocabulary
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


def _array(feature: FeatureIndexer, values: Any) -> NDArray:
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


def expect_widths(indexers: Mapping[str, TokenIndexer], config: Mapping[str, Any]) -> None:
    """Tell each feature its embedder's width, since only here is the feature's class known."""
    embedders = reduce(_section, ("model", "text_field_embedder", "token_embedders"), config)
    for name, indexer in indexers.items():
        embedder = _section(embedders, name)
        if embedder.get("type") == "values" and isinstance(indexer, FeatureIndexer):
            indexer.expect_width(embedder.get("width", 1))


def _section(config: Mapping[str, Any], key: str) -> Mapping[str, Any]:
    part = config.get(key)
    return part if isinstance(part, Mapping) else {}


class CategoryIndexer(FeatureIndexer):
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
