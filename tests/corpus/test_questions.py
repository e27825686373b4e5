"""Several rows for one question, and several questions in one row, in every layout."""

import pytest

from qafeatures.corpus import read_examples
from qafeatures.errors import UserError
from tests.corpus.layouts import HERRING, SECOND, labels


def test_rows_with_one_id_are_one_question(save):
    rows = [("a", "the herring"), ("b", "Vik"), ("a", "herring"), ("a", "herring")]
    path = save(*({"id": key, "answer": text, "Question": "What?"} for key, text in rows))
    assert [(e.id, e.answer_texts) for e in read_examples(path)] == [
        ("a", ("the herring", "herring")),
        ("b", ("Vik",)),
    ]


def test_unlabelled_rows_are_never_merged(save):
    assert len(read_examples(save(*[{"id": "a", "Question": "What?"}] * 2))) == 2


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
