"""Checks on real SQuAD and on users' files, which are kept beside the repository."""

from pathlib import Path

import pytest

from qafeatures.corpus import decode_request, parse_request, read_examples, summarize
from qafeatures.corpus.splitting import is_squad_dev, smith_split

SHARED = Path(__file__).resolve().parents[2].parent / "shared"
pytestmark = pytest.mark.skipif(not SHARED.is_dir(), reason="needs ../shared")


@pytest.mark.parametrize(
    ("name", "labels", "repaired", "rejected"),
    [
        ("spaces.json", ["Tromso", "cold"], 0, []),
        ("crlf-offsets.json", ["Bergen"], 1, []),
        ("inside-token.json", ["1855"], 0, []),
        ("bad-labels.json", ["1932", None], 0, ["empty", "absent"]),
        ("hub-layout.jsonl", ["1914", None], 0, []),
        ("sheet.csv", ["1921", None], 0, []),
    ],
)
def test_users_data_files(name, labels, repaired, rejected):
    examples = read_examples(SHARED / "inputs" / name)
    summary = summarize(examples)
    assert [e.label and e.passage[slice(*e.label)] for e in examples if not e.rejection] == labels
    assert summary.repaired == repaired
    assert [rejection.id for rejection in summary.rejected] == rejected


@pytest.mark.parametrize(
    ("name", "labels"),
    [
        ("exports/label-studio.json", [(88, 92)]),
        ("exports/offset-ignored.json", [(88, 92)]),
        ("exports/offset-column.csv", [(88, 92)]),
        ("exports/span-only.jsonl", [(88, 92)]),
        ("exports/text-column.csv", [(88, 92), None]),
        ("exports/sentinel.csv", [None, (0, 14)]),
        ("exports/na-cell.csv", [None, (0, 14)]),
        ("exports/empty-answer.jsonl", [(0, 14), None]),
        ("exports/singular-answer.json", [(0, 14)]),
        ("exports/end-punctuation.csv", [(0, 14)]),
        ("exports/tokenised-answer.csv", [(14, 36)]),
        ("exports/numpy-list.csv", [(0, 14)]),
        ("exports/columns-json.json", [(0, 14), (54, 62)]),
        ("exports/row-per-answer.csv", [(0, 14), (88, 92)]),
        ("misread/two-answer-columns.csv", [(0, 7), (27, 31)]),
        ("misread/open-quote.tsv", [(22, 29), (16, 20), (18, 20)]),
        ("misread/title.csv", [(0, 10), (30, 34), None]),
        ("misread/capitals.json", [(0, 7)]),
    ],
)
def test_other_tools_files(name, labels):
    assert [e.rejection or e.label for e in read_examples(SHARED / "inputs" / name)] == labels


def test_users_prediction_lines():
    lines = (SHARED / "inputs/predict-mixed.jsonl").read_text(encoding="utf-8").splitlines()
    examples = [parse_request(decode_request(line)) for line in lines]
    assert [e.id for e in examples] == ["q7", 8, "one", "blank", "noq", "cut", "last"]
    assert [number for number, e in enumerate(examples, 1) if e.error] == [4, 5, 6]


@pytest.mark.parametrize(
    ("name", "unanswerable", "sizes"),
    [("dev-v1.1.json", 0, [2975, 7595]), ("dev-v2.0.json", 5945, [6078, 5795])],
)
def test_squad_dev_reads_clean_and_gets_smiths_split(name, unanswerable, sizes):
    examples = read_examples(SHARED / "data" / name)
    summary = summarize(examples)
    assert (summary.usable, summary.unanswerable, summary.repaired) == (sum(sizes), unanswerable, 0)
    assert is_squad_dev(examples)
    assert [len(part) for part in smith_split(examples).values()] == sizes
