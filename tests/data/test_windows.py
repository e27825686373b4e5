from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from qafeatures.errors import SetupError
from qafeatures.models.reading import Windows

seeded = settings(derandomize=True, max_examples=200, deadline=None)


@seeded
@given(st.integers(0, 9), st.integers(1, 300), st.integers(1, 40), st.data())
def test_every_token_is_owned_once_with_context_around_it(start, length, size, data):
    overlap = data.draw(st.integers(0, size - 1))
    windows = Windows(size, overlap).cover(start, start + length)
    owned = [token for each in windows for token in range(each.own_start, each.own_end)]
    assert owned == list(range(start, start + length))
    assert all(each.end - each.start == min(size, length) for each in windows)
    assert all(each.start <= each.own_start <= each.own_end <= each.end for each in windows)
    for left, right in pairwise(windows):
        assert min(left.end - left.own_end, right.own_start - right.start) >= overlap // 2


@seeded
@given(st.integers(1, 100), st.integers(1, 40), st.floats(0, 1, exclude_max=True), st.data())
def test_a_training_stretch_holds_the_answer(length, most, draw, data):
    first = data.draw(st.integers(0, length - 1))
    last = data.draw(st.integers(first, length - 1))
    start, end = Windows(max_training_tokens=most).training_stretch(length, (first, last), draw)
    assert 0 <= start <= first <= last < end <= length
    assert end - start == min(length, max(most, last - first + 1))


def test_windows_that_cannot_advance_are_refused():
    with pytest.raises(SetupError, match="overlap"):
        Windows(100, 100)
