import gzip
import json

import pytest

from qafeatures.corpus import limits
from qafeatures.errors import UserError

PASSAGE = "The wren sang, and later the wren flew to the U.S. coast."


def lines(*rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


ROWS = [
    {"id": "a", "context": PASSAGE, "question": "Who?", "answer": "The wren"},
    {"id": "b", "context": PASSAGE, "question": "Why?", "answer": None},
]


@pytest.mark.parametrize(
    "table",
    [
        {name: {"0": ROWS[0][name], "1": ROWS[1][name]} for name in ROWS[0]},
        {"columns": list(ROWS[0]), "index": [0, 1], "data": [list(row.values()) for row in ROWS]},
        {row["id"]: {key: row[key] for key in row if key != "id"} for row in ROWS},
        {"schema": {"fields": []}, "data": ROWS},
        {"questions": ROWS},
    ],
    ids=["columns", "split", "index", "table", "wrapped"],
)
def test_a_table_in_any_orientation(read, table):
    assert read(table) == read(ROWS)
    assert [example.label for example in read(table)] == [(0, 8), None]


def test_columns_of_unequal_length_are_refused(read):
    with pytest.raises(UserError, match="2 in 'context', 1 in 'question'"):
        read({"context": [PASSAGE, PASSAGE], "question": ["Who?"]})


def test_json_lines_may_be_larger_than_a_document(read, monkeypatch):
    monkeypatch.setattr(limits, "MAX_DOCUMENT_BYTES", 10_000)
    rows = [ROWS[0] | {"id": number} for number in range(300)]
    assert [e.id for e in read(gzip.compress(lines(*rows).encode()))] == list(range(300))
    with pytest.raises(UserError, match="more than the limit"):
        read(rows)
    with pytest.raises(UserError, match="line 301: the text is not UTF-8"):
        read(lines(*rows).encode() + b"\xff")


@pytest.mark.parametrize(("limit", "size"), [("MAX_FILE_BYTES", 10_000), ("MAX_LINES", 100)])
def test_json_lines_have_limits_too(read, monkeypatch, limit, size):
    monkeypatch.setattr(limits, limit, size)
    with pytest.raises(UserError, match="more than the limit"):
        read(gzip.compress(lines(*ROWS * 150).encode()))
