import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from qafeatures.corpus import Example, ValueSpan, decode_request, limits, parse_request

GOOD = {"passage": "Ivo sold figs.", "question": "Who?"}


def parse_line(line):
    """Through `json.dumps`, as `allennlp predict` prints each input."""
    return parse_request(json.loads(json.dumps(decode_request(line))))


@pytest.mark.parametrize(
    ("given_id", "kept"),
    [
        ("a", "a"),
        (8, 8),
        (0, 0),
        (1.5, 1.5),
        (None, None),
        (float("nan"), None),
        ("\ud83d", r"\ud83d"),
    ],
)
def test_the_id_is_kept_in_a_form_that_can_be_written(given_id, kept):
    example = parse_line(json.dumps(GOOD | {"id": given_id}))
    assert example == Example(kept, "Ivo sold figs.", "Who?")


def test_context_and_a_byte_order_mark():
    assert parse_line('\ufeff{"context": "Ivo sold figs.", "question": "Who?"}\r\n') == (
        parse_request(GOOD)
    )


@pytest.mark.parametrize("line", ["context,question", "{", '{"data": []}', '{"qas": []}'])
def test_a_line_of_a_data_file_names_the_flag_that_reads_it(line):
    assert "--use-dataset-reader" in parse_line(line).error


def test_a_passage_of_100_000_tokens_is_accepted():
    assert parse_line(json.dumps(GOOD | {"passage": "harbours " * 100_000})).error is None


def test_features_default_to_one():
    example = parse_request(GOOD | {"features": {"name": [[0, 3], [9, 13, -2]], "none": []}})
    assert example.features == {"name": (ValueSpan(0, 3, 1), ValueSpan(9, 13, -2)), "none": ()}


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"passage": None}, "passage is missing"),
        ({"passage": "\t"}, "passage is blank"),
        ({"passage": 12}, "passage must be text"),
        ({"question": None}, "question is missing"),
        ({"question": "Who \udc00?"}, "lone surrogate"),
        ({"question": "Who?" * 501}, "over the limit of 2,000"),
        ({"features": [[0, 3]]}, "features must look like"),
        ({"features": "{"}, "features are unreadable"),
        ({"features": {"f": 1}}, "must be a list of spans"),
        ({"features": {"f": [0, 3]}}, "it must be [start, end]"),
        ({"features": {"f": [[0, 3, "PER"]]}}, "in numbers"),
        ({"features": {"f": [[3, 3]]}}, "start < end"),
        ({"features": {"f": [[-1, 3]]}}, "0 <= start"),
        ({"features": {"f": [[0.5, 3]]}}, "whole"),
        ({"features": {"f": [[0, 3, float("nan")]]}}, "finite"),
        ({"features": {"f": [[0, 3, 1e39]]}}, "finite"),
    ],
)
def test_a_bad_request_keeps_its_id_and_names_the_cause(change, cause):
    example = parse_line(json.dumps(GOOD | {"id": 8} | change))
    assert example.id == 8
    assert cause in example.error


@pytest.mark.parametrize(
    ("line", "kept", "cause"),
    [
        ('{"id": "z", "passage": "Ivo so', "z", "not valid JSON"),
        ('{"id": 8, "passage": }', 8, "not valid JSON"),
        ('{"id": 8', None, "not valid JSON"),
        ("", None, "not valid JSON"),
        ("[1, 2]", None, "expected a JSON object"),
        ('{"id": [1]}', None, "id must be text or a number"),
        ("[" * 100_000, None, "nested more deeply"),
        ('{"id": 3, "a": ' + "[" * 70 + "]" * 70 + "}", 3, "nested more deeply"),
        ('{"id": ' + "1" * 5000 + "}", None, "too many digits"),
    ],
    ids=lambda value: repr(value)[:24],
)
def test_an_unreadable_line_names_the_cause(line, kept, cause):
    example = parse_line(line)
    assert example.id == kept
    assert cause in example.error


def test_an_overlong_line_is_refused_undecoded(monkeypatch):
    monkeypatch.setattr(limits, "MAX_LINE_CHARACTERS", 20)
    assert "over the limit of 20" in parse_line(json.dumps(GOOD)).error


any_text = st.text(st.characters(exclude_categories=()), max_size=12)
any_json = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | any_text,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(any_text, inner, max_size=2),
    max_leaves=5,
)
requests = st.dictionaries(st.sampled_from(["id", "passage", "question", "features"]), any_json)


@settings(derandomize=True, max_examples=150, deadline=None, database=None)
@given(any_text | any_json.map(json.dumps) | requests.map(lambda c: json.dumps(GOOD | c)))
def test_any_line_gives_an_error_or_a_request_that_is_safe_to_use(line):
    example = parse_line(line)
    assert example.error or (example.passage.strip() and example.question)
    fields = [example.id, example.error, example.passage, example.question, example.features]
    assert json.dumps(fields, ensure_ascii=False, allow_nan=False).encode()
