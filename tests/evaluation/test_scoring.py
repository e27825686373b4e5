"""`qafeatures.score` and `qafeatures.compare`, as they are called from Python."""

import csv
import doctest
import json

import numpy as np
import pyarrow
import pytest

import qafeatures
from qafeatures.commands import main
from qafeatures.corpus import read_examples, reading
from qafeatures.corpus.fingerprint import TRAINED_ON
from qafeatures.errors import UserError
from qafeatures.evaluation import comparison, scoring

BUILDERS = {"pier": "Ada Voss", "mill": "Ivo Lund", "kiln": "Mae Orr", "weir": "Tom Reyes"}
GOLD = [
    {
        "id": thing,
        "context": f"The {thing} was built by {name} in {1900 + number}.",
        "question": f"Who built the {thing}?",
        "answer": name,
    }
    for number, (thing, name) in enumerate(BUILDERS.items())
]
HALF_RIGHT = {"pier": "Ada Voss", "mill": "Ivo Lund", "kiln": "1902", "weir": ""}
LINES = [{"id": key, "answer": answer} for key, answer in HALF_RIGHT.items()]


@pytest.mark.parametrize(
    "predictions",
    [
        lambda: HALF_RIGHT,
        lambda: LINES[::-1],
        lambda: iter(LINES),
        lambda: (LINES, [{"id": key, "probability": [0.5]} for key in HALF_RIGHT]),
        lambda: HALF_RIGHT.items(),
        lambda: [list(pair) for pair in HALF_RIGHT.items()],
        lambda: list(HALF_RIGHT.values()),
        lambda: np.array(list(HALF_RIGHT.values())),
        lambda: [[answer, "second best"] for answer in HALF_RIGHT.values()],
        lambda: [{"id": None, "answer": answer} for answer in HALF_RIGHT.values()],
        lambda: {line["id"]: line for line in LINES},
    ],
)
@pytest.mark.parametrize("data", [GOLD, read_examples(GOLD)], ids=["rows", "examples"])
def test_every_form_of_predictions_scores_alike(data, predictions):
    scores = qafeatures.score(data, predictions())
    assert (scores.f1, scores.exact, scores.f1s, scores.notes) == (50, 50, [100, 100, 0, 0], [])


def test_predictions_in_pandas():
    pd = pytest.importorskip("pandas")
    frame = pd.DataFrame(GOLD).assign(prediction=["Ada Voss", "Ivo Lund", 1902, np.nan])
    by_id = frame.set_index("id")
    for predictions in (frame, by_id, by_id["prediction"], frame["prediction"].tolist()):
        scores = qafeatures.score(frame, predictions)
        assert [line.answer for line in scores.predictions] == list(HALF_RIGHT.values())
    with pytest.raises(UserError, match="ids or row numbers"):
        qafeatures.score(frame, frame["prediction"])
    mixed = pd.DataFrame([{**LINES[0], "start": 22}, {"id": "mill", "error": "too long"}])
    first, second, *_ = qafeatures.score(frame, mixed).predictions
    assert (first.answer, first.start, second.answer) == ("Ada Voss", 22, None)


def test_a_null_abstains_in_a_table_and_is_a_failure_elsewhere():
    lines = [*LINES[:3], {"id": "weir", "answer": None}]
    assert qafeatures.score(GOLD, pyarrow.Table.from_pylist(lines)).predictions[3].answer == ""
    assert "count as wrong: 1" in qafeatures.score(GOLD, lines).notes[0]


def test_a_generator_of_examples():
    assert qafeatures.score(iter(read_examples(GOLD)), HALF_RIGHT).f1 == 50


def test_a_path_may_start_with_a_tilde(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "gold.json").write_text(json.dumps(GOLD))
    (tmp_path / "answers.json").write_text(json.dumps(HALF_RIGHT))
    qafeatures.score("~/gold.json", "~/answers.json").save("~/out")
    assert json.loads((tmp_path / "out/scores.json").read_text())["f1"] == 50


