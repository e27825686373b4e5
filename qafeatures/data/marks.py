"""Which passage tokens each feature marks, and whether the gold answer is among them."""

from collections.abc import Iterable, Sequence

import numpy as np
from allennlp.data import Instance, Vocabulary
from numpy.typing import NDArray

from qafeatures.data.fields import metadata_of
from qafeatures.data.indexer import FeatureIndexer
from qafeatures.data.reader import QuestionReader
from qafeatures.features.feature import checked_values
from qafeatures.text.pair import Metadata


def features_of(reader: QuestionReader) -> dict[str, FeatureIndexer]:
    """Those with values before training: not the words, stock indexers or pair features."""
    return {
        name: indexer
        for name, indexer in reader.token_indexers.items()
        if isinstance(indexer, FeatureIndexer) and not indexer.emits_mask
    }


def passage_values(
    feature: FeatureIndexer, questions: Sequence[Metadata], vocabulary: Vocabulary
) -> list[NDArray]:
    return [checked_values(feature, each.pair.passage, each.pair, vocabulary) for each in questions]


def is_flag(values: NDArray) -> bool:
    """One number a token, which is zero on some tokens and not on all. Ids are no flags."""
    if values.size != len(values) or values.all() or not values.any():
        return False
    return values.dtype.kind not in "iu" or bool(np.abs(values).max() == 1)


def marked_answers(marks: Sequence[NDArray], questions: Sequence[Metadata]) -> list[bool]:
    """For each question, whether any token of its gold answer has a mark."""
    return [
        each.span is not None and bool(row[each.span[0] : each.span[1] + 1].any())
        for row, each in zip(marks, questions, strict=True)
    ]


def marks_gold(
    reader: QuestionReader, vocabulary: Vocabulary, instances: Iterable[Instance]
) -> dict[str, list[bool]]:
    """`marked_answers`, for each of the reader's features that is a flag on these instances."""
    questions = [metadata_of(instance) for instance in instances]
    found = {}
    for name, feature in features_of(reader).items():
        rows = passage_values(feature, questions, vocabulary)
        if rows and is_flag(np.concatenate(rows)):
            found[name] = marked_answers(rows, questions)
    return found
