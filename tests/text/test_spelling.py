import unicodedata
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import qafeatures
from qafeatures.runtime.terms import terms
from qafeatures.text.spelling import respell
from qafeatures.text.tagger import Tagger

FIXTURES = Path(__file__).parents[2] / "fixtures"
PASSAGE = "Zoë's choir sang in Tärn in 1976 and in Hölm in 1980. Its leader was René Ødum."


def decomposed(text):
    return unicodedata.normalize("NFD", text)


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ("pul-\npit", "pulpit"),
        ("pul- \r\n   pit", "pulpit"),
        ("col-\nour", "colour"),
        ("Ash-\ngrove", "Ashgrove"),
        ("Dun\xadferm\xad\nline", "Dunfermline"),
        ("MOOR-\nINGS", "MOORINGS"),
        ("rope\u2010\nwalker", "ropewalker"),
        ("twenty-\nfive", "twenty-five"),
        ("Twenty-\nfive", "Twenty-five"),
        ("London-\nbased", "London-based"),
        ("Okafor-\nLind", "Okafor-Lind"),
        ("AB-\n77120", "AB-77120"),
        ("state-of-\nthe-art", "state-of-the-art"),
        ("re-cover, re-\ncover", "re-cover, re-cover"),
        ("pre-\nand post-war", "pre-\nand post-war"),
        ("a list -\nof two\n- items-\n\nends", "a list -\nof two\n- items-\n\nends"),
    ],
)
def test_a_hyphen_at_a_lines_end_stays_only_if_it_is_the_words_own(given, expected):
    assert respell(given).text == expected


PIECES = [
    "Zoë",
    "é",
    "한국",
    "\u212b",
    "q\u0307",
    "pul-\npit",
    "ware\xadhouse",
    " ",
    " ",
    ".",
    "\n",
]


@settings(derandomize=True, max_examples=100, deadline=None, database=None)
@given(st.lists(st.sampled_from(PIECES), min_size=1, max_size=12).map("".join))
def test_tokens_and_terms_are_the_same_however_the_text_is_encoded(text):
    given, clean = Tagger().tokenize([decomposed(text), respell(text).text], None)
    assert (given.words, given.sentences) == (clean.words, clean.sentences)
    assert terms(given.text) == terms(clean.text)
    slices = [given.text[start:end] for start, end in given.offsets]
    assert "".join("".join(slices).split()) == "".join(given.text.split())


@pytest.mark.parametrize("export", ["export-v1", "export-v1-encoder"])
@pytest.mark.parametrize("padding", [0, 300], ids=["read whole", "searched"])
def test_decomposed_accents_give_the_same_answer_with_their_own_offsets(export, padding):
    reader = qafeatures.load(FIXTURES / export / "reader", threads=1)
    question, passage = "Who led Zoë's choir?", "It rained on the café. " * padding + PASSAGE
    expected = reader(question, passage, threshold=1)
    found = reader(decomposed(question), decomposed(passage), threshold=1)
    assert found["answer"] == decomposed(passage)[found["start"] : found["end"]]
    assert (found["answer"], found["score"]) == (decomposed(expected["answer"]), expected["score"])


def test_an_archive_too_gives_the_same_answer_for_decomposed_accents():
    from allennlp.predictors import Predictor

    import qafeatures.plugin  # noqa: F401

    predictor = Predictor.from_path(FIXTURES / "archive-v2" / "model.tar.gz")
    expected, found = (
        predictor.predict_json({"question": form("Who led Zoë's choir?"), "passage": form(PASSAGE)})
        for form in (str, decomposed)
    )
    assert found["answer"] == decomposed(PASSAGE)[found["start"] : found["end"]] != ""
    assert (found["answer"], found["score"]) == (decomposed(expected["answer"]), expected["score"])
