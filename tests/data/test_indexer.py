from array import array
from collections import deque
from fractions import Fraction

import numpy as np
import pytest
import torch
from allennlp.data import TokenIndexer, Vocabulary

from qafeatures.corpus import Example
from qafeatures.data.built_in import ShuffledIndexer
from qafeatures.data.fields import collate
from qafeatures.data.indexer import FeatureIndexer
from qafeatures.data.reader import QuestionReader
from qafeatures.errors import SetupError
from tests.tiny import Built, train


class OfOneText(FeatureIndexer):
    def __init__(self, make):
        super().__init__()
        self.make = make

    def values(self, text, vocabulary):
        return self.make([len(word) for word in text.words])


class OfThePair(OfOneText):
    def pair_values(self, text, pair, vocabulary):
        return self.values(text, vocabulary)


@TokenIndexer.register("test_two_wide")
class TwoWide(FeatureIndexer):
    def values(self, text, vocabulary):
        return [(0.0, 1.0)] * len(text)


def batch(feature):
    reader = QuestionReader({"mine": feature})
    instances = reader.examples_to_instances([Example(0, "a bb ccc", "?"), Example(1, "a", "?")])
    for instance in instances:
        instance.index_fields(Vocabulary())
    return collate(instances)["passage"]["mine"]["tokens"]


@pytest.mark.parametrize("kind", [OfOneText, OfThePair])
@pytest.mark.parametrize(
    "make",
    [
        *(list, tuple, deque, bytes, np.array, torch.tensor),
        lambda numbers: array("d", numbers),
        lambda numbers: range(1, len(numbers) + 1),
        lambda numbers: [Fraction(n) for n in numbers],
    ],
)
def test_any_sequence_works_with_the_control_too(kind, make):
    assert batch(kind(make)).tolist() == [[1, 2, 3], [1, 0, 0]]
    assert sorted(batch(ShuffledIndexer(kind(make)))[0].tolist()) == [1, 2, 3]


@pytest.mark.parametrize("kind", [OfOneText, OfThePair])
@pytest.mark.parametrize("wrap", [lambda feature: feature, ShuffledIndexer])
@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda numbers: [*numbers, 0], "2 values for a question of 1 tokens"),
        (lambda numbers: [[0] * n for n in numbers], "all of one width"),
        (lambda numbers: [[0] * len(numbers)] * len(numbers), "same number of values"),
        (lambda numbers: list(map(str, numbers)), "a number for each token"),
        (lambda numbers: [None] * len(numbers), "a number for each token"),
        (lambda numbers: None, "gave None"),
        (iter, "must give a sequence"),
        (lambda numbers: [float("nan")] * len(numbers), "NaN"),
    ],
)
def test_unusable_values_name_the_class(kind, wrap, make, cause):
    with pytest.raises(SetupError, match=f"^{kind.__name__} .*{cause}"):
        batch(wrap(kind(make)))


def test_a_width_other_than_the_embedders_names_the_class(tmp_path):
    feature = "features.shuffled(features.add('mine', {type: 'test_two_wide'}))"
    with pytest.raises(SetupError, match=r"TwoWide gave rows of width 2.* width: 2"):
        train("bidaf/baseline", tmp_path / "run", plus=feature)


def test_a_model_built_without_a_run_folder_checks_the_width_too():
    built = Built("bidaf/baseline", plus="features.add('mine', {type: 'test_two_wide'})")
    with pytest.raises(SetupError, match="width 2, but its embedder has width 1"):
        built.model(**built.batch())
