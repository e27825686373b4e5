import json

import pytest

from qafeatures.commands import main

GOLD = "id,context,question,answer\na,Ivo sold figs.,Who?,Ivo\nb,Ivo sold figs.,Why?,\n"
SPANS = [
    {"id": "a", "answer": "Ivo", "no_answer_probability": 0.3},
    {"id": "b", "answer": "figs", "no_answer_probability": 0.4},
]


@pytest.fixture
def score(tmp_path, capsys):
    def score(lines, *options, gold=GOLD):
        paths = tmp_path / "gold.csv", tmp_path / "answers.jsonl"
        paths[0].write_text(gold)
        paths[1].write_text("\n".join(map(json.dumps, lines)))
        status = main(["score", *map(str, paths), *options])
        output = capsys.readouterr()
        return (json.loads(output.out) if status == 0 else None), output.err

    return score


def test_the_best_threshold_gives_the_best_score(score):
    scores, notes = score(SPANS)
    assert (scores["f1"], scores["best_f1"], scores["best_f1_thresh"], notes) == (50, 100, 0.3, "")
    scores, _ = score(SPANS, "--threshold", "0.3")
    assert (scores["f1"], scores["AvNA"]) == (100, 100)


def test_abstentions_are_said_to_limit_the_sweep(score):
    scores, notes = score([SPANS[0], SPANS[1] | {"answer": ""}])
    assert scores["f1"] == 100
    assert '{"threshold": 1}' in notes


def test_missing_failed_and_stray_predictions_are_noted(score):
    scores, notes = score([{"id": "b", "error": "too long"}, {"id": "z", "answer": "Ivo"}])
    assert (scores["f1"], scores["total"]) == (0, 2)
    assert [note.split()[-1] for note in notes.splitlines()] == ["'a'.", "'b'.", "'z'."]


def test_repeated_ids_are_matched_in_order(score):
    lines = [{"id": "a", "answer": "Ivo"}, {"id": "a", "answer": ""}]
    scores, _ = score(lines, gold=GOLD.replace("\nb,", "\na,"))
    assert (scores["exact"], scores["total"]) == (100, 2)


@pytest.mark.parametrize(
    ("lines", "options", "gold", "message"),
    [
        ([{"x": "Ivo"}], [], GOLD, "has an id from"),
        ([{"a": "Ivo"}], ["--threshold", "0.5"], GOLD, "needs a no_answer_probability"),
        (SPANS, ["--threshold", "50"], GOLD, "from 0 to 1"),
        (SPANS, [], "id,context,question\na,Ivo.,Who?", "has no gold answers"),
        (SPANS, [], "id,context,question,answer\na,Ivo.,Who?,\nb,Ivo.,Why?,", "has no gold"),
    ],
)
def test_a_meaningless_score_is_refused(score, lines, options, gold, message):
    scores, error = score(lines, *options, gold=gold)
    assert scores is None
    assert message in error


def test_unspaced_scoring(score):
    gold = "id,context,question,answer\na,一位老渔夫点亮了灯塔,谁点亮了灯塔,一位老渔夫\n"
    lines = [{"id": "a", "answer": "老渔夫"}]
    assert score(lines, gold=gold)[0]["f1"] == 0
    assert score(lines, "--scoring", "unspaced", gold=gold)[0]["f1"] == 75
