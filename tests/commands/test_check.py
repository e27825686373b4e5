import json

import pytest

from qafeatures.commands import main

HEADER = "id,context,question,answer,answer_start\n"
ROWS = "a,Ivo sold figs.,What?,figs,10\nb,Ivo sold figs.,Why?,,\n"
BROKEN = "c,Ivo sold figs.,Who?,Ola,0\n"


@pytest.fixture
def check(tmp_path, capsys):
    def check(rows, *options):
        (tmp_path / "sheet.csv").write_text(HEADER + rows)
        return main(["check", str(tmp_path / "sheet.csv"), *options]), capsys.readouterr()

    return check


def test_json_with_labels(check):
    status, output = check(ROWS + BROKEN, "--json", "--labels")
    assert status == 0
    assert json.loads(output.out) == {
        "questions": 3,
        "usable": 2,
        "unanswerable": 1,
        "repaired": 1,
        "rejected": [{"id": "c", "reason": "the answer 'Ola' is not in the passage"}],
        "columns": {
            "id": ["id"],
            "passage": ["context"],
            "question": ["question"],
            "answer": ["answer"],
            "start": ["answer_start"],
        },
        "ignored_columns": [],
        "inside_unspaced_text": 0,
        "labels": {"a": [9, 13], "b": None},
    }
    assert "labels" not in json.loads(check(ROWS, "--json")[1].out)


def test_text_with_labels(check):
    assert check(ROWS + BROKEN, "--labels")[1].out.splitlines() == [
        "3 questions: 2 usable (1 unanswerable, 1 repaired), 1 rejected",
        "  c: the answer 'Ola' is not in the passage",
        "Columns used: id from 'id', passage from 'context', question from 'question', "
        "answer from 'answer', start from 'answer_start'",
        "a\t9:13\t'figs'\trepaired",
        "b\tno answer",
    ]


def test_a_file_with_nothing_usable_fails_after_a_short_report(check):
    status, output = check("".join(f"{number}{BROKEN}" for number in range(25)))
    assert status == 1
    assert "and 5 more" in output.out
    assert "no question to train on" in output.err


def test_answers_inside_unspaced_text_are_counted_with_the_fix(check):
    rows = (
        "a,老渔夫在黎明点亮了灯塔。,何时?,黎明,4\n"
        "b,灯塔建于1907年。,何时?,1907,4\n"
        "c,They call it “灯塔” there.,What?,灯塔,14\n"
    )
    assert json.loads(check(rows, "--json")[1].out)["inside_unspaced_text"] == 2
    assert 'dataset_reader.tokenizer, such as "blank:zh"' in check(rows)[1].out
