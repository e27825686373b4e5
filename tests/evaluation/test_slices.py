import numpy as np
import pytest

from qafeatures.corpus import Example
from qafeatures.errors import UserError
from qafeatures.evaluation.slices import Slice, built_in, number_groups, question_traits


def test_the_built_in_slices():
    examples = [
        Example(1, "Ann Lee rowed.", "Who rowed?", answer_texts=("Ann Lee",)),
        Example(2, "Ann Lee rowed.", "When did Ann cook?"),
    ]
    found = built_in(*question_traits(examples))
    groups = [[name for each in found.values() for name in each if each[name][n]] for n in (0, 1)]
    assert groups == [
        ["who", "2 words", "answerable", "100%"],
        ["when", "unanswerable", "50 to 74%"],
    ]


def test_yes_comes_first_and_none_is_left_out():
    assert number_groups([False, None, np.True_, "maybe"]) == (
        ["yes", "maybe", "no"],
        [2, -1, 0, 1],
    )


def test_a_name_is_registered_once():
    with pytest.raises(UserError, match="already the slice"):
        Slice.register("document")(type("Other", (Slice,), {}))


def test_a_function_or_a_subclass_needs_no_name():
    def is_long(example):
        """Long questions."""
        return len(example.question) > 5

    made = Slice.by_name(is_long)
    assert (made.title, made().group(Example(1, "", "Who rowed?"))) == ("Long questions", True)
    assert Slice.by_name(made) is made