def test_examples_from_two_files_may_share_ids():
    examples = [*read_examples(GOLD[:1]), *read_examples([GOLD[1] | {"id": "pier"}])]
    assert qafeatures.score(examples, ["Ada Voss", "1900"]).f1s == [100, 0]


def test_answers_with_no_ids_must_line_up_with_the_questions():
    with pytest.raises(UserError, match="it has 3, and there are 4"):
        qafeatures.score(GOLD, ["a", "b", "c"])
    for role in ("id", "question", "context"):
        lines = [{"given": row[role], "answer": HALF_RIGHT[row["id"]]} for row in GOLD]
        assert qafeatures.score(GOLD, lines).f1 == 50
        with pytest.raises(UserError, match="'given' shows that it is not in the order"):
            qafeatures.score(GOLD, lines[::-1])


@pytest.mark.parametrize(
    ("name", "reply"),
    [
        ("response", lambda row: HALF_RIGHT[row["id"]]),
        ("text", lambda row: HALF_RIGHT[row["id"]]),
        ("best_span_str", lambda row: HALF_RIGHT[row["id"]]),
        ("gpt", lambda row: f"It was {row['answer']}, I think."),
        ("generated", lambda row: f"{row['context']} {row['question']} {row['answer']}"),
        ("out", lambda row: "somebody else"),
        ("span", lambda row: row["context"].split()[1]),
    ],
)
@pytest.mark.parametrize("layout", ["list", "map", "csv"])
def test_a_copy_of_the_gold_answer_is_not_scored(tmp_path, name, reply, layout):
    lines = [row | {"seconds": 0.2, "model": "m-7b", name: reply(row)} for row in GOLD]
    results = {line["id"]: line for line in lines} if layout == "map" else lines
    if layout == "csv":
        with (results := tmp_path / "results.csv").open("w", newline="") as file:
            csv.writer(file).writerows([lines[0], *(line.values() for line in lines)])
    with pytest.raises(UserError, match=f"'answer' in .* a copy of it, and '{name}' may hold"):
        qafeatures.score(GOLD, results)
    assert qafeatures.score(GOLD, results, prediction_columns={"answer": name}).exact <= 50
    assert qafeatures.score(GOLD, results, prediction_columns={"answer": "answer"}).f1 == 100


@pytest.mark.parametrize("replies", [HALF_RIGHT, BUILDERS, {key: f"{key} was" for key in BUILDERS}])
def test_a_copy_made_before_some_labels_were_corrected_is_not_scored(replies):
    stale = BUILDERS | {"pier": "Mrs Voss", "mill": "Ivo"}
    lines = [{"id": key, "answer": stale[key], "reply": replies[key]} for key in BUILDERS]
    with pytest.raises(UserError, match=r"on 50% of the questions.*'reply' may hold"):
        qafeatures.score(GOLD, lines)


def test_the_advice_can_be_pasted_into_a_shell(tmp_path):
    lines = [row | {"Model answer": HALF_RIGHT[row["id"]]} for row in GOLD]
    (path := tmp_path / "results.json").write_text(json.dumps(lines))
    with pytest.raises(UserError, match="--prediction-columns 'answer=Model answer'"):
        qafeatures.score(GOLD, path)


def test_a_models_answer_may_stand_beside_its_raw_output_and_other_columns():
    lines = [line | {"raw": f"It was {line['answer']}.", "model": "big one"} for line in LINES]
    scores = qafeatures.score(GOLD, lines)
    assert (scores.f1, scores.notes) == (50, [])


def test_the_models_answer_is_found_inside_a_nested_reply():
    lines = [row | {"choices": [{"content": HALF_RIGHT[row["id"]]}]} for row in GOLD]
    with pytest.raises(UserError, match=r"choices\.0\.content"):
        qafeatures.score(GOLD, lines)
    assert (
        qafeatures.score(GOLD, lines, prediction_columns={"answer": "choices.0.content"}).f1 == 50
    )


