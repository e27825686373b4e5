from functools import partial

import pytest

from qafeatures.corpus import Example, ValueSpan
from qafeatures.features.function import FunctionFeature
from qafeatures.features.words import Precomputed, WordBytes
from qafeatures.showing import FeatureSet, draw_sample, summarize_features
from qafeatures.text.pair import Preparer
from qafeatures.text.tagger import SpacyTagger

PASSAGE = "Long ago the old mill was sold to Ann Lee by the Town council of Harrow Beck for Ale ."
START, END = PASSAGE.index("Ann"), PASSAGE.index(" by")


def summaries(*spans):
    mine = {"mine": tuple(ValueSpan(*span) for span in spans)}
    asked = [("Who was it sold to", (START, END)), ("Which Lee", (START, END)), ("Why Lee", None)]
    examples = [Example(0, PASSAGE, text, label=label, features=mine) for text, label in asked]
    features = {name: FunctionFeature(name) for name in ("exact_match", "term_frequency", "shape")}
    features |= {"mine": Precomputed("mine"), "bytes": WordBytes()}
    given = FeatureSet(features, partial(Preparer, SpacyTagger()))
    return {each.name: each for each in summarize_features(given, examples)}


def test_each_kind_of_value_is_described():
    found = summaries()
    assert {name: each.values for name, each in found.items()} == {
        "exact_match": "a flag on 8.3% of tokens",
        "term_frequency": "from 0.05 to 0.1",
        "shape": "7 categories",
        "mine": "a flag on 0.0% of tokens",
        "bytes": "rows of 16",
    }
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
def test_a_feature_made_from_the_labels_is_found_out(spans):
    assert "gives the answer away" in summaries(*spans)["mine"].warning


def test_the_sample_takes_whole_passages_from_all_over():
    given = [Example(n, f"passage {n // 2}", "Who?") for n in range(100)]
    sample = draw_sample(given, 10)
    assert len({each.passage for each in sample}) == 5
    assert max(each.id for each in sample) > 50
