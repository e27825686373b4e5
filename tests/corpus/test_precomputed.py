import pytest

from qafeatures.corpus import parse_request
from qafeatures.corpus.precomputed import needing_features, require_features
from qafeatures.errors import UserError

PLAIN = {"question": "Who rowed?", "passage": "Ann rowed."}


def test_a_feature_needs_one_question_that_has_it():
    marked = PLAIN | {"features": {"name": [[0, 3, 1]]}}
    examples = [parse_request(PLAIN), parse_request(marked)]
    require_features(examples, ["name"], "mine.json")
    with pytest.raises(UserError, match=r'No question in mine\.json .* feature "place"'):
        require_features(examples, ["name", "place"], "mine.json")


@pytest.mark.parametrize("features", [None, {}, {"nmae": [[0, 3]]}, {"name": None}])
def test_a_missing_or_mistyped_feature_is_an_error(features):
    example = needing_features(parse_request(PLAIN | {"id": 7, "features": features}), ["name"])
    assert example.id == 7
    assert example.error == example.rejection
    assert "'name' is missing" in example.error


def test_an_empty_list_is_a_feature_with_no_spans():
    example = parse_request(PLAIN | {"features": {"name": []}})
    marked, plain = require_features([example, parse_request(PLAIN)], ["name"], "mine.json")
    assert marked == example
    assert plain.error