@pytest.mark.parametrize(
    ("extra", "is_noted"),
    [
        (lambda row: {"gold": row["answer"], "start": 22, "score": 1e-05, "ok": True}, False),
        (lambda row: {"best_span_str": row["answer"], "warning": "not in English"}, False),
        (lambda row: {"top_answers": [{"answer": "was built"}]}, False),
        (lambda row: {"reply": ""}, True),
        (lambda row: {"model": "m-7b", "prompt": f"Answer this: {row['question']}"}, True),
    ],
)
def test_a_model_may_be_right_every_time(extra, is_noted):
    scores = qafeatures.score(GOLD, [row | extra(row) for row in GOLD])
    assert (scores.f1, bool(scores.notes)) == (100, is_noted)


def test_a_gold_column_beside_the_models_answer_is_ignored():
    lines = [line | {"target": BUILDERS[line["id"]]} for line in LINES]
    assert qafeatures.score(GOLD, lines).f1 == 50


def test_a_dotted_name_is_not_taken_for_one_with_an_underscore():
    lines = [
        {"doc_id": number, "doc": {"id": key}, "resps": [answer]}
        for number, (key, answer) in enumerate(HALF_RIGHT.items())
    ]
    names = {"id": "doc.id", "answer": "resps"}
    assert qafeatures.score(GOLD, lines, prediction_columns=names).f1 == 50


def test_training_questions_are_scored_with_a_warning():
    seen = [LINES[0] | {TRAINED_ON: True}, *LINES[1:]]
    scores = qafeatures.score(GOLD, seen)
    assert scores.f1 == 50
    assert scores.warnings == [
        "the model was trained on 1 of the 4 questions, which flatters its scores. "
        "Its F1 on the other 3 is 33.33."
    ]
    assert f"warning: {scores.warnings[0]}" in repr(scores)
    assert qafeatures.score(GOLD, LINES).warnings == []
    unseen = scores.without_trained_questions()
    assert (unseen.f1s, unseen.warnings) == ([100, 0, 0], [])
    assert unseen.notes == ["questions that the model was trained on are left out: 1 of 4."]
    [warning] = qafeatures.compare(GOLD, LINES, seen).warnings
    assert warning.startswith("B was trained on 1 of the 4")


def test_a_comparison_agrees_with_each_sides_score():
    found = qafeatures.compare(GOLD, iter(LINES), BUILDERS)
    assert (found.a.f1, found.b.f1, found.f1.value) == (50, 100, 50)
    assert found.rows[0] == {"measure": "f1", "a": 50, "b": 100} | found.f1.to_json("difference")
    assert "F1: A 50.00, B 100.00, difference +50.00 [" in repr(found)


@pytest.mark.parametrize(
    ("command", "sides", "saved"), [("score", 1, "scores.json"), ("compare", 2, "comparison.json")]
)
def test_a_result_saves_what_its_command_prints(tmp_path, capsys, command, sides, saved):
    gold, answers = tmp_path / "gold.json", tmp_path / "answers.json"
    gold.write_text(json.dumps(GOLD))
    answers.write_text(json.dumps(HALF_RIGHT | {"<b>": "stray"}))
    result = getattr(qafeatures, command)(gold, *[answers] * sides)
    assert capsys.readouterr() == ("", "")
    result.save(tmp_path / "out")
    assert main([command, str(gold), *[str(answers)] * sides]) == 0
    assert (tmp_path / "out" / saved).read_text() == capsys.readouterr().out
    assert "<td>50.00</td>" in result._repr_html_()
    assert "&lt;b&gt;" in result._repr_html_()


@pytest.mark.parametrize("module", [scoring, comparison, reading])
def test_the_docstrings_examples(module):
    assert doctest.testmod(module) == (0, 2)
