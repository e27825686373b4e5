"""The base of every feature: a TokenIndexer that works on whole columns and sees the question."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import repeat
from typing import Any

import numpy as np
import torch
from allennlp.data import Token, TokenIndexer, Vocabulary
from allennlp.data.token_indexers.token_indexer import IndexedTokenList
from numpy.typing import NDArray

from qafeatures.corpus import ValueSpan
from qafeatures.errors import SetupError
from qafeatures.text.annotated import AnnotatedText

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

    def values(self, text: AnnotatedText, vocabulary: Vocabulary) -> NDArray:
        """An array of shape (tokens,) or (tokens, width). Zero is also the padding value."""
        raise NotImplementedError

    def pair_values(self, text: AnnotatedText, pair: Pair, vocabulary: Vocabulary) -> NDArray:
        """The values for `text`, which is either `pair.passage` or `pair.question`."""
        return text.once(self, vocabulary, lambda: np.asarray(self.values(text, vocabulary)))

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
        joined = np.concatenate(rows)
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
