import re
import unicodedata
from unittest import mock

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from qafeatures.corpus import folding
from qafeatures.corpus.alignment import _COUNTINGS, _counted_at, align
from qafeatures.corpus.example import Fault
from qafeatures.corpus.folding import find_exact

seeded = settings(derandomize=True, max_examples=150, deadline=None, database=None)
texts = st.text(max_size=30) | st.text("ab é\u0301\u0323ß’'\r\n\xa0😀中1.", max_size=30)


def bracketed(marked):
    """The passage without its brackets, and the span that they marked."""
    return marked.replace("[", "").replace("]", ""), (marked.index("["), marked.index("]") - 1)


def test_spaces_around_an_answer_are_trimmed_without_a_repair():
    assert align("An old  kiln stands.", "  kiln ", 6) == ((8, 12), False)
    assert align("kiln", " kiln", 0) == ((0, 4), False)


def test_a_right_offset_is_trusted_even_inside_a_word():
    assert align("the Danes and a Dane", "Dane", 4) == ((4, 8), False)


@pytest.mark.parametrize(
    ("filler", "count"),
    [
        ("x\r\n", lambda before: len(before.replace("\r\n", "\n"))),
        ("x\n", lambda before: len(before.replace("\n", "\r\n"))),
        ("😀 ", lambda before: len(before.encode("utf-16-le")) // 2),
        ("ж ", lambda before: len(before.encode())),
        ("ж ", lambda before: len(before.encode()) + 1),
        ("e\u0301 ", lambda before: len(unicodedata.normalize("NFC", before))),
        ("é ", lambda before: len(unicodedata.normalize("NFD", before))),
        ("x  ", lambda before: len(before.replace("  ", " "))),
        (" ", lambda before: len(before.lstrip())),
    ],
)
def test_another_tools_counting_beats_a_nearer_occurrence(filler, count):
    passage, span = bracketed(filler * 7 + "elm, [elm], elm")
    assert align(passage, "elm", count(passage[: span[0]])) == (span, True)


@pytest.mark.parametrize(
    ("marked", "text", "offset"),
    [
        ("oak and [oak]", "oak", 9),
        ("oak and ash and then [oak]", "oak", 17),
        ("oak and [oak]", "oak", 10**30),
        ("A party, and later some [art]", "art", 6),
        ("Two [Dane]s", "Dane", 7),
        ("It is [Ada’s “den”].", 'Ada\'s "den"', 6),
        ("From [1901–1907].", "1901-1907", None),
        ("The [red\r\n  barn].", "red barn", 4),
        ("The [red\xa0barn].", "red barn", None),
        ("A [cafe\u0301].", "café", 2),
        ("A [café].", "cafe\u0301", None),
        ("The [ﬁeld].", "field", None),
        ("The [har\xadbour].", "harbour", None),
        ("The [Straße].", "STRASSE", None),
        ("An [oak].", "oak", -1),
        ("An [oak] fell.", "oak.", None),
        ("It fell in [1907].", "1907.0", None),
        ("It fell in [1907].", "1,907", 11),
        ("It cost [2,500] marks.", "2500", None),
        ("An [oak] fell on an oak.", "oak.", 3),
        ("An [oak] fell.", '"Oak."', None),
        ("他住在[北京]市", "北京。", None),
        ("It is [old, tall (9.5 m)] now.", "old , tall -LRB- 9 . 5 m -RRB-", None),
        ("Oaks [don't bend] much.", "do n't bend", 3),
        ("他住在[北京市]里", "北京 市", None),
    ],
)
def test_repairs(marked, text, offset):
    passage, span = bracketed(marked)
    assert align(passage, text, offset) == (span, True)


@pytest.mark.parametrize(
    ("marked", "text", "question"),
    [
        ("The catalogue shows a [cat].", "cat", ""),
        ("Of 15, 3.5 or 5,000 they chose [5].", "5", ""),
        ("It is [5]km long.", "5", ""),
        ("May I come in [may]?", "may", ""),
        ("他住在[北京]市。", "北京", ""),
        ("[Oslo] or Oslo", "Oslo", ""),
        ("Ida was born in Oslo. Much later, Per died in [Oslo].", "Oslo", "Where had Per died?"),
    ],
)
def test_placing_without_an_offset(marked, text, question):
    passage, span = bracketed(marked)
    assert align(passage, text, None, question) == (span, False)


@pytest.mark.parametrize(
    ("passage", "text", "offset", "reason"),
    [
        ("An oak.", "elm", 3, "not in the passage"),
        ("A notable oak.", "not able", None, "not in the passage"),
        ("An oak.", " ", 2, "empty"),
        ("An oak.", "\u200b", None, "not in the passage"),
        ("Norway is long.", "No", None, "inside a longer word"),
        ("Norway is a long and narrow country.", "No", 30, "inside a longer word"),
        ("A café.", "cafe", None, "not in the passage"),
        ("A cafe\u0301.", "cafe", None, "inside a longer word"),
        ("oak, elm, oak", "oak", 5, "equally near it at 0 and 10"),
    ],
)
def test_rejections(passage, text, offset, reason):
    with pytest.raises(Fault, match=reason):
        align(passage, text, offset)


@seeded
@given(st.lists(texts, min_size=1, max_size=12), st.sampled_from(_COUNTINGS), st.data())
def test_counting_piece_by_piece_equals_counting_from_the_start(pieces, count, data):
    passage = "".join(f"{piece}Q" for piece in pieces)
    spans = list(find_exact(passage, "Q"))
    span = data.draw(st.sampled_from(spans))
    assert _counted_at(passage, spans, count, count(passage[: span[0]])) == span


@seeded
@given(texts | st.text("aB1 .`\u0301\t"), st.booleans(), st.booleans())
def test_folding_plain_runs_at_once_equals_folding_each_character(text, ignore_case, tight):
    fast = vars(folding._Folded(text, ignore_case, tight))
    never = re.compile("(?!)")
    with mock.patch.multiple(folding, _PLAIN_TEXT=never, _PLAIN_WORDS=never):
        assert vars(folding._Folded(text, ignore_case, tight)) == fast


@seeded
@given(texts, texts, texts, st.none() | st.integers(-3, 90))
def test_a_label_covers_its_text(before, text, after, offset):
    passage = before + text + after
    try:
        (start, end), _ = align(passage, text, offset)
    except Fault as fault:
        assert "not in the passage" not in str(fault)
        return

    def letters(string):
        string = unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", string).casefold())
        return [char for char in string if char.isalnum()]

    assert 0 <= start < end <= len(passage)
    assert letters(passage[start:end]) == letters(text)


@seeded
@given(texts, texts, texts)
def test_a_right_offset_never_moves(before, text, after):
    assume(text.strip())
    (start, end), repaired = align(before + text + after, text, len(before))
    assert not repaired
    assert (before + text + after)[start:end] == text.strip()
    assert len(before) <= start < end <= len(before + text)


@seeded
@given(texts, texts, st.sampled_from(["NFC", "NFD"]), st.integers(0, 99))
def test_an_answer_survives_a_change_of_normal_form(before, inner, form, offset):
    text = f"QQ{inner}ZZ"
    assume("qq" not in (before + inner).casefold())
    passage = unicodedata.normalize(form, f"{before} {text} end")
    (start, end), _ = align(passage, text, offset)
    assert passage[start:end] == unicodedata.normalize(form, text)
