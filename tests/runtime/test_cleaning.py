"""What an answer may span in a document. All the text is model-written."""

import pytest

from qafeatures.runtime.inputs import Unglued
from qafeatures.runtime.spans.lines import clean
from qafeatures.text.tokenizer import Tokenizer

ROW = "Boat:\u2002Tern; Builder:\u2002Hugo Pell."


@pytest.mark.parametrize(
    ("passage", "span", "expected"),
    [
        ("It sank on 3 May\n1961. Nobody Was Hurt", "3 May\n1961", "3 May\n1961"),
        ("It sank on May\n12. Nobody was hurt.", "May\n12", "May\n12"),
        ("It went to the Bank of\n\n\fTarn.", "Bank of\n\n\fTarn", "Bank of\n\n\fTarn"),
        ("It went to Tarn\n2.1 Scope\nIt is wide.", "Tarn\n2.1 Scope", None),
        (ROW, "Builder:\u2002Hugo Pell", "Hugo Pell"),
        ("Intro.\n5.2 Who wrote it?\n\nIda did.", "5.2", None),
        ("It needs\n5.2 Gigabytes of memory.\n", "5.2", "5.2"),
        (ROW, "Builder", None),
        (ROW, "Tern; Builder:\u2002Hugo Pell", None),
        ("Builder: Hugo Pell", "Builder: Hugo Pell", "Builder: Hugo Pell"),
    ],
)
def test_a_span_may_cross_a_wrapped_line_but_no_heading_or_cell(passage, span, expected):
    start = passage.index(span)
    kept = clean(passage, start, start + len(span))
    assert (kept and passage[slice(*kept)]) == expected


def test_a_notes_mark_is_no_token_and_an_exponent_stays():
    text = "In 1868 ¹˒² it had 60 m² ᵃ and ¹⁴C."
    words = [text[start:end] for start, end in Unglued(Tokenizer())(text)]
    assert words[:8] == ["In", "1868", "it", "had", "60", "m²", "and", "¹⁴C."]
