"""Features of how a word is written: its shape and its characters."""

from collections.abc import Sequence

import numpy as np
import torch
from allennlp.data import TokenIndexer, Vocabulary
from allennlp.modules import TokenEmbedder
from allennlp.modules.seq2vec_encoders import CnnEncoder
from numpy.typing import NDArray
from spacy.lang.lex_attrs import word_shape
from torch import Tensor

from qafeatures.data.indexer import CategoryIndexer, FeatureIndexer
from qafeatures.text.annotated import AnnotatedText

#: A word is cut or padded to this many bytes, so that its vector never depends on its batch.
WORD_BYTES = 16


@TokenIndexer.register("shape")
class ShapeIndexer(CategoryIndexer):
    """spaCy's word shape: "Oslo" is Xxxx, and "1914" is dddd."""

    def __init__(self, namespace: str = "shapes") -> None:
        super().__init__(namespace)

    def categories(self, text: AnnotatedText) -> Sequence[str]:
        return [word_shape(word) for word in text.words]


@TokenIndexer.register("word_bytes")
class ByteIndexer(FeatureIndexer):
    """A word's characters as UTF-8, which needs no vocabulary and knows every script."""

    def values(self, text: AnnotatedText, vocabulary: Vocabulary) -> NDArray:
        words = np.array([word.encode() for word in text.words], dtype=f"S{WORD_BYTES}")
        return words.view(np.uint8).reshape(-1, WORD_BYTES)

    def display(self, values: NDArray, vocabulary: Vocabulary) -> list[str]:
        return [row.tobytes().rstrip(b"\0").decode(errors="replace") for row in values]


@TokenEmbedder.register("byte_cnn")
class ByteCnn(TokenEmbedder):
    """A convolution of width 5 over a word's bytes, max-pooled."""

    def __init__(self, num_filters: int = 50, embedding_dim: int = 16) -> None:
        super().__init__()
        self.embedding = torch.nn.Embedding(256, embedding_dim, padding_idx=0)
        self.encoder = CnnEncoder(embedding_dim, num_filters, ngram_filter_sizes=(5,))

    def get_output_dim(self) -> int:
        return self.encoder.get_output_dim()

    def forward(self, tokens: Tensor) -> Tensor:
        words = self.embedding(tokens.flatten(0, 1))  # (batch * tokens, bytes, embedding)
        return self.encoder(words, None).unflatten(0, tokens.shape[:2])
