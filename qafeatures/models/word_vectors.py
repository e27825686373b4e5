"""Word vectors: a frozen pretrained table, or trainable random ones.

The whole table travels in the archive and all its words join the vocabulary, so a word first
seen at prediction time has its vector. The table is neither a parameter nor a buffer, which
keeps it out of checkpoints and out of what distributed processes exchange. It is a mapping of a
file, so all runs on a machine read the same pages.
"""

import sys
from contextlib import ExitStack, suppress
from itertools import islice
from pathlib import Path
from typing import Optional

import numpy as np
import torch
from allennlp.common.util import is_global_primary
from allennlp.data import Vocabulary
from allennlp.modules import TokenEmbedder
from filelock import FileLock
from numpy.typing import NDArray
from torch import Tensor

from qafeatures.archive_format import ASSETS, asset_path
from qafeatures.errors import SetupError
from qafeatures.features.base import UNKNOWN_ID
from qafeatures.files import cache_directory
from qafeatures.models.vector_files import Vectors, read_vectors
from qafeatures.runtime.vector_tables import DAMAGE, Table, load_table, save_table
from qafeatures.text.pipelines import NO_ROW, spellings

#: Vectors are refused if they cover a smaller share of the training text's running words.
LEAST_COVERAGE = 0.02


@TokenEmbedder.register("word_vectors")
class WordVectors(TokenEmbedder):
    """Looks up each word's vector. A word that has none gets zeros.

    Args:
        vocab: The vocabulary, which AllenNLP supplies. The pretrained words are added to it.
        pretrained_file: A text file of vectors, or "spacy:" and a pipeline's name or path. Without
            it, the vectors start at random and are trained.
        embedding_dim: The width of random vectors. Pretrained ones bring their own.
        max_words: Keep only the training data's words and the table's first rows, which are the
            commonest words. That makes a smaller archive.
        vocab_namespace: The vocabulary's namespace for the words.
        serialization_dir: The run's folder, which AllenNLP supplies. The table is stored there.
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
        self.namespace = vocab_namespace
        self.embedding: torch.nn.Embedding | None = None
        saved = asset_path(serialization_dir or "", f"vectors-{vocab_namespace}.npz")
        if pretrained_file:
            vectors = read_vectors(pretrained_file)
            _check_coverage(vectors, pretrained_file, vocab, vocab_namespace)
            rows, table = _align(vectors, vocab, vocab_namespace, max_words)
            if serialization_dir:
                _save(saved, rows, table)
                rows, table = _load(saved)
            self._rows, self._table = torch.from_numpy(rows), torch.from_numpy(table)
        elif serialization_dir and saved.exists():  # AllenNLP drops `pretrained_file` on loading
            self._rows, self._table = map(torch.from_numpy, _load(saved))
        else:
            size = vocab.get_vocab_size(vocab_namespace)
            self.embedding = torch.nn.Embedding(size, embedding_dim, padding_idx=0)
            torch.nn.init.normal_(self.embedding.weight[1:], std=0.4)  # about GloVe's spread

    def get_output_dim(self) -> int:
        return self._table.size(1) if self.embedding is None else self.embedding.embedding_dim

    def arrays(self) -> tuple[NDArray, Table]:
        """Each id's row, and the pretrained table."""
        return self._rows.numpy(force=True), self._table.numpy(force=True)

    def forward(self, tokens: Tensor, mask: Tensor | None = None) -> Tensor:
        if self.embedding is not None:
            return self.embedding(_within(tokens, self.embedding.num_embeddings))
        if self._table.device != tokens.device:
            self._table, self._rows = self._table.to(tokens.device), self._rows.to(tokens.device)
        rows = self._rows[_within(tokens, len(self._rows))]
        found = torch.nn.functional.embedding(rows.clamp(min=0), self._table).float()
        return found.masked_fill_((rows == NO_ROW).unsqueeze(-1), 0)


def _within(ids: Tensor, size: int) -> Tensor:
    """Words that `--extend-vocab` added after training are unknown."""
    return ids.masked_fill(ids >= size, UNKNOWN_ID)


def _row(word: str, vectors: Vectors) -> int:
    forms = (word,) if word in vectors.rows else spellings(word)
    return next((vectors.rows[form] for form in forms if form in vectors.rows), NO_ROW)


def _check_coverage(vectors: Vectors, source: str, vocab: Vocabulary, namespace: str) -> None:
    """Refuse vectors that cover almost none of the training words, and report the coverage.

    Numbers and punctuation are not counted, since any language's vectors have them.
    """
    counts = (vocab._retained_counter or {}).get(namespace)
    ids = vocab.get_token_to_index_vocabulary(namespace)
    words = [w for w, number in ids.items() if number > UNKNOWN_ID and any(map(str.isalpha, w))]
    if not words:
        return
    found = [word for word in words if _row(word, vectors) != NO_ROW]
    report = f"{len(found):,} of the {len(words):,} distinct training words have a vector"
    share = float(bool(found))
    if counts:  # a vocabulary that was read from files has none
        share = sum(counts.get(w, 0) for w in found) / max(1, sum(counts.get(w, 0) for w in words))
        report += f" ({share:.1%} of the running words)"
    if share < LEAST_COVERAGE:
        keys = ", ".join(map(repr, islice(vectors.rows, 3)))
        raise SetupError(
            f"Only {report} in {source}, whose first keys are {keys}. "
            "Use vectors for the data's language, with a plain word at the start of each line."
        )
    if is_global_primary():
        print(f"{source}: {report}.", file=sys.stderr)


def _align(
    vectors: Vectors, vocab: Vocabulary, namespace: str, max_words: int | None
) -> tuple[NDArray, Table]:
    """Extend the vocabulary, and give each of its ids a row of the table."""
    ids = vocab.get_token_to_index_vocabulary(namespace)
    limit = len(vectors.table) if max_words is None else max_words
    # No token holds white space, and the vocabulary's file could not hold all kinds of it.
    new = {
        word: row
        for word, row in vectors.rows.items()
        if row < limit and word not in ids and word.split() == [word]
    }
    words = vocab.get_index_to_token_vocabulary(namespace)
    rows = np.array([*(_row(words[n], vectors) for n in range(len(words))), *new.values()])
    vocab.add_tokens_to_namespace(list(new), namespace)
    rows[: UNKNOWN_ID + 1] = NO_ROW
    if limit >= len(vectors.table):
        return rows, vectors.table
    used = np.union1d(rows[rows != NO_ROW], [0])  # `forward` looks up row 0 for a word with none
    return np.where(rows == NO_ROW, NO_ROW, np.searchsorted(used, rows)), vectors.table[used]


def _save(path: Path, rows: NDArray, table: Table) -> None:
    """Store the table in a run's folder, as a hard link to the cache or to a sibling run's copy."""
    run = path.absolute().parent.parent
    with ExitStack() as stack:
        with suppress(OSError):  # with no cache, runs that start together each write their own
            stack.enter_context(FileLock(cache_directory() / "vectors.lock"))
        save_table(path, table, run.parent.glob(f"*/{ASSETS}/{path.name}"), rows=rows)


def _load(path: Path) -> tuple[NDArray, Table]:
    try:
        arrays = load_table(path)
    except DAMAGE as error:
        raise SetupError(
            f"The model's word vectors are damaged ({error}). Copy the model again, or retrain it."
        ) from None
    return arrays["rows"], arrays["table"]
