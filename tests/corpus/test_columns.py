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


def test_a_dotted_name_reaches_a_nested_key(save):
    def row(*picks):
        return {"info": {"Ask": "What?"}, "work": {"picks": [{"words": each} for each in picks]}}

    columns = Columns({"question": "info.ask", "answer": "work.picks.words"})
    examples = read_examples(save(row("herring", "Vik") | {"id": 1}, row() | {"id": 2}), columns)
    assert [(e.question, e.answer_texts, e.rejection) for e in examples] == [
        ("What?", ("herring", "Vik"), None),
        ("What?", (), None),
    ]
    assert columns.ignored() == ["Question"]
    assert labels(save(row("Vik", "herring")), answer="work.picks.1.words") == [HERRING]
    with pytest.raises(UserError, match=r"no column or key 'work\.pick'"):
        labels(save(row("Vik")), answer="work.pick")


def test_a_named_column_may_hold_ranges(save):
    cells = ["69:75", "None|37:44,69:75", [37, 44], "None", "", 69]
    *found, start = labels(save(*({"marks": cell} for cell in cells)), start="marks")
    assert found == [SECOND, HERRING, HERRING, None, None]
    assert "no range" in start


def test_a_numbered_question_gets_the_answer_with_its_number(save):
    more = {"question 2": "What?", "answer 2": "Friday", "start 2": 69}
    none = {"question 2": "", "answer 2": "", "start 2": ""}
    path = save({"id": "a", "answer": "", **more}, {"id": "b", "answer": "herring", **none})
    assert [(e.id, e.label, e.rejection) for e in read_examples(path)] == [
        ("a", None, None),
        ("a-2", SECOND, None),
        ("b", HERRING, None),
    ]
    assert labels(path, question="Question") == [None, HERRING]
    assert labels(path, question="question 2")[0] == SECOND
    with pytest.raises(UserError, match="'answer 3' has the number of none"):
        labels(save({"answer": "Vik", **more, "answer 3": "sea"}))


def test_every_question_may_have_a_number_and_an_id(read):
    sheet = "context,id1,question1,answer1,id2,question2,answer2\nAl met Bo.,a,Who?,Al,b,Whom?,Bo"
    assert [(e.id, e.label) for e in read(sheet, "data.csv")] == [("a", (0, 2)), ("b", (7, 9))]


@pytest.mark.parametrize(
    "row",
    [
        {"answers": ["Friday", []], "answer_start": [69, []]},
        {"answers": [[{"text": "Friday", "answer_start": 69}], []]},
        {"answers": {"texts": [["Friday"], []], "answer_starts": [[69], []]}},
    ],
)
def test_a_row_may_list_its_questions(save, row):
    examples = read_examples(save(row | {"id": "a", "Question": ["When?", "Why?"]}))
    assert [(e.id, e.question, e.label, e.rejection) for e in examples] == [
        ("a-1", "When?", SECOND, None),
        ("a-2", "Why?", None, None),
    ]


def test_listed_questions_need_as_many_answers(save):
    found = labels(save({"Question": ["When?", "Why?"], "answers": ["Friday"]}))
    assert ["lists 2 questions" in reason for reason in found] == [True, True]


@pytest.mark.parametrize(
    "row",
    [
        {"labels": ["O", "O", "O", "O", "O", "B-ANS", "I-ANS", "O"]},
        {"answer": ["Al", "Ray"], "start": 5},
        {"answers": [["Al", "Ray"]], "start": [5]},
    ],
)
def test_lists_of_tokens_are_joined(read, row):
    tokens = ["Al", "Ray", "met", "a", "second", "Al", "Ray", "."]
    [example] = read([row | {"context": tokens, "question": ["Who", "met", "?"]}])
    assert (example.passage, example.question) == (" ".join(tokens), "Who met ?")
    assert (example.label, example.answer_texts) == ((20, 26), ("Al Ray",))


def test_parquet_may_have_times_that_python_cannot_hold(read, tmp_path):
    import pyarrow.parquet

    moment = pyarrow.timestamp("ns")
    table = pyarrow.table(
        {
            "context": [PASSAGE],
            "question": ["What?"],
            "answer": ["herring"],
            "saved": pyarrow.array([1], moment),
            "took": pyarrow.array([1], pyarrow.duration("ns")),
            "log": pyarrow.array([[{"at": 1}]], pyarrow.list_(pyarrow.struct({"at": moment}))),
        }
    )
    pyarrow.parquet.write_table(table, tmp_path / "rows")
    assert labels(tmp_path / "rows") == [HERRING]
