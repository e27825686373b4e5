"""A name or a shape that one layout accepts is accepted in all of them."""

import pytest

from qafeatures.corpus import Columns, read_examples
from qafeatures.errors import UserError
from tests.corpus.layouts import FIRST, HERRING, PASSAGE, SECOND, labels


@pytest.mark.parametrize(
    "row",
    [
        {"answer": "Friday", "Answer Start": 69},
        {"answer": "Friday", "start_index": 69, "end_index": 75},
        {"answer": "Friday", "charStart": 70},
        {"answer": "Friday", "start_position": 15},
        {"answer": "Friday", "answer_start": "", "begin": 69},
        {"answer": "Friday", "start_char_idx": 69},
        {"answer": "Friday", "start_position": 4, "start_position_character": 69},
        {"answer": "Friday", "answer_start_token": 19, "answer_char_start": 69},
        {"answer": "Friday", "answer_tokens": ["Friday"], "Answer Location": 69},
        {"answer": "Friday", "gold_start": 69},
        {"answer": "Friday", "span": "69-75"},
        {"answer": {"text": "Friday", "range": [69, 75]}},
        {"answer": {"text": "Friday", "location": {"start": 69, "end": 75}}},
        {"answer": "Friday", "span": [69, 75]},
        {"answer": "Friday", "answer_span": "(69, 75)"},
        {"answer": "Friday", "span": {"start": 69, "end": 75}},
        {"answer": "Friday", "metadata": {"by": "Al", "answer_start": 69}},
        {"text": "Friday", "answer_start": 69.0},
        {"answer 1": "Friday", "start 1": 69, "answer 2": "sea", "start 2": 62},
        {"answers": [{"Text": "Friday", "Start": 69}]},
        {"answers": [{"text": "Friday"}], "answer_start": 69},
        {"answers": {"text": ["Friday"], "start": [69]}},
        {"answers": {"answer": "Friday", "offsets_in_document": [{"start": 69, "end": 75}]}},
        {"answers": [{"value": {"text": "Friday", "start": 69}}]},
        {"answer": "Friday", "answers": "", "offset": 69},
        {"answer": "Friday", "answers": [], "offset": 69},
    ],
    ids=str,
)
def test_an_offset_is_found_under_any_name_and_at_any_depth(save, row):
    assert labels(save(row)) == [SECOND]


def test_an_offset_that_may_count_tokens_does_not_pull_the_answer_towards_it(save):
    [example] = read_examples(save({"answer": "Friday", "start_index": 60}))
    assert (example.label, example.repaired) == (FIRST, False)


def test_two_answer_columns_that_differ_are_refused_until_one_is_named(save):
    path = save({"answer": "the fish", "ground_truth": "herring"})
    with pytest.raises(UserError, match=r"both 'answer' and 'ground_truth'.*--columns answer="):
        read_examples(path)
    assert labels(path, answer="Ground Truth") == [HERRING]


@pytest.mark.parametrize(
    "shape", [dict, lambda **span: {"answers": [span]}], ids=["beside", "inside"]
)
def test_offsets_alone_are_used_only_when_named(save, shape):
    path = save(shape(start=69, stop=75), shape(start=None, stop=None), shape(start=9, stop=99))
    assert "--columns start=NAME end=NAME" in labels(path)[0]
    found, none, outside = labels(path, start="start", end="stop")
    assert (found, none) == (SECOND, None)
    assert "outside the passage" in outside


def test_the_columns_are_reported(save):
    columns = Columns()
    read_examples(save({"answers": "", "answer": "Vik", "begin": 13, "by": "Al"}), columns)
    assert columns.used() == (
        {"passage": ["Context"], "question": ["Question"], "answer": ["answer"], "start": ["begin"]}
    )
    assert columns.ignored() == ["answers", "by"]


@pytest.mark.parametrize(
    ("named", "message"),
    [
        ({"answer": "reply"}, r"no column or key 'reply'.*\['response'\]"),
        ({"label": "response"}, "'label' is no role"),
        ({"end": "response"}, "needs its start"),
    ],
)
def test_a_wrong_naming_is_refused(save, named, message):
    with pytest.raises(UserError, match=message):
        labels(save({"response": "Vik"}), **named)


def test_a_dotted_name_reaches_a_nested_key(save):
    def row(*picks):
        return {"info": {"Ask": "What?"}, "work": {"picks": [{"words": each} for each in picks]}}

    columns = Columns({"question": "info.ask", "answer": "work.picks.words"})
    examples = read_examples(save(row("herring", "Vik") | {"id": 1}, row() | {"id": 2}), columns)
    assert [(e.question, e.answer_texts, e.rejection) for e in examples] == [
        ("What?", ("herring", "Vik"), None),
        ("What?", (), None),
    ]
    assert columns.ignored() == ["Question"]
    assert labels(save(row("Vik", "herring")), answer="work.picks.1.words") == [HERRING]
    with pytest.raises(UserError, match=r"no column or key 'work\.pick'"):
        labels(save(row("Vik")), answer="work.pick")


def test_a_named_column_may_hold_ranges(save):
    cells = ["69:75", "None|37:44,69:75", [37, 44], "None", "", 69]
    *found, start = labels(save(*({"marks": cell} for cell in cells)), start="marks")
    assert found == [SECOND, HERRING, HERRING, None, None]
    assert "no range" in start


@pytest.mark.parametrize(
    "row",
    [
        {"labels": ["O", "O", "O", "O", "O", "B-ANS", "I-ANS", "O"]},
        {"answer": ["Al", "Ray"], "start": 5},
        {"answers": [["Al", "Ray"]], "start": [5]},
    ],
)
def test_lists_of_tokens_are_joined(read, row):
    tokens = ["Al", "Ray", "met", "a", "second", "Al", "Ray", "."]
    [example] = read([row | {"context": tokens, "question": ["Who", "met", "?"]}])
    assert (example.passage, example.question) == (" ".join(tokens), "Who met ?")
    assert (example.label, example.answer_texts) == ((20, 26), ("Al Ray",))


def test_parquet_may_have_times_that_python_cannot_hold(read, tmp_path):
    import pyarrow.parquet

    moment = pyarrow.timestamp("ns")
    table = pyarrow.table(
        {
            "context": [PASSAGE],
            "question": ["What?"],
            "answer": ["herring"],
            "saved": pyarrow.array([1], moment),
            "took": pyarrow.array([1], pyarrow.duration("ns")),
            "log": pyarrow.array([[{"at": 1}]], pyarrow.list_(pyarrow.struct({"at": moment}))),
        }
    )
    pyarrow.parquet.write_table(table, tmp_path / "rows")
    assert labels(tmp_path / "rows") == [HERRING]


def test_a_dotted_name_is_not_taken_for_one_with_an_underscore():
    row = {"context": "Al met Bo.", "doc_id": 7, "doc": {"id": "a", "question": "Who?"}}
    [example] = read_examples([row], {"id": "doc.id", "question": "doc.question"})
    assert (example.id, example.document) == ("a", "7")
