import pytest
import spacy
from hypothesis import given, settings
from hypothesis import strategies as st

from qafeatures.errors import SetupError
from qafeatures.text import annotator as base
from qafeatures.text.nltk_annotator import NltkAnnotator
from qafeatures.text.spacy_annotator import SpacyAnnotator
from qafeatures.text.tokenizer import tokenize
from tests.tiny import require_nltk


@pytest.fixture(params=[SpacyAnnotator, NltkAnnotator])
def kind(request):
    if request.param is NltkAnnotator:
        require_nltk()
    return request.param


def annotate(annotator, text, *layers):
    return annotator.annotate(annotator.tokenize([text], None), layers, None)[0]


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.text(st.characters(exclude_categories=["Cs"]) | st.sampled_from(" \n\t.'(-")))
def test_tokens_are_all_of_the_text_but_its_white_space(text):
    words = [text[start:end] for start, end in tokenize(text)]
    assert "".join(words) == "".join(text.split())
    assert all(word.split() == [word] for word in words)


def test_tokens_are_those_of_spacys_own_tokenizer():
    text = (
        "Mr. O'Neil won't pay $3.50\u00a0(£2)—see https://a.org/b?c=1, e.g.  the U.S.-led\n:-) 5km"
    )
    expected = [token.text for token in spacy.blank("en")(text) if not token.is_space]
    assert [text[start:end] for start, end in tokenize(text)] == expected


def test_a_long_run_without_spaces_is_cut_up():
    offsets = tokenize("go " + "x" * 250)
    assert offsets.tolist() == [[0, 2], [3, 103], [103, 203], [203, 253]]


def test_tags_and_lemmas(kind):
    text = annotate(kind(), "The  dogs were\r\nrunning home.", "tag", "lemma")
    assert text.offsets[3].tolist() == [16, 23]
    assert text.layers["tag"][:4] == ("DT", "NNS", "VBD", "VBG")
    assert text.layers["lemma"] == ("the", "dog", "be", "run", "home", ".")


def test_bare_lemmas_ignore_the_part_of_speech(kind):
    lemmas = annotate(kind(lemma_mode="bare"), "The dogs kept running.", "lemma").layers["lemma"]
    assert lemmas[1:4] == ("dog", "kept", "running")


def test_a_long_text_is_tagged_in_pieces(kind, monkeypatch):
    monkeypatch.setattr(base, "MAX_TAGGED_TOKENS", 4)
    tags = annotate(kind(), "The dogs barked. " * 3, "tag").layers["tag"]
    assert tags == ("DT", "NNS", "VBD", ".") * 3


def test_entities_come_from_spacy_alone():
    text = annotate(SpacyAnnotator(), "She moved to France in 1990.", "entity")
    assert text.layers["entity"] == ("O", "O", "O", "GPE", "O", "DATE", "O")
    with pytest.raises(SetupError, match="spacy"):
        NltkAnnotator().signature("entity")
