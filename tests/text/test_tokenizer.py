import pickle
import sys

import pytest
import spacy
from hypothesis import given, settings
from hypothesis import strategies as st
from spacy.tokens import Doc

from qafeatures.errors import MissingPiece, SetupError
from qafeatures.text import tokenizer
from qafeatures.text.tokenizer import PipelineTokenizer, Tokenizer, tokenize


def words(name, text):
    split = PipelineTokenizer(name) if name else Tokenizer()
    return [text[start:end] for start, end in split(text)]


@pytest.mark.parametrize("name", [None, "blank:en", "blank:zh"])
@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.text(st.characters(exclude_categories=["Cs"]) | st.sampled_from(" \n\t.'(-[]–³")))
def test_tokens_are_all_of_the_text_but_its_white_space(name, text):
    found = words(name, text)
    assert "".join(found) == "".join(text.split())
    assert all(word.split() == [word] for word in found)


def test_tokens_are_those_of_spacys_own_tokenizer():
    text = (
        "Mr. O'Neil won't pay $3.50\u00a0(£2)—see https://a.org/b?c=1, e.g.  the U.S.-led\n:-) 5km"
    )
    expected = [token.text for token in spacy.blank("en")(text) if not token.is_space]
    assert [text[start:end] for start, end in tokenize(text)] == expected


def test_a_long_run_without_spaces_is_cut_up():
    offsets = tokenize("go " + "x" * 250)
    assert offsets.tolist() == [[0, 2], [3, 103], [103, 203], [203, 253]]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("in 1874.[12][13] It", "in 1874 . [ 12 ] [ 13 ] It"),
        ("Varga[a], Reddy,[citation needed]and", "Varga [ a ] , Reddy , [ citation needed ] and"),
        ("Varga.³ Reddy¹² Lee† 5 km² 10³", "Varga . ³ Reddy ¹² Lee † 5 km² 10³"),
        ("Varga.3 In 3.5 v1.2", "Varga . 3 In 3.5 v1.2"),
        ("Varga.:35 at 3:16", "Varga . : 35 at 3:16"),
        ("1854–1855, the U.S.[1]", "1854 – 1855 , the U.S. [ 1 ]"),
    ],
)
def test_a_named_tokenizer_cuts_marks_from_words(text, expected):
    assert words("blank:en", text) == expected.split()


def test_with_no_name_marks_stay_as_older_archives_know_them():
    assert words(None, "in 1874.[12][13]") == ["in", "1874.[12][13", "]"]


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("blank:zh", "磨坊 很旧。", "磨 坊 很 旧 。"),
        ("blank:de", "Am 3. Mai 1874. Z.B. 1875.[2]", "Am 3. Mai 1874 . Z.B. 1875 . [ 2 ]"),
        ("en_core_web_sm", "Don't go.[1]", "Do n't go . [ 1 ]"),
    ],
)
def test_each_language_has_its_own_rules(name, text, expected):
    assert words(name, text) == expected.split()
    assert len(pickle.dumps(PipelineTokenizer(name))) < 1000  # a loader's workers each get one


def test_a_segmenter_may_change_white_space_but_not_words(monkeypatch):
    language = spacy.blank("xx")
    monkeypatch.setattr(tokenizer, "_blank", lambda code: language)
    language.tokenizer = lambda text: Doc(language.vocab, words=["Hà Nội", "xa"])
    assert PipelineTokenizer("blank:vi")(" Hà \n Nội  xa").tolist() == [[1, 3], [6, 9], [11, 13]]
    with pytest.raises(SetupError, match="not in the text"):
        PipelineTokenizer("blank:vi")("hà nội xa")


@pytest.mark.parametrize(
    ("name", "fix"),
    [("zh", '"blank:zh"'), ("blank:qq", '"blank:xx"'), ("qq_core", "spacy download qq_core")],
)
def test_a_wrong_name_gets_the_fix(name, fix):
    with pytest.raises(SetupError, match=fix):
        PipelineTokenizer(name)


def test_a_language_whose_segmenter_is_absent_names_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "pythainlp.tokenize", None)
    with pytest.raises(MissingPiece, match="PyThaiNLP"):
        PipelineTokenizer("blank:th")
