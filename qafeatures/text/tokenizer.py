"""Tokens, as character offsets. Every annotator starts from these."""

import functools
import os
import re
from collections.abc import Callable, Iterable
from itertools import pairwise

import numpy as np
import regex
import spacy
from numpy.typing import NDArray
from spacy.attrs import IDX, IS_SPACE, LENGTH
from spacy.language import Language
from spacy.tokenizer import Tokenizer as Rules
from spacy.tokens import Doc

from qafeatures.errors import MissingPiece, SetupError
from qafeatures.text.pipelines import BLANK_PREFIX, Pipeline

SIGNATURE = f"spacy {spacy.__version__}"

# spaCy's rules take quadratic time in a run without white space, so such a run is cut up.
_LONG_RUN = re.compile(r"\S{100}(?=\S)")
# Word segmenters need whole runs, but some limit the length of a text.
_LONG_TEXT = re.compile(r".{10000}(?=.)", re.DOTALL)
# Where spaCy's rules leave two things stuck together. Archives depend on these as they stand.
_SEAM = regex.compile(
    r"""
      (?<=\S) (?=[\[\]–—†‡]) | (?<=[\[\]–—†‡]) (?=\S)  # Varga.[3] and 1854–1855
    | (?<=\p{L}{3}|[.,;:!?)"”’]) (?=[⁰¹²³⁴-⁹])        # Varga.³, but not km²
    | (?<=\p{Ll}{2}[.,]) (?=\d{1,3}(?!\S))            # Varga.3, as a PDF pastes it
    | (?<=[\p{L}.,;)"”]) (?=:\d)                      # Varga.:35, a page of a source
    | (?<=\d{4}) (?=\.(?![\p{L}\d]))                  # 1874., which German takes for an ordinal
    """,
    regex.VERBOSE,
)


def tokenize(text: str) -> NDArray[np.int32]:
    """A (tokens, 2) array of start and end offsets, by spaCy's English rules."""
    return _in_pieces(text, _blank("en").tokenizer, (run.end() for run in _LONG_RUN.finditer(text)))


class Tokenizer:
    """Cuts a text into tokens by spaCy's English rules. It is used where a config names none."""

    #: It changes whenever the tokens could, and keys the cache.
    signature = SIGNATURE
    #: The language that the config asked for.
    language: str | None = None

    def __call__(self, text: str) -> NDArray[np.int32]:
        return tokenize(text)


class PipelineTokenizer(Tokenizer):
    """Cuts a text by a language's or a pipeline's rules, and cuts footnote marks from their words.

    Args:
        name: "blank:" and a language's code, or a spaCy pipeline's name or folder.
    """

    def __init__(self, name: str) -> None:
        self._source: Pipeline | str
        if name.startswith(BLANK_PREFIX):
            self._source = version = name.removeprefix(BLANK_PREFIX)
        elif re.fullmatch("[a-z]{2}", name) and not os.path.exists(name):
            raise SetupError(f'For a language alone, set tokenizer to "{BLANK_PREFIX}{name}".')
        else:
            self._source = Pipeline.find(name)
            version = self._source.digest
        self.signature = f"{SIGNATURE} {version} seams"
        self.language = self._load().lang

    def __call__(self, text: str) -> NDArray[np.int32]:
        split = self._load().tokenizer
        limit = _LONG_RUN if isinstance(split, Rules) else _LONG_TEXT
        cuts = {found.end() for pattern in (limit, _SEAM) for found in pattern.finditer(text)}
        return _in_pieces(text, split, sorted(cuts))

    def _load(self) -> Language:
        return self._source.load() if isinstance(self._source, Pipeline) else _blank(self._source)


def _in_pieces(text: str, split: Callable[[str], Doc], cuts: Iterable[int]) -> NDArray[np.int32]:
    """Tokenizes the pieces between the offsets in `cuts` one by one, so no token crosses a cut."""
    locate = _by_position if isinstance(split, Rules) else _by_search
    pieces = ((start, text[start:end]) for start, end in pairwise([0, *cuts, len(text)]))
    return np.concatenate([locate(split(piece), piece) + start for start, piece in pieces])


def _by_position(document: Doc, text: str) -> NDArray[np.int32]:
    columns = document.to_array([IDX, LENGTH, IS_SPACE]).astype(np.int32)
    offsets = columns[columns[:, 2] == 0, :2]
    offsets[:, 1] += offsets[:, 0]
    return offsets


def _by_search(document: Doc, text: str) -> NDArray[np.int32]:
    """A word segmenter may change white space, or leave it inside a word."""
    offsets, end = [], 0
    for word in (word for token in document for word in token.text.split()):
        start = text.find(word, end)
        if start < 0:
            raise SetupError(
                f'The tokenizer made the word "{word}", which is not in the text, so answers '
                f'cannot be placed. Use another, such as "{BLANK_PREFIX}xx".'
            )
        end = start + len(word)
        offsets.append((start, end))
    return np.array(offsets, np.int32).reshape(-1, 2)


@functools.cache
def _blank(language: str) -> Language:
    try:
        spacy.util.get_lang_class(language)
    except ImportError:
        raise SetupError(
            f'spaCy has no language "{language}". Give a code such as "{BLANK_PREFIX}de", or '
            f'"{BLANK_PREFIX}xx" for any language that puts spaces between words.'
        ) from None
    try:
        blank = spacy.blank(language)
    except ImportError as error:
        raise MissingPiece(f'"{BLANK_PREFIX}{language}" needs another package. {error}') from None
    if isinstance(blank.tokenizer, Rules):
        # Each new word would also be given a shape, a prefix and a dozen other unused attributes.
        blank.vocab.lex_attr_getters = {IS_SPACE: str.isspace}  # type: ignore[attr-defined]
    return blank
