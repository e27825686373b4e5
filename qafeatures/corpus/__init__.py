"""Data files and prediction lines, reduced to checked examples.

A file format yields `Record`s, which hold what the user wrote. `checking` turns each into an
`Example`, whatever the format. Nothing here loads torch, so `qafeatures check` starts at once.
"""

from qafeatures.corpus import limits
from qafeatures.corpus.checking import summarize
from qafeatures.corpus.columns import Columns
from qafeatures.corpus.example import Example, ValueSpan
from qafeatures.corpus.folding import fold
from qafeatures.corpus.reading import (
    LabelledData,
    read_examples,
    read_labelled,
    require_gold,
    scorable,
)
from qafeatures.corpus.requests import decode_request, parse_request
from qafeatures.corpus.source import Data

__all__ = [
    "Columns",
    "Data",
    "Example",
    "LabelledData",
    "ValueSpan",
    "decode_request",
    "fold",
    "limits",
    "parse_request",
    "read_examples",
    "read_labelled",
    "require_gold",
    "scorable",
    "summarize",
]
