"""A name or a shape that one layout accepts is accepted in all of them."""

import csv
import io
import json

import pytest

from qafeatures.corpus import Columns, read_examples, require_gold, summarize
from qafeatures.errors import UserError

PASSAGE = "Ola rowed to Vik on Friday, sold the herring, and was back at sea by Friday."
#: Its words stand by the first Friday, so only an offset can give the second.
QUESTION = "When had Ola rowed to Vik?"
FIRST, SECOND, HERRING = (20, 26), (69, 75), (37, 44)


def as_sheet(delimiter):
    def write(rows):
        file = io.StringIO()
        writer = csv.DictWriter(file, list(rows[0]), delimiter=delimiter)
        writer.writeheader()
        writer.writerows(rows)
        return file.getvalue()

    return write


def as_squad(rows):
    paragraphs = []
    for row in map(dict, rows):
        name = next(iter(row))
        paragraphs.append({name: row.pop(name), "QAs": [row]})
    return json.dumps({"Data": [{"Paragraphs": paragraphs}]})


LAYOUTS = {
    "csv": as_sheet(","),
    "tsv": as_sheet("\t"),
    "lines": lambda rows: "".join(json.dumps(row) + "\r\n" for row in rows),
    "squad": as_squad,
    "lists": lambda rows: json.dumps({name: [row[name] for row in rows] for name in rows[0]}),
}


@pytest.fixture(params=LAYOUTS)
def save(request, tmp_path):
    def save(*rows, passage=PASSAGE):
        rows = [
            {"Context": passage, "Question": f"{QUESTION} {number}?", **row}
            for number, row in enumerate(rows)
        ]
        (tmp_path / "file").write_text(LAYOUTS[request.param](rows), newline="")
        return tmp_path / "file"

    return save


def labels(path, **named):
    return [example.rejection or example.label for example in read_examples(path, Columns(named))]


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


@pytest.mark.parametrize("blank", ["", " ", None, []])
def test_a_blank_answer_is_no_answer(save, blank):
    assert labels(save({"answer": "herring"}, {"answer": blank})) == [HERRING, None]


def test_an_unrelated_column_leaves_a_blank_answer_alone(save):
    others = {"position": 7, "span": "wide", "meta": {"page": 3}}
    assert labels(save({"answer": "herring", **others}, {"answer": "", **others})) == [
        HERRING,
        None,
    ]


@pytest.mark.parametrize(
    "hidden", ["", [], {"text": [], "answer_start": []}, [{"text": "", "answer_start": -1}], "?"]
)
def test_a_file_with_no_answer_at_all_is_not_labelled(save, hidden):
    path = save(*[{"answers": hidden}] * 2)
    with pytest.raises(UserError, match=r"no gold answers.*empty in every row.*is_impossible"):
        require_gold(read_examples(path), path)
    assert labels(save(*[{"answers": hidden, "is_impossible": True}] * 2)) == [None, None]


def test_empty_texts_beside_offsets_are_no_gold_answers(save):
    path = save(*[{"answers": [{"text": "", "answer_start": 0}]}] * 2)
    with pytest.raises(UserError, match="no gold answers"):
        require_gold(read_examples(path), path)


@pytest.mark.parametrize(
    ("marker", "appended", "repaired"),
    [
        ("CANNOTANSWER", " CANNOTANSWER", 0),
        ("ANSWERNOTFOUND", " ANSWERNOTFOUND\n", 0),
        ("[No answer]", " [No answer]", 0),
        ("unknown", " unknown", 0),
        ("UNANSWERABLE", "” UNANSWERABLE", 0),
        ("CANNOTANSWER", "", 1),
        ("N/A", "", 1),
        ("No answer.", "", 1),
        ("-", " A to-do.", 1),
    ],
)
def test_a_marker_is_no_answer(save, marker, appended, repaired):
    passage = PASSAGE + appended
    rows = [{"text": marker, "answer_start": len(PASSAGE) + 1 if not repaired else None}]
    path = save({"answers": rows}, {"answers": [marker, "herring"]}, passage=passage)
    none, mixed = examples = read_examples(path)
    assert (none.label, none.answer_texts, none.rejection) == (None, (), None)
    assert (mixed.label, mixed.answer_texts) == (HERRING, ("herring",))
    assert summarize(examples).repaired == repaired


def test_a_markers_words_are_an_answer_where_the_passage_means_them(save):
    path = save(
        {"answer": "no answer"}, {"answer": "unknown"}, passage="She got no answer. Cause: unknown"
    )
    assert labels(path) == [(8, 17), (26, 33)]
    assert "not in the passage" in labels(save({"answer": "None", "answer_start": 30}))[0]
    assert labels(save({"answer": "None"}, passage="Allergies were checked. None")) == [(24, 28)]


def test_a_marker_in_front_of_the_passage_is_no_answer(save):
    assert labels(save({"answer": "NOANSWER", "start": 0}, passage=f"NOANSWER {PASSAGE}")) == [None]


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


def test_rows_with_one_id_are_one_question(save):
    rows = [("a", "the herring"), ("b", "Vik"), ("a", "herring"), ("a", "herring")]
    path = save(*({"id": key, "answer": text, "Question": "What?"} for key, text in rows))
    assert [(e.id, e.answer_texts) for e in read_examples(path)] == [
        ("a", ("the herring", "herring")),
        ("b", ("Vik",)),
    ]


def test_unlabelled_rows_are_never_merged(save):
    assert len(read_examples(save(*[{"id": "a", "Question": "What?"}] * 2))) == 2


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
