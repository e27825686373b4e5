import pytest

from qafeatures.corpus import fold, scorable
from qafeatures.corpus.folding import is_unspaced
from qafeatures.errors import UserError

ROW = {"context": "Ann rowed home.", "question": "Who rowed?"}


def test_only_questions_with_no_label_are_left_out_of_scores(read):
    rows = {
        "answered": {"answers": ["Ann"]},
        "unanswerable": {"answers": []},
        "misplaced": {"answers": ["Bob"]},
        "bad features": {"answers": [], "features": 3},
        "absent": {},
        "lost": {"answers": [{"text": "", "answer_start": 4}]},
    }
    examples = read([ROW | row | {"id": name} for name, row in rows.items()])
    kept, note = scorable(examples)
    assert [each.id for each in kept] == ["answered", "unanswerable", "misplaced", "bad features"]
    assert "2 of 6, such as 'absent'" in note
    assert scorable(kept) == (kept, None)


def test_texts_that_look_alike_fold_alike():
    assert fold(" Zoe\u0308’s\u00a0 “ﬁrst”\r\nRow\u200b – ") == 'zoë\'s "first" row -'
    assert fold("Zoë", ignore_case=False) == "Zoë" != fold("Zoe", ignore_case=False)


@pytest.mark.parametrize(
    ("text", "unspaced"),
    [
        ("灯塔于1907年由 Mina Cole 点亮。", True),
        ("ประภาคารสร้างในปี 1907", True),
        ("The lighthouse (灯塔) was lit in 1907.", False),
        ("", False),
    ],
)
def test_a_text_is_unspaced_when_most_of_it_is(text, unspaced):
    assert is_unspaced(text) is unspaced


@pytest.mark.parametrize(
    "footer", ["Total,,,checked", "Total", ",Grand total:,1,1", "TOTAL (1 row),,,#REF!"]
)
def test_a_sheets_total_is_no_question(read, footer):
    examples = read(f"id,context,question,answer\na,Ann rowed.,Who?,Ann\n{footer}", "data.csv")
    assert [example.id for example in examples] == ["a"]


@pytest.mark.parametrize("row", ["Checked in May,,", ",,1", "Ann rowed.,Why?,#VALUE!"])
def test_a_note_or_a_failed_formula_is_not_scored(read, row):
    examples = read(f"context,question,answer\nAnn rowed.,Who?,Ann\n{row}", "data.csv")
    assert [example.unlabelled for example in examples] == [False, True]


def test_a_metrics_references_can_be_scored_by(read):
    texts = [{"text": ["None"], "answer_start": [0]}, {"text": [], "answer_start": []}]
    kept, _ = scorable(read([{"id": key, "answers": each} for key, each in enumerate(texts)]))
    assert [(each.id, each.answer_texts) for each in kept] == [(0, ("None",)), (1, ())]
    with pytest.raises(UserError, match="no passage or question"):
        read([{"id": 0, "answer": "a prediction, given as gold"}])


def test_a_key_with_two_values_is_never_guessed(read):
    line = '{"id": "a", "context": "Ann rowed.", "question": "Who?", "answer": "Ann"%s}'
    doubled = line % ', "answer": "rowed"'
    with pytest.raises(UserError, match="'answer' of 'a' stands twice"):
        read(f"[{doubled}]")
    bad, good = read(doubled + "\n" + line % ', "answer": "Ann"')
    assert (bad.unlabelled, good.label) == (True, (0, 3))
