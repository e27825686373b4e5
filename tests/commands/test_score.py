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
    assert "ask --threshold 1" in notes


def test_missing_failed_and_stray_predictions_are_noted(score):
    scores, notes = score([{"id": "b", "error": "too long"}, {"id": "z", "answer": "Ivo"}])
    assert (scores["f1"], scores["total"]) == (0, 2)
    assert [note.split()[-1] for note in notes.splitlines()] == ["'a'.", "'b'.", "'z'."]


def test_repeated_gold_ids_need_the_ids_that_predicting_from_the_file_gives(score):
    gold = GOLD.replace("\nb,", "\na,")
    scores, _ = score([{"id": "a#2", "answer": ""}, {"id": "a", "answer": "Ivo"}], gold=gold)
    assert (scores["exact"], scores["total"]) == (100, 2)
    assert "several gold questions have the id 'a'" in score([{"a": "Ivo"}], gold=gold)[1]


def test_an_id_with_two_different_predictions_is_refused(score):
    assert score(SPANS * 2)[0]["total"] == 2
    scores, error = score([*SPANS, SPANS[0] | {"answer": "figs"}])
    assert scores is None
    assert "line 3: the id 'a' has two predictions, 'Ivo' and 'figs'" in error


def test_questions_with_no_label_are_left_out_and_counted(score):
    row = {"context": "Ivo sold figs.", "question": "Who?"}
    gold = json.dumps([row | {"id": "a", "answer": "Ivo"}, row | {"id": "b"}, row | {"id": "c"}])
    scores, notes = score([{"a": "Ivo", "b": "Ivo"}], gold=gold)
    assert (scores["f1"], scores["total"]) == (100, 1)
    assert len(notes.splitlines()) == 1
    assert "left out of the scores: 2 of 3" in notes


@pytest.mark.parametrize("words", ["unanswerable", "N/A", "No answer.", "-"])
def test_a_worded_abstention_abstains(score, words):
    scores, _ = score([{"a": "Ivo", "b": words}])
    assert (scores["f1"], scores["AvNA"]) == (100, 100)


def test_such_words_are_an_answer_where_the_passage_has_them(score):
    gold = GOLD.replace("Ivo sold figs", "Ivo sold none")
    assert score([{"a": "Ivo", "b": "None"}], gold=gold)[0]["f1"] == 50


def test_an_accents_unicode_form_does_not_matter(score):
    assert score([{"a": "I\u0301vo", "b": ""}], gold=GOLD.replace("Ivo", "Ívo"))[0]["exact"] == 100


def test_the_predictions_columns_may_be_named(score):
    lines = [
        {"key": "a", "answer": "gold", "out": {"span": "Ivo"}},
        {"key": "b", "answer": "gold", "out": {"span": ""}},
    ]
    assert score(lines, "--prediction-columns", "id=key", "answer=out.span")[0]["f1"] == 100
    assert (
        "no column or key 'out.spam'"
        in (score(lines, "--prediction-columns", "id=key", "answer=out.spam")[1])
    )
    assert "'text' is no role" in score(lines, "--prediction-columns", "text=key")[1]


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
    assert score(lines, "--scoring", "squad", gold=gold)[0]["f1"] == 0
    assert score(lines, gold=gold)[0]["f1"] == 75


@pytest.mark.parametrize(
    ("texts", "answer", "f1"),
    [(["一位老渔夫"], "老渔夫", 75), (["灯塔", "a tall old lamp"], "塔", 0)],
)
def test_references_with_no_passage_are_scored_by_their_own_script(score, texts, answer, f1):
    assert score([{"a": answer}], gold=json.dumps([{"id": "a", "answers": texts}]))[0]["f1"] == f1


def test_precision_against_coverage(score):
    gold = "id,context,question,answer\n" + "".join(
        f"{k},Ivo sold figs.,Who?,Ivo\n" for k in "abcd"
    )
    given = {"a": ("Ivo sold", 0.9), "b": ("figs", 0.6), "c": ("Ivo", 0.3), "d": ("", 0)}
    lines = [{"id": key, "answer": text, "confidence": p} for key, (text, p) in given.items()]
    scores, _ = score(lines, gold=gold)
    assert [tuple(row.values()) for row in scores["precision_by_coverage"]] == [
        (25, 100, 0.9),
        (50, 50, 0.6),
        (75, pytest.approx(200 / 3), 0.3),
    ]
    assert scores["calibration_error"] == pytest.approx((10 + 60 + 70) / 3)
    assert "calibration_error" not in score([lines[0], {"id": "b", "answer": "x"}], gold=gold)[0]
