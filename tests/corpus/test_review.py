"""Only a submitted response, and a span that marks the answer, becomes a label."""

import pytest

from qafeatures.corpus import Columns, read_examples

TASK = {"text": "Tove mended the net at dawn.", "question": "Who mended the net?"}
TOVE, DAWN = (0, 4), (23, 27)


def tasks(*rows):
    return [TASK | row | {"id": number} for number, row in enumerate(rows)]


def span(place, *labels):
    start, end = place
    return {"start": start, "end": end, "text": TASK["text"][start:end], "labels": list(labels)}


def test_prodigys_answer_is_a_verdict(read):
    marked = {"spans": [{"start": 0, "end": 4, "label": "ANSWER"}]}
    examples = read(
        tasks(
            marked | {"answer": "accept"},
            {"_view_id": "ner_manual", "answer": "accept"},
            marked | {"answer": "ignore"},
            {"_view_id": "text_input", "answer": "accept"},
        )
    )
    assert [(e.label, e.unlabelled) for e in examples] == (
        [(TOVE, False), (None, False), (None, True), (None, True)]
    )


def test_a_verdict_counts_when_the_answers_key_is_named(read, tmp_path):
    typed = {"_task_hash": 1, "user_input": "Tove"}
    read(tasks(typed | {"answer": "accept"}, typed | {"answer": "reject"}))
    examples = read_examples(tmp_path / "data.json", Columns({"answer": "user_input"}))
    assert [e.label or e.rejection for e in examples] == [
        TOVE,
        "the annotator's verdict is 'reject'",
    ]


def test_a_question_may_stand_in_the_metadata(read):
    [example] = read([{"text": TASK["text"], "meta": {"question": "Who?"}, "answer": "Tove"}])
    assert (example.question, example.label) == ("Who?", TOVE)


@pytest.mark.parametrize(
    "shape",
    [
        lambda **given: {"answer": [{"value": v, "status": s} for s, v in given.items()]},
        lambda **given: {
            "answer.responses": list(given.values()) or None,
            "answer.responses.status": list(given) or None,
        },
    ],
    ids=["nested", "flat"],
)
def test_only_submitted_responses_count(read, shape):
    rows = shape(discarded=None, draft="dawn", submitted="Tove"), shape(submitted="")
    examples = read(tasks(*rows, shape(draft="dawn"), shape()))
    assert [(e.answer_texts, e.unlabelled) for e in examples] == (
        [(("Tove",), False), ((), False), ((), True), ((), True)]
    )


def test_a_rows_status_counts_unless_it_is_turned_off(read, tmp_path):
    given = [("done", ""), ("pending", "Tove"), ("pending", ""), ("Discarded", "Tove")]
    examples = read(tasks(*({"status": status, "answer": text} for status, text in given)))
    assert [e.unlabelled for e in examples] == [False, False, True, True]
    examples = read_examples(tmp_path / "data.json", Columns({"status": ""}))
    assert [e.label for e in examples] == [None, TOVE, None, TOVE]


def test_a_discarded_row_gives_way_to_its_questions_submitted_one(read):
    rows = [{"status": "discarded", "answer": "dawn"}, {"status": "submitted", "answer": "Tove"}]
    assert [(e.id, e.label) for e in read([TASK | row | {"id": 1} for row in rows])] == [(1, TOVE)]


@pytest.mark.parametrize(
    "shape",
    [
        lambda spans: {"annotations": [{"result": [{"value": each} for each in spans]}]},
        lambda spans: {"pick": spans, "annotator": 1, "annotation_id": 1},
        lambda spans: {"answers": spans},
        lambda spans: {"label": [[each["start"], each["end"], *each["labels"]] for each in spans]},
    ],
    ids=["full", "flat", "answers", "doccano"],
)
def test_a_span_that_marks_something_else_is_no_answer(read, shape):
    def found(*rows):
        return [e.answer_texts or e.unlabelled for e in read(tasks(*map(shape, rows)))]

    both = [span(DAWN, "Time"), span(TOVE, "Answer")]
    assert found(both, [span(DAWN, "Time")]) == [("Tove",), True]
    assert found([span(DAWN, "Evidence"), span(TOVE, "Svar")]) == [("Tove",)]
    assert found([span(DAWN, "Evidence")], [span(DAWN, "Tid"), span(TOVE, "Svar")]) == [True, True]


@pytest.mark.parametrize(
    "region",
    [
        {"to_name": "question", "value": {"start": 4, "end": 10}},
        {"to_name": "q", "value": {"start": 4, "end": 10, "text": "mended"}},
    ],
)
def test_a_span_on_the_question_is_no_answer(read, region):
    results = [[region, {"value": span(TOVE, "Answer")}], [region]]
    both, alone = read(tasks(*({"annotations": [{"result": each}]} for each in results)))
    assert (both.answer_texts, alone.unlabelled) == (("Tove",), True)
