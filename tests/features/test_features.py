import math
from itertools import compress

import pytest
import torch
from allennlp.common import Lazy

from qafeatures.corpus import ValueSpan
from qafeatures.errors import SetupError
from qafeatures.features.library.tags import PENN_TAGS
from qafeatures.features.pair import Words
from qafeatures.models.layers.pair_features import (
    AlignedQuestion,
    ShuffledPairFeature,
    WeightedMatch,
)
from qafeatures.text.nltk_tagger import _load
from tests.tiny import DATA, Built, require_nltk

PASSAGE, QUESTION = "The dogs ran to Qwix and barked.", "Did the dog run to Qwix?"


def with_feature(expression):
    return Built("bidaf/baseline", plus=f"{expression} + features.fusion('project')")


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("exact_match", [0, 0, 0, 1, 1, 0, 0, 0]),
        ("uncased_match", [1, 0, 0, 1, 1, 0, 0, 0]),
        ("lemma_match", [1, 1, 1, 1, 1, 0, 0, 0]),
    ],
)
@pytest.mark.parametrize("on_question", [0, 1])
def test_match_flags(name, expected, on_question):
    built = with_feature(f"features.{name}({on_question})")
    assert built.values(name, PASSAGE, QUESTION) == expected
    assert built.values(name, PASSAGE, QUESTION, "question") == [on_question] * 7
    assert built.values(name, "Yes", "Yes") == [1]


@pytest.mark.parametrize(
    ("question", "expected"),
    [
        ("Who SOLD the mill?", "Bo sold it ."),  # one rare word beats two that most sentences have
        ("Whose was the mill?", "Ann built the mill ."),
        ("Why so.", ""),
    ],
)
def test_the_best_sentence(question, expected):
    passage = (
        "Ann built the mill . Bo sold it . Cy ran the mill . Di left the mill . I saw the mill"
    )
    built = with_feature("features.best_sentence()")
    values = built.values("best_sentence", passage, question)
    assert " ".join(compress(passage.split(), values)) == expected
    assert not any(built.values("best_sentence", passage, question, "question"))


def test_unknown_words_do_not_match_each_other():
    assert with_feature("features.exact_match()").values("exact_match", "Zork", "Qwix") == [0]


def test_one_hot_tags():
    built = with_feature("features.pos()")
    ids = torch.tensor([[*built.values("pos", "Dogs barked (twice)", "Who?"), 0]])
    rows = built.model.embedder.features["pos"](ids)[0]
    assert rows.shape == (6, 45)
    assert rows.sum(1).tolist() == [1, 1, 1, 1, 1, 0]
    assert [PENN_TAGS[n] for n in rows[:5].argmax(1)] == ["NNS", "VBD", "(", "RB", ")"]


def test_the_tags_are_those_of_nltks_tagger():
    require_nltk()
    assert set(PENN_TAGS) == _load()[0].classes


def test_frequency_shape_and_characters():
    built = with_feature("features.term_frequency() + features.shape() + features.characters()")
    assert built.values("term_frequency", "Go go now !", "Who?") == [0.5, 0.5, 0.25, 0.25]
    shapes = built.values("shape", "Oslo 2026", "Who?")
    assert [built.vocab.get_token_from_index(n, "shapes") for n in shapes] == ["Xxxx", "dddd"]
    short, long = built.values("characters", "né " + "z" * 30, "Who?")
    assert (short, long) == ([*"né".encode()] + [0] * 13, [ord("z")] * 16)


def test_precomputed_values_go_to_the_tokens_that_they_touch():
    built = with_feature("features.precomputed('mine')")
    spans = {"mine": (ValueSpan(2, 8, 0.5), ValueSpan(8, 9, 7), ValueSpan(13, 16, 2))}
    assert built.values("mine", PASSAGE, QUESTION, features=spans)[:5] == [0.5, 0.5, 0, 2, 0]
    assert built.values("mine", PASSAGE, QUESTION, "question", features=spans) == [0] * 7
    with pytest.raises(SetupError, match='precomputed feature "mine"'):
        list(built.reader.read(DATA))


def test_the_shuffled_control_keeps_the_values_and_moves_them():
    passage = " ".join(f"w{n}" for n in range(40))
    question = " ".join(f"w{n}" for n in range(10))
    built = with_feature("features.shuffled(features.exact_match())")
    values = built.values("exact_match", passage, question)
    assert sum(values) == 10 > sum(values[:10])
    assert built.values("exact_match", passage, question) == values
    assert built.values("exact_match", passage, question + " ?") != values


@pytest.fixture
def sides():
    torch.manual_seed(0)

    def side(lengths):
        mask = torch.arange(max(lengths)) < torch.tensor(lengths)[:, None]
        return Words(torch.randint(99, mask.shape), torch.randn(*mask.shape, 4), mask)

    return side([9, 5]), side([2, 4])


@torch.no_grad()
def test_the_weighted_feature_equals_a_loop_over_its_definition(sides):
    passage, question = sides
    feature = WeightedMatch(4, question_value=1)
    assert feature.weight.tolist() == [1] * 4
    feature.weight.normal_()
    values, on_question = feature(passage, question)
    for row in range(2):
        xs, qs = passage.vectors[row, passage.mask[row]], question.vectors[row, question.mask[row]]
        expected = [0.0] * len(xs)
        for q in qs:
            scores = [math.exp(feature.weight @ (q * x)) for x in xs]
            for j, score in enumerate(scores):
                expected[j] += score / sum(scores)
        assert values[row, : len(xs), 0].tolist() == pytest.approx(expected, abs=1e-5)
        assert values[row].sum() == pytest.approx(len(qs))
    assert (on_question == 1).all()


@torch.no_grad()
def test_the_aligned_embedding_equals_a_loop_over_its_definition(sides):
    passage, question = sides
    feature = AlignedQuestion(4)
    values, _ = feature(passage, question)
    qs = question.vectors[0, :2]
    for x, value in zip(passage.vectors[0], values[0], strict=True):
        scores = [(feature.projection(x).relu() @ feature.projection(q).relu()).exp() for q in qs]
        expected = sum(score * q for score, q in zip(scores, qs, strict=True)) / sum(scores)
        torch.testing.assert_close(value, expected)


def test_a_shuffled_pair_feature_moves_values_among_real_tokens(sides):
    real = WeightedMatch(4)(*sides)[0][..., 0]
    shuffled = ShuffledPairFeature(4, Lazy(WeightedMatch))(*sides)[0][..., 0]
    assert not torch.equal(real, shuffled)
    assert torch.equal(real.sort().values, shuffled.sort().values)
    assert shuffled[1, 5:].tolist() == [0] * 4
