"""Data in memory gives the same examples as the file that it would be saved as."""

import json

import numpy as np
import pyarrow
import pytest

from qafeatures.corpus import read_examples, read_labelled
from qafeatures.corpus.checking import check_records
from qafeatures.errors import UserError

PASSAGE = "It was lit in 1907, and painted in 1907 by Ada."
ROWS = [
    {"id": 5, "context": PASSAGE, "question": "Lit?", "answer": "1907", "answer_start": 35},
    {"id": 6, "context": PASSAGE, "question": "Why?", "answer": None, "answer_start": None},
]
HUB = [
    {"id": 5, "context": PASSAGE, "question": "Lit?"}
    | {"answers": {"text": np.array(["1907"], object), "answer_start": np.array([35], np.int32)}},
    {"id": 6, "context": PASSAGE, "question": "Why?"}
    | {"answers": {"text": np.array([], object), "answer_start": np.array([], np.int32)}},
]


@pytest.fixture
def pd():
    return pytest.importorskip("pandas")


@pytest.mark.parametrize(
    "data",
    [
        lambda: ROWS,
        lambda: (row for row in HUB),
        lambda: {name: tuple(row[name] for row in ROWS) for name in ROWS[0]},
        lambda: {"data": [{"paragraphs": [{"context": PASSAGE, "qas": ROWS}]}]},
        lambda: pyarrow.Table.from_pylist(ROWS),
        lambda: read_examples(ROWS),
    ],
)
def test_plain_containers(read, data):
    assert read_examples(data()) == read(ROWS)


@pytest.mark.parametrize(
    "change",
    [
        lambda frame: frame,
        lambda frame: frame.convert_dtypes(),
        lambda frame: frame.convert_dtypes(dtype_backend="pyarrow"),
        lambda frame: frame.convert_dtypes().to_dict("records"),
        lambda frame: frame.astype({"answer": float, "id": float}),
        lambda frame: frame.astype({"context": "category", "answer": "category"}),
        lambda frame: frame.set_axis([7, 7]),
        lambda frame: frame.set_index("id"),
        lambda frame: frame.set_index("id", drop=False),
        lambda frame: frame.set_index(["context", "id"]),
        lambda frame: frame.assign(made=np.datetime64("NaT", "s")).rename(columns={"made": 0}),
    ],
)
def test_a_data_frame_as_users_have_it(read, pd, change):
    assert read_examples(change(pd.DataFrame(ROWS))) == read(ROWS)


def test_the_hubs_layout_in_a_data_frame(read, pd):
    frame = pd.DataFrame(HUB)
    assert read_examples(frame) == read_examples(pd.json_normalize(HUB)) == read(ROWS)
    assert isinstance(frame["answers"][0]["text"], np.ndarray)  # it is left as it was


def test_what_is_no_table_of_questions(pd):
    with pytest.raises(UserError, match="more than one column is named 'id'"):
        read_examples(pd.DataFrame(ROWS).rename(columns={"answer_start": "id"}))
    with pytest.raises(UserError, match="must be a path, a list of dicts"):
        read_examples(None)
    with pytest.raises(UserError, match="the data holds no questions"):
        read_examples([])
    own = [{"story": PASSAGE, "ask": "Who?", "answer": "Ada"}]
    with pytest.raises(UserError, match=r"\['story', 'ask', 'answer'\].*columns="):
        read_examples(own)
    assert read_examples(own, {"passage": "story", "question": "ask"})[0].label == (43, 46)


def test_labelled_data_keeps_each_example_beside_its_record(tmp_path):
    rows = [{"id": 4, "context": PASSAGE, "question": "Who?"}, *ROWS]
    (path := tmp_path / "data.json").write_text(json.dumps(rows))
    for data in (rows, path, read_examples(rows)):
        labelled = read_labelled(data)
        assert check_records(labelled.records) == labelled.examples == read_examples(ROWS)
        assert (len(labelled.all_examples), len(labelled.notes)) == (3, 1)
