"""An Instance's fields, under the names and keys that allennlp-models' readers use."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import torch
from allennlp.data import Instance, Token, Vocabulary
from allennlp.data.fields import IndexField, MetadataField, TextField

from qafeatures.data.indexer import FeatureIndexer
from qafeatures.features.base import Counts, checked_values
from qafeatures.text.annotated import AnnotatedText
from qafeatures.text.pair import Metadata, Pair

#: The label of a question with no answer span. torch's losses, and so stock models, skip it.
NO_SPAN = -100


class PairTextField(TextField):
    """The passage or the question. It makes Tokens only for indexers that are not ours."""

    def __init__(self, text: AnnotatedText, pair: Pair) -> None:
        self.text, self.pair = text, pair
        self._token_indexers = None
        self._indexed_tokens = None

    def __reduce__(self) -> tuple:
        slots = {"_token_indexers": self._token_indexers, "_indexed_tokens": self._indexed_tokens}
        return PairTextField, (self.text, self.pair), (None, slots)

    @property
    def tokens(self) -> list[Token]:  # type: ignore[override]
        return self.text.once(Token, None, partial(_tokens, self.text))

    def __len__(self) -> int:
        return len(self.text)

    def sequence_length(self) -> int:
        return len(self.text)

    def count_vocab_items(self, counter: Counts) -> None:
        # A passage counts once, so that a word's count does not grow with its questions.
        self.text.once(PairTextField, counter, partial(self._count, counter))
        if self.text is self.pair.passage:
            for indexer in self.token_indexers.values():
                if isinstance(indexer, FeatureIndexer):
                    indexer.count_pair(self.pair, counter)

    def _count(self, counter: Counts) -> None:
        for indexer in self.token_indexers.values():
            if isinstance(indexer, FeatureIndexer):
                indexer.count(self.text, counter)
            else:
                for token in self.tokens:
                    indexer.count_vocab_items(token, counter)

    def index(self, vocab: Vocabulary) -> None:
        indexed: dict[str, Any] = {}
        for name, indexer in self.token_indexers.items():
            if not isinstance(indexer, FeatureIndexer):
                to_indices = partial(indexer.tokens_to_indices, self.tokens, vocab)
                indexed[name] = self.text.once(indexer, vocab, to_indices)
                continue
            indexed[name] = {"tokens": checked_values(indexer, self.text, self.pair, vocab)}
        self._indexed_tokens = indexed

    def duplicate(self) -> "PairTextField":
        copy = PairTextField(self.text, self.pair)
        copy._token_indexers, copy._indexed_tokens = self._token_indexers, self._indexed_tokens
        return copy

    def __str__(self) -> str:
        return f"PairTextField of {len(self)} tokens: {self.text.text[:200]!r}"


def _tokens(text: AnnotatedText) -> list[Token]:
    absent = [None] * len(text)
    layers = (text.layers.get(name, absent) for name in ("lemma", "tag", "entity"))
    return [
        Token(word, idx=start, idx_end=end, lemma_=lemma, tag_=tag, ent_type_=entity)
        for word, (start, end), lemma, tag, entity in zip(
            text.words, text.offsets.tolist(), *layers, strict=True
        )
    ]


def make_instance(metadata: Metadata) -> Instance:
    """The instance of a prepared question. Its text fields get their indexers later."""
    pair = metadata.pair
    passage = PairTextField(pair.passage, pair)
    start, end = metadata.span or (NO_SPAN, NO_SPAN)
    return Instance(
        {
            "question": PairTextField(pair.question, pair),
            "passage": passage,
            "span_start": IndexField(start, passage),
            "span_end": IndexField(end, passage),
            "metadata": MetadataField(metadata),
        }
    )


def metadata_of(instance: Instance) -> Metadata:
    """The prepared question from which `make_instance` made the instance."""
    field: Any = instance.fields["metadata"]
    return field.metadata


def collate(instances: Sequence[Instance]) -> dict[str, Any]:
    """Equals `Batch(instances).as_tensor_dict()`, but pads each feature in one step."""
    metadata = [metadata_of(instance) for instance in instances]
    spans = torch.tensor([each.span or (NO_SPAN, NO_SPAN) for each in metadata], device="cpu")
    return {
        "question": _collate_text([instance.fields["question"] for instance in instances]),
        "passage": _collate_text([instance.fields["passage"] for instance in instances]),
        "span_start": spans[:, :1].contiguous(),
        "span_end": spans[:, 1:].contiguous(),
        "metadata": metadata,
    }


def _collate_text(fields: Sequence[Any]) -> dict[str, dict[str, torch.Tensor]]:
    longest = max(map(len, fields))
    tensors = {}
    for name, indexer in fields[0].token_indexers.items():
        rows = [field._indexed_tokens[name] for field in fields]
        if isinstance(indexer, FeatureIndexer):
            tensors[name] = indexer.pad([row["tokens"] for row in rows], longest)
        else:
            lengths = [indexer.get_padding_lengths(row) for row in rows]
            padding = {key: max(each.get(key, 0) for each in lengths) for key in lengths[0]}
            padded = [indexer.as_padded_tensor_dict(row, padding) for row in rows]
            tensors[name] = {key: torch.stack([row[key] for row in padded]) for key in padded[0]}
    return tensors
