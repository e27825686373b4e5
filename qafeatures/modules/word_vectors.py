"""Word vectors: a frozen pretrained table, or trainable random ones.

The whole table travels in the archive and all its words join the vocabulary, so a word first
seen at prediction time has its vector. The table is neither a parameter nor a buffer, which
keeps it out of checkpoints and out of what distributed processes exchange.
"""

from typing import Optional

import numpy as np
import torch
from allennlp.data import Vocabulary
from allennlp.modules import TokenEmbedder
from numpy.typing import NDArray
from torch import Tensor

from qafeatures.archive_format import asset_path
from qafeatures.data.indexer import UNKNOWN_ID
from qafeatures.features.words import spellings
from qafeatures.files import atomic_path
from qafeatures.modules.vector_files import Vectors, read_vectors


@TokenEmbedder.register("word_vectors")
class WordVectors(TokenEmbedder):
    """`embedding_dim` is the width of random vectors. Pretrained ones bring their own.

    `max_words` keeps only the table's first rows, which are the commonest words, and the training
    data's words. That makes a smaller archive.
    """

    def __init__(
        self,
        vocab: Vocabulary,
        pretrained_file: Optional[str] = None,
        embedding_dim: int = 300,
        max_words: Optional[int] = None,
        vocab_namespace: str = "tokens",
        serialization_dir: Optional[str] = None,
    ) -> None:
        super().__init__()
        self.embedding: torch.nn.Embedding | None = None
        saved = asset_path(serialization_dir or "", f"vectors-{vocab_namespace}.npz")
        if pretrained_file:
            rows, table = _align(read_vectors(pretrained_file), vocab, vocab_namespace, max_words)
            self._rows, self._table = torch.from_numpy(rows), torch.from_numpy(table)
            if serialization_dir:
                with atomic_path(saved) as partial, partial.open("wb") as file:
                    np.savez(file, rows=rows, table=table)
        elif serialization_dir and saved.exists():  # AllenNLP drops `pretrained_file` on loading
            with np.load(saved) as arrays:
                self._rows, self._table = (torch.from_numpy(arrays[n]) for n in ("rows", "table"))
        else:
            size = vocab.get_vocab_size(vocab_namespace)
            self.embedding = torch.nn.Embedding(size, embedding_dim, padding_idx=0)
            torch.nn.init.normal_(self.embedding.weight[1:], std=0.4)  # about GloVe's spread

    def get_output_dim(self) -> int:
        return self._table.size(1) if self.embedding is None else self.embedding.embedding_dim

    def forward(self, tokens: Tensor, mask: Tensor | None = None) -> Tensor:
        if self.embedding is not None:
            return self.embedding(_within(tokens, self.embedding.num_embeddings))
        if self._table.device != tokens.device:
            self._table, self._rows = self._table.to(tokens.device), self._rows.to(tokens.device)
        rows = self._rows[_within(tokens, len(self._rows))]
        return torch.nn.functional.embedding(rows, self._table).float()


def _within(ids: Tensor, size: int) -> Tensor:
    """Words that `--extend-vocab` added after training are unknown."""
    return ids.masked_fill(ids >= size, UNKNOWN_ID)


def _align(
    vectors: Vectors, vocab: Vocabulary, namespace: str, max_words: int | None
) -> tuple[NDArray, NDArray]:
    """Extend the vocabulary, and give each of its ids a row of the table. Row 0 is zeros."""
    ids = vocab.get_token_to_index_vocabulary(namespace)
    limit = len(vectors.table) if max_words is None else max_words
    for word, row in vectors.rows.items():
        # No token holds white space, and the vocabulary's file could not hold all kinds of it.
        if row < limit and word not in ids and word.split() == [word]:
            vocab.add_token_to_namespace(word, namespace)
    rows = np.full(len(ids), -1)
    for word, number in ids.items():
        forms = (word,) if word in vectors.rows else spellings(word)
        rows[number] = next((vectors.rows[form] for form in forms if form in vectors.rows), -1)
    rows[: UNKNOWN_ID + 1] = -1
    used, rows = np.unique(rows, return_inverse=True)
    table = vectors.table[used]
    table[0] = 0
    return rows, table
