import pytest

from qafeatures.corpus import parse_request
from qafeatures.corpus.precomputed import require_features
from qafeatures.errors import UserError

PLAIN = {"question": "Who rowed?", "passage": "Ann rowed."}


def test_a_feature_needs_one_question_that_has_it():
    marked = PLAIN | {"features": {"name": [[0, 3, 1]]}}
    examples = [parse_request(PLAIN), parse_request(marked)]
    require_features(examples, ["name"], "mine.json")
    with pytest.raises(UserError, match=r'No question in mine\.json .* feature "place"'):
        require_features(examples, ["name", "place"], "mine.json")
