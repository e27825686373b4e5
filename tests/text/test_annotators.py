import pytest

from qafeatures.data.annotators import NltkAnnotator, SpacyAnnotator
from qafeatures.errors import SetupError
from qafeatures.text import tagger as base
from tests.tiny import require_nltk


@pytest.fixture(params=[SpacyAnnotator, NltkAnnotator])
def kind(request):
    if request.param is NltkAnnotator:
        require_nltk()
    return request.param


def annotate(annotator, text, *layers):
    return annotator.annotate(annotator.tokenize([text], None), layers, None)[0]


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
