import csv
import io
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from qafeatures.corpus import read_examples
from qafeatures.errors import UserError

CLEAN = "context,question,answer\nIvo sold figs.,Who sold figs?,Ivo\nIvo sold figs.,Why?,\n"


def quoted(*rows):
    file = io.StringIO()
    csv.writer(file, quoting=csv.QUOTE_ALL).writerows(rows)
    return file.getvalue()


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        "sep=;\n" + CLEAN.replace(",", ";"),
        CLEAN.replace(",", "|"),
        CLEAN.replace("answer", "Correct Answer"),
        CLEAN.replace(",", ", "),
        "[Draft] Questions, week 2\n,,\n" + CLEAN.replace("\n", "\n,,\n\n"),
        "Text, question, and answer sheet\nWeek 2\n" + CLEAN,
        "Passage, question, answer\n" + CLEAN.replace(",", ";"),
        CLEAN.replace("\n", ",,\n"),
        CLEAN.replace("Why?,", "Why?"),
        CLEAN.replace("context,question,answer", " Passage ,QUESTION,Answer Text (copied)"),
        CLEAN.replace("Ivo\n", "Ivo\ncontext,question,answer\n"),
        f"```csv\n{CLEAN}# the end\n```\n",
        "answer,by,question,context\nIvo,Al,Who sold figs?,Ivo sold figs.\n,,Why?,Ivo sold figs.",
    ],
)
def test_a_sheet_as_people_save_it_equals_a_clean_one(read, text):
    examples = read(text, "sheet.csv")
    assert examples == read(CLEAN, "clean.csv")
    assert [(e.label, e.rejection) for e in examples] == [((0, 3), None), (None, None)]


@pytest.mark.parametrize(
    ("row", "reason"),
    [
        ("Ivo, a grocer, sold figs.,Who?,Ivo", "5 cells but the header has 3"),
        ("Ivo sold figs.,Who so", "ends before the answer"),
        ('"Ivo sold figs.,Who?,Ivo', "quotes do not pair up"),
        ('"Ivo" sold figs.,Who?,Ivo', "quotes do not pair up"),
    ],
)
def test_a_broken_row_is_rejected_by_line_and_spoils_no_other(read, row, reason):
    broken, *rest = read(CLEAN.replace("answer\n", f"answer\n{row}\n"), "sheet.csv")
    assert broken.id == "line 2"
    assert reason in broken.rejection
    assert rest == read(CLEAN, "clean.csv")


def test_quotes_are_plain_text_in_unquoted_tsv(read):
    [example] = read('context\tquestion\tanswer\n"Go," said Ivo.\tWho?\tIvo\n', "sheet.tsv")
    assert (example.passage, example.label) == ('"Go," said Ivo.', (11, 14))


def test_two_stray_quotes_do_not_swallow_the_rows_between_them(labels):
    text = 'context,question,answer\n"Go on Ivo.,Who?,Ivo\nAl sat.,Who?,Al\nIt is 9",Length?,9\n'
    assert labels(text.replace(",", "\t"), "sheet.tsv") == [(7, 10), (0, 2), (6, 7)]
    broken, *rest = labels(text, "sheet.csv")
    assert ("quotes do not pair up" in broken, rest) == (True, [(0, 2), (6, 7)])


@pytest.mark.parametrize("delimiter", ",\t")
def test_a_passage_of_several_lines_may_hold_delimiters(labels, delimiter):
    text = 'context,question,answer\n",,Figs\nnuts,pears,plums\nby Ivo",Who?,Ivo\n'
    assert labels(text.replace(",", delimiter), "sheet.csv") == [(27, 30)]


@pytest.mark.parametrize("delimiter", ",;\t")
@pytest.mark.parametrize(
    "row",
    [
        {"title": "How do I pay?", "context": "Fees\nAsk Ivo.", "question": "Who?"},
        {"context": "Al, who asked why?, left.\nAsk Ivo.", "question": "Who?"},
        {"question": "Who?", "context": "So, is it?, he said.\nOr not?, said Al.\nAsk Ivo."},
        {"question": "Who?", "context": "Fees\nAsk Ivo.", "follow-up": "And then?"},
    ],
    ids=str,
)
def test_question_marks_do_not_break_up_a_passage_of_several_lines(read, row, delimiter):
    file = io.StringIO()
    csv.writer(file, delimiter=delimiter).writerows([[*row, "answer"], [*row.values(), "Ivo"]])
    [example] = read(file.getvalue(), "sheet.csv")
    assert (example.passage, example.answer_texts) == (row["context"], ("Ivo",))


