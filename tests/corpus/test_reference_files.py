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
