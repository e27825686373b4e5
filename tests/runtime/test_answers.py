"""Clean and distinct answers, from logits that are set by hand."""

import numpy as np
import pytest

from qafeatures.corpus import Example
from qafeatures.runtime.inputs import Unglued
from qafeatures.runtime.spans.decoding import Decoder
from qafeatures.runtime.spans.lines import Answers, clean, find_candidates
from qafeatures.text.annotated import AnnotatedText
from qafeatures.text.pair import Metadata, Pair
from qafeatures.text.tokenizer import Tokenizer


def annotated(text):
    return AnnotatedText.from_offsets(text, Unglued(Tokenizer())(text))


def top(passage, starts, ends, count=1, beam=None):
    """`starts` and `ends` give some words' logits."""
    text = annotated(passage)
    logits = (np.array([[side.get(word, 0.0) for word in text.words]]) for side in (starts, ends))
    question = Metadata(Example(0, passage, "Who?"), Pair(text, annotated("Who?"), {}), None)
    answers = Answers(question, *find_candidates(Decoder(15, beam), *logits, False))
    return [passage[span.start : span.end] for span in answers.top(count)]


@pytest.mark.parametrize(
    "heading",
    [
        "New Terms\n\n",
        "New Terms\r\n \r\n",
        "## New Terms\n",
        "New Terms\n===\n",
        "2.1 New Terms\n",
        "New Terms\f",
    ],
)
def test_an_answer_does_not_cross_a_blank_line_or_a_heading(heading):
    passage = f"{heading}Holm Trust is the steward."
    assert top(passage, {"New": 9, "Holm": 7}, {"Trust": 9}) == ["Holm Trust"]


def test_an_answer_crosses_a_wrapped_line():
    assert top("It was Holm\r\nTrust.", {"Holm": 9}, {"Trust": 9}) == ["Holm\r\nTrust"]


def test_bare_markup_is_no_answer():
    assert top("## Ivo", {"#": 9}, {"#": 9}) == ["Ivo"]
    assert top("## ---", {}, {}) == []


@pytest.mark.parametrize(
    ("span", "kept"),
    [
        (".:KX-204", "KX-204"),
        ("**Ann Lee**", "Ann Lee"),
        ("\x1b[1;32mAnn Lee\x1b[0m", "Ann Lee"),
        ("- `make all` |", "make all"),
        ("`a` or `b`",) * 2,
    ]
    + [(text, text) for text in ("C#", "#1", "-5", "A*", "$", "__init__")],
)
def test_markup_is_cut_from_the_ends(span, kept):
    start, end = clean(span, 0, len(span))
    assert span[start:end] == kept


@pytest.mark.parametrize("beam", [None, 1])
def test_runners_up_are_other_answers_even_beyond_the_beam(beam):
    passage = "Ann Lee rowed, Bo sang, Cy slept, and ann lee left."
    starts = {"Ann": 9, "Lee": 8, "ann": 7, "Bo": 6, "Cy": 4}
    ends = {"Lee": 9, "rowed": 8, "lee": 7, "Bo": 8, "Cy": 8}
    assert top(passage, starts, ends, 3, beam) == ["Ann Lee", "Bo", "Cy"]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("costs \x1b[1;32m£40\x1b[0m.", {"40", "\x1b[1;32m"}),
        ("ref.:KX-204,sent", {"KX-204", "sent"}),
        ("in 1987.Tove Ek(2001)left", {"1987", "Tove", "Ek", "2001", "left"}),
        ("|Tove|12|", {"Tove", "12"}),
        (
            "1,200 at 3:30, v1.2 on http://a.test/x,y",
            {"1,200", "3:30", "v1.2", "http://a.test/x,y"},
        ),
    ],
)
def test_glued_words_come_apart_and_nothing_else(text, words):
    found = annotated(text).words
    assert words <= set(found) and "".join(found) == text.replace(" ", "")
