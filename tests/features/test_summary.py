import math

import pytest
from allennlp.data import Vocabulary

from qafeatures.corpus import Example, ValueSpan
from qafeatures.data.built_in import (
    ByteIndexer,
    ExactMatchIndexer,
    PrecomputedIndexer,
    ShapeIndexer,
    TermFrequencyIndexer,
    WordIndexer,
)
from qafeatures.data.marks import marks_gold
from qafeatures.data.reader import QuestionReader
from qafeatures.data.summary import draw_sample, summarize_features

PASSAGE = "Long ago the old mill was sold to Ann Lee by the Town council of Harrow Beck for Ale ."
START, END = PASSAGE.index("Ann"), PASSAGE.index(" by")


def examples(*spans):
    mine = {"mine": tuple(ValueSpan(*span) for span in spans)}
    asked = [("Who was it sold to", (START, END)), ("Which Lee", (START, END)), ("Why Lee", None)]
    return [Example(0, PASSAGE, text, label=label, features=mine) for text, label in asked]


@pytest.fixture
def reader():
    return QuestionReader(
        {
            "tokens": WordIndexer(),
            "match": ExactMatchIndexer(),
            "mine": PrecomputedIndexer("mine"),
            "frequency": TermFrequencyIndexer(),
            "shape": ShapeIndexer(),
            "bytes": ByteIndexer(),
        }
    )


def summaries(reader, given):
    return {each.name: each for each in summarize_features(reader, given)}


def test_only_flags_mark_the_gold_answer(reader):
    instances = reader.examples_to_instances(examples((START, START + 1, 0.5)))
    found = marks_gold(reader, Vocabulary.from_instances(instances), instances)
    assert found == {"match": [False, True, False], "mine": [True, True, False]}


def test_the_shares_are_those_counted_by_hand(reader):
    found = summaries(reader, examples())
    match = found["match"]
    shares = match.tokens, match.gold_tokens, match.neighbours, match.answers
    assert shares == pytest.approx((5 / 60, 1 / 4, 3 / 12, 1 / 2))
    assert (found["shape"].mark, found["shape"].gold_tokens) == ("= Xxx", 1)
    assert [name for name, each in found.items() if each.warning] == ["mine"]
    assert "constant" in found["mine"].warning


@pytest.mark.parametrize(
    "spans",
    [
        [(START, END, 1)],
        [(START, START + 1, 1)],
        [(START - 3, START - 1, 1)],
        [(0, len(PASSAGE), 1), (START, END, 0)],
        [(0, 20, 0.2), (20, len(PASSAGE), 0.4), (START, END, 0.9)],
    ],
    ids=["all of it", "its start", "the word before", "all but it", "the highest score"],
)
def test_a_feature_made_from_the_labels_is_found_out(reader, spans):
    assert "gives the answer away" in summaries(reader, examples(*spans))["mine"].warning


def test_unlabelled_questions_have_only_the_share_of_all_tokens(reader):
    match = summaries(reader, examples()[2:])["match"]
    assert match.tokens == 1 / 20
    assert math.isnan(match.gold_tokens) and math.isnan(match.answers)


def test_the_sample_takes_whole_passages_from_all_over():
    given = [Example(n, f"passage {n // 2}", "Who?") for n in range(100)]
    sample = draw_sample(given, 10)
    assert len({each.passage for each in sample}) == 5
    assert max(each.id for each in sample) > 50
