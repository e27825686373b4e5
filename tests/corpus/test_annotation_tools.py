import csv
import io
import json
import re

import pytest

from qafeatures.corpus import read_examples

PASSAGE = "The wren sang, and later the wren flew to the U.S. coast."
TASK = {"text": PASSAGE, "question": "Who sang?"}
WREN = {"start": 29, "end": 33, "text": "wren", "labels": ["Answer"]}


def lines(*rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def test_label_studios_full_export(read):
    def submitted(*values, name="answer", **more):
        return {"result": [{"from_name": name, "value": value} for value in values], **more}

    annotations = [
        [submitted(WREN), submitted(WREN | {"start": 25, "text": None})],
        [submitted({"text": ["coast"]})],
        [submitted({"text": ["hard one"]}, name="comment")],
        [],
        [submitted(was_cancelled=True)],
    ]
    marked, typed, none, *unlabelled = read(
        [{"id": key, "data": TASK, "annotations": each} for key, each in enumerate(annotations)]
    )
    assert (marked.id, marked.label, marked.answer_texts) == (0, (29, 33), ("wren", "the wren"))
    assert typed.answer_texts == ("coast",)
    assert (none.label, none.rejection) == (None, None)
    assert ["never annotated" in example.rejection for example in unlabelled] == [True, True]


def test_label_studios_flat_exports(labels):
    rows = [
        {"id": 1, **TASK, "pick": [WREN], "annotator": 4, "annotation_id": 7},
        {"id": 2, **TASK, "annotator": 4, "annotation_id": 8},
        {"id": 3, **TASK, "annotator": "", "annotation_id": ""},
    ]
    sheet = io.StringIO()
    writer = csv.DictWriter(sheet, list(rows[0]))
    writer.writeheader()
    writer.writerows([rows[0] | {"pick": json.dumps([WREN])}, *rows[1:]])
    expected = [(29, 33), None, "the task was never annotated, or was skipped"]
    assert labels(rows) == labels(sheet.getvalue(), "export.csv") == expected


COAST = {"start": 51, "end": 56, "text": "coast", "labels": ["Answer"]}


def label_studio_full(number, regions):
    result = [{"from_name": name, "to_name": "text", "value": x} for name, x in regions.items()]
    return {
        "id": number,
        "data": TASK | {"question2": "Where?"},
        "annotations": [{"result": result}],
    }


def label_studio_flat(number, regions):
    task = TASK | {"id": number, "question2": "Where?", "annotator": 4, "annotation_id": number}
    return task | {name: [span] for name, span in regions.items()}


def doccano(number, regions):
    spans = [[span["start"], span["end"], name.upper()] for name, span in regions.items()]
    return TASK | {"id": number, "question2": "Where?", "label": spans}


@pytest.mark.parametrize("export", [label_studio_full, label_studio_flat, doccano])
def test_a_numbered_span_answers_the_question_with_its_number(read, export):
    marked = [{"answer2": COAST, "answer": WREN}, {"answer2": COAST}, {"answer": WREN}]
    tasks = [export(*each) for each in enumerate(marked)]
    assert [(e.id, e.answer_texts, e.rejection) for e in read(tasks)] == [
        (0, ("wren",), None),
        ("0-2", ("coast",), None),
        (1, (), None),
        ("1-2", ("coast",), None),
        (2, ("wren",), None),
        ("2-2", (), None),
    ]
    assert read_examples(tasks, {"question": "question2"})[0].answer_texts == ("coast",)
    # The form may have had no field for the second question.
    assert [example.unlabelled for example in read(tasks[2:])] == [False, True]


def test_beside_one_question_numbered_spans_are_further_answers(read):
    result = [{"from_name": "answer", "value": WREN}, {"from_name": "answer2", "value": COAST}]
    [example] = read([{"data": TASK, "annotations": [{"result": result}]}])
    assert example.answer_texts == ("wren", "coast")


def test_doccanos_spans(labels):
    spans = [
        {"label": [[29, 33, "A"]]},
        {"entities": [{"label": "A", "start_offset": 29, "end_offset": 33}]},
        {"label": []},
        {"label": ["birds"]},
    ]
    *found, category = labels(lines(*(TASK | {"id": i} | each for i, each in enumerate(spans))))
    assert found == [(29, 33), (29, 33), None]
    assert 'named "answers"' in category


@pytest.mark.parametrize(
    "task",
    [
        {"data": TASK, "annotations": [{"result": [{"value": WREN}]}]},
        TASK | {"pick": [WREN], "annotator": 4, "annotation_id": 7},
        TASK | {"entities": [{"start_offset": 29, "end_offset": 33}]},
        TASK | {"detected_answers": [{"text": "wren", "char_spans": [[29, 32]]}]},
    ],
)
def test_a_tools_keys_may_be_in_capitals(labels, task):
    text = re.sub(r'"\w+":', lambda key: key[0].upper(), json.dumps([task]))
    assert labels(text) == [(29, 33)]


@pytest.mark.parametrize("extra", [{"entities": [[4, 8, "BIRD"]]}, {"annotations": []}])
def test_an_answer_column_wins_over_a_tools_key(labels, extra):
    assert labels([TASK | extra | {"answer": "coast"}]) == [(51, 56)]


@pytest.mark.parametrize(
    ("text", "span", "label", "repaired"),
    [
        ("the US coast", [46, 55], (46, 56), False),
        ("wren", [25, 32], (25, 33), False),
        ("wren", [27, 30], (29, 33), True),
    ],
)
def test_mrqa_is_labelled_from_its_span_unless_that_has_drifted(read, text, span, label, repaired):
    detected = [{"text": text, "char_spans": [span]}]
    qa = {"id": "x", "qid": "a", "question": "?", "detected_answers": detected, "answers": ["Wren"]}
    [example] = read(lines({"header": {}}, {"context": PASSAGE, "qas": [qa]}))
    assert (example.id, example.label, example.repaired) == ("a", label, repaired)
    assert example.answer_texts == (PASSAGE[slice(*label)], "Wren")


@pytest.mark.parametrize(
    ("passage", "start"), [("A\r\nwren sang.", 2), (" A wren sang.", 2), ("🐦 wren sang.", 3)]
)
def test_a_span_with_no_text_is_recounted_where_it_would_cut_a_word(read, passage, start):
    [example] = read([TASK | {"text": passage, "label": [[start, start + 4, "A"]]}])
    assert (example.answer_texts, example.repaired) == (("wren",), True)