def test_numpys_empty_lists_are_no_answer(labels):
    assert labels("context,question,answers.text,start\nIvo.,Why?,[],[]\n", "sheet.csv") == [None]


def test_an_offset_beside_an_empty_answer_is_a_lost_label(read):
    lost, none = read("context,question,answer,start\nIvo.,Who?,,0\nIvo.,Why?,,-1\n", "sheet.csv")
    assert "empty" in lost.rejection
    assert (none.rejection, none.label) == (None, None)


def test_a_sheet_with_no_answer_column_is_not_unanswerable(read):
    [example] = read("context,question\nIvo sold figs.,Who?\n", "sheet.csv")
    assert example.rejection
    assert example.error is None


@pytest.mark.parametrize(
    ("columns", "cells"),
    [
        (["answers"], ['[{"text": "figs", "answer_start": 10}, {"text": "Ripe"}]']),
        (["answers"], ["{'text': ['figs', 'Ripe'], 'answer_start': [10, 5]}"]),
        (
            ["answers"],
            ["{'text': array(['figs', 'Ripe'], dtype=object), 'answer_start': array([10, 5])}"],
        ),
        (["answers.text", "answers.answer_start"], ["['figs', 'Ripe']", "[10, 5]"]),
        (["answers.text", "answers.answer_start"], ["['figs'\n \"Ripe\"]", "[10  5]"]),
        (["answers.text", "answers.answer_start"], ["['figs', 'Ripe']", "[np.int64(10), 5]"]),
        (["Answer 1", "Start", "Answer 2", "Answer 3"], ["figs", "10", "Ripe", ""]),
    ],
)
def test_several_answers(read, columns, cells):
    text = quoted(["context", "question", *columns], ["figs Ripe figs", "What?", *cells])
    [example] = read(text, "sheet.csv")
    assert (example.label, example.answer_texts) == ((10, 14), ("figs", "Ripe"))


def test_an_answer_in_brackets_is_text_when_the_passage_has_it(read):
    [example] = read("context,question,answer\nSee [12] here.,Which?,[12]\n", "sheet.csv")
    assert example.answer_texts == ("[12]",)


def test_a_cell_holds_a_passage_of_100_000_tokens(read):
    [example] = read(f"context,question,answer\n{'grain ' * 100_000}Ivo,Who?,Ivo\n", "sheet.csv")
    assert example.label == (600_000, 600_003)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("story,question,answer\na,b,c", r"the columns are \['story', 'question', 'answer'\]"),
        ("Ivo sold figs.,Who?,Ivo", "Put a header row"),
        ("context,question,answer,Answer\na,b,a,a", "more than one column is named 'answer'"),
        ("context,question,answer\n" + 'a",b,"c\n' * 200, "quotes do not pair up on line 2"),
    ],
    ids=["unknown", "headless", "twice", "quotes"],
)
def test_an_unclear_sheet_is_refused_with_the_cause(read, text, message):
    with pytest.raises(UserError, match=message):
        read(text, "sheet.csv")


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(st.text(max_size=20), st.text(max_size=20).filter(str.strip))
def test_any_text_comes_through_a_sheet_unchanged(before, answer):
    text = quoted(
        ["context", "question", "answer", "answer_start"],
        [before + answer, "What?", answer, len(before)],
    )
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "sheet.csv")
        path.write_bytes(text.encode())
        [example] = read_examples(path)
    assert example.passage == before + answer
    assert example.passage[slice(*example.label)] == answer.strip()


def test_a_merged_passage_cell_is_named_as_the_cause(tmp_path):
    (tmp_path / "sheet.csv").write_text(CLEAN + ",What did Ivo sell?,figs\n")
    *whole, merged = read_examples(tmp_path / "sheet.csv")
    assert [example.rejection for example in whole] == [None, None]
    assert "merged" in merged.rejection


@pytest.mark.parametrize("cell", ["{1: 'a', (2, 3): 4}", "[{1, 2}]", "[[[]]]", "[f(1)]", "['a"])
def test_a_cell_that_only_looks_like_answers_is_rejected(read, cell):
    [example] = read(quoted(["context", "question", "answer"], ["Ivo.", "Who?", cell]), "sheet.csv")
    assert example.rejection
