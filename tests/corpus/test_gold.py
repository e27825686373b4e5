import pytest

from qafeatures.corpus import fold, scorable
from qafeatures.corpus.scripts import is_unspaced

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
