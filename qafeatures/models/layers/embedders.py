"""The TokenEmbedders that turn a feature's values or ids into vectors."""

import math
from typing import Any, Optional

import torch
from allennlp.data import Vocabulary
from allennlp.modules import TokenEmbedder
from allennlp.modules.seq2vec_encoders import CnnEncoder
from torch import Tensor

from qafeatures.features.base import FeatureError
from qafeatures.features.function import FunctionFeature
from qafeatures.features.kept_code import build_function
from qafeatures.features.library.tags import ENTITY_TYPES, PENN_TAGS


@TokenEmbedder.register("values")
class ValueEmbedder(TokenEmbedder):
    """Passes on a feature's numbers as they are.

    Args:
        width: How many numbers the feature gives each token.
    """

    def __init__(self, width: int = 1) -> None:
        super().__init__()
        self._width = width

    def get_output_dim(self) -> int:
        return self._width

    def forward(self, tokens: Tensor) -> Tensor:
        if (width := math.prod(tokens.shape[2:])) != self._width:
            raise FeatureError(
                f"A feature gave rows of width {width}, but its embedder has width {self._width}."
            )
        return tokens.view(*tokens.shape[:2], self._width).float()


@TokenEmbedder.register("standardized")
class StandardizedEmbedder(ValueEmbedder):
    """Passes on a feature's numbers as z-scores, so that their units make no difference.

    The scores are clipped at `LARGEST`, or a rare flag or an outlier would swamp the word's vector.

    Args:
        mean: The mean of each number that the feature gives a token.
        deviation: The standard deviation of each.
    """

    LARGEST = 4.0

    def __init__(self, mean: list[float], deviation: list[float]) -> None:
        super().__init__(len(mean))
        if len(deviation) != len(mean) or min(deviation, default=0) <= 0:
            raise FeatureError("A standardized feature needs a deviation above 0 for each mean.")
        # Stored weights have half precision, which is too little for these.
        self.mean = torch.nn.Buffer(torch.tensor(mean), persistent=False)
        self.deviation = torch.nn.Buffer(torch.tensor(deviation), persistent=False)

    def forward(self, tokens: Tensor) -> Tensor:
        scores = (super().forward(tokens) - self.mean) / self.deviation
        return scores.clamp(-self.LARGEST, self.LARGEST)


@TokenEmbedder.register("categories")
class CategoryEmbedder(TokenEmbedder):
    """Turns a categorical feature's ids into vectors. Id 0 gives zeros.

    Args:
        count: The largest id.
        embedding_dim: The width of a trained vector for each id. Without it, they are one-hot.
    """

    def __init__(self, count: int, embedding_dim: Optional[int] = None) -> None:
        super().__init__()
        self._count = count
        self.embedding = (
            torch.nn.Embedding(count + 1, embedding_dim, padding_idx=0) if embedding_dim else None
        )

    def get_output_dim(self) -> int:
        return self._count if self.embedding is None else self.embedding.embedding_dim

    def forward(self, tokens: Tensor) -> Tensor:
        if self.embedding is not None:
            return self.embedding(tokens)
        return (tokens[..., None] == torch.arange(1, self._count + 1, device=tokens.device)).float()


@TokenEmbedder.register("function", constructor="for_function")
class FunctionEmbedder(TokenEmbedder):
    """Embeds a feature function's values. A config's keys are the arguments of `for_function`."""

    @classmethod
    def for_function(
        cls,
        vocab: Vocabulary,
        feature: dict[str, Any],
        embedding_dim: Optional[int] = 8,
        serialization_dir: Optional[str] = None,
    ) -> TokenEmbedder:
        """The embedder that suits a function's values: numbers pass as they are, and strings get
        trained vectors.

        Args:
            vocab: The model's vocabulary, which has counted the strings.
            feature: The keys of the function's indexer.
            embedding_dim: The width of a string's vector. With null, strings are one-hot.
            serialization_dir: The run's folder, which has its copy of the function.
        """
        found = build_function(FunctionFeature, feature, serialization_dir, keep=False)
        if not found.gives_ids:
            return ValueEmbedder(found.width)
        count = vocab.get_vocab_size(found.namespace) - 1 if found.namespace else 0
        return CategoryEmbedder(count or found.fixed_categories, embedding_dim)


@TokenEmbedder.register("pos")
class PosEmbedder(CategoryEmbedder):
    """For the 45 Penn tags: one-hot, or trained vectors of width `embedding_dim`."""

    def __init__(self, embedding_dim: Optional[int] = None) -> None:
        super().__init__(len(PENN_TAGS), embedding_dim)


@TokenEmbedder.register("entity")
class EntityEmbedder(CategoryEmbedder):
    """For the 19 entity labels: one-hot, or trained vectors of width `embedding_dim`."""

    def __init__(self, embedding_dim: Optional[int] = None) -> None:
        super().__init__(len(ENTITY_TYPES), embedding_dim)


@TokenEmbedder.register("byte_cnn")
class ByteCnn(TokenEmbedder):
    """A convolution of width 5 over a word's bytes, max-pooled.

    Args:
        num_filters: The width of the word's vector.
        embedding_dim: The width of each byte's vector.
    """

    def __init__(self, num_filters: int = 50, embedding_dim: int = 16) -> None:
        super().__init__()
        self.embedding = torch.nn.Embedding(256, embedding_dim, padding_idx=0)
        self.encoder = CnnEncoder(embedding_dim, num_filters, ngram_filter_sizes=(5,))

    def get_output_dim(self) -> int:
        return self.encoder.get_output_dim()

    def forward(self, tokens: Tensor) -> Tensor:
        words = self.embedding(tokens.flatten(0, 1))  # (batch * tokens, bytes, embedding)
        return self.encoder(words, None).unflatten(0, tokens.shape[:2])
