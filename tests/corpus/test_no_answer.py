"""Blanks and markers that mean "no answer", in every layout."""

import pytest

from qafeatures.corpus import read_examples, require_gold, summarize
from qafeatures.errors import UserError
from tests.corpus.layouts import HERRING, PASSAGE, labels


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
