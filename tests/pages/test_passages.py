from qafeatures.pages.passages import Piece, mark_up

PASSAGE = "far " * 500 + "Ann buys ripe figs at noon." + " away" * 500


def test_overlapping_marks_and_a_long_passage():
    answers = {"gold": (2009, 2018), "variant": (2014, 2021), "reference": (0, 0)}
    pieces = mark_up(PASSAGE, answers, match=[(0, 3), (2014, 2018)])
    assert [(piece.text, piece.marks) for piece in pieces if piece.marks] == [
        (" … ", ("gap",)),
        ("ripe ", ("gold",)),
        ("figs", ("gold", "variant", "match")),
        (" at", ("variant",)),
        (" … ", ("gap",)),
    ]
    shown = "".join(piece.text for piece in pieces[1:-1])
    assert f" {shown} " in PASSAGE
    assert len(shown) < 600


def test_a_very_long_answer_loses_its_middle():
    pieces = mark_up(PASSAGE, {"variant": (0, len(PASSAGE))})
    assert [piece.marks for piece in pieces] == [("variant",), ("gap",), ("variant",)]


def test_with_no_answer_the_opening_is_kept():
    assert mark_up("Short.", {"gold": None}) == [Piece("Short.", ())]
    opening, gap = mark_up(PASSAGE, {})
    assert PASSAGE.startswith(opening.text) and gap.marks == ("gap",)
