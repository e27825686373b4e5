"""Features as AllenNLP's TokenIndexers. A feature that needs a class subclasses one of these."""

from collections.abc import Mapping, Sequence
from functools import reduce
from typing import Any

import numpy as np
import torch
from allennlp.data import Token, TokenIndexer, Vocabulary
from allennlp.data.token_indexers.token_indexer import IndexedTokenList
from numpy.typing import NDArray

from qafeatures.errors import SetupError
from qafeatures.features.base import Category, Counts, Feature, FeatureError, model_type
from qafeatures.text.pair import Pair

__all__ = ["CategoryIndexer", "FeatureIndexer", "Pair", "expect_widths"]


class FeatureIndexer(Feature, TokenIndexer):
    """A `Feature` that a config can name, once it is registered with `TokenIndexer.register`.

    Override `values` or `pair_values`, and set `layers`. `Feature` describes them.
    """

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
                f"{self} gave a token values of shape {shapes[0]} in one text and "
                f"{shapes[-1]} in another. Give every token the same number of values."
            ) from None
        padded: NDArray = np.zeros(mask.shape + joined.shape[1:], model_type(joined))
        padded[mask] = joined
        tensors = {"tokens": torch.from_numpy(padded)}
        if self.emits_mask:
            tensors["mask"] = torch.from_numpy(mask)
        return tensors

    def _needs_reader(self) -> SetupError:
        return SetupError(
            f"{self} needs the passage and the question together. "
            'Use the dataset reader "qafeatures.plugin.QuestionReader".'
        )


class CategoryIndexer(Category, FeatureIndexer):
    """A feature whose values are strings, numbered by the training data's vocabulary.

    Override `categories`, and give the constructor a `namespace`.
    """


def expect_widths(indexers: Mapping[str, TokenIndexer], config: Mapping[str, Any]) -> None:
    """Tell each indexer the width of its embedder in `config`, so that an error about a wrong width
    can name the feature."""
    embedders = reduce(_section, ("model", "text_field_embedder", "token_embedders"), config)
    for name, indexer in indexers.items():
        embedder = _section(embedders, name)
        if embedder.get("type") == "values" and isinstance(indexer, FeatureIndexer):
            indexer.expect_width(embedder.get("width", 1))


def _section(config: Mapping[str, Any], key: str) -> Mapping[str, Any]:
    part = config.get(key)
    return part if isinstance(part, Mapping) else {}
