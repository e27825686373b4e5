"""A small annotated question, on which a function is tried before it sees any data.

The trial shows which layers it reads and what kind of value it gives, and meets most mistakes.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from qafeatures.text.annotated import LAYERS, AnnotatedText, Layers

#: The one layer that comes from the training data, and not from an annotator.
RARITY = "rarity"

# A row for each token: the word, then `LAYERS`, then its rarity.
_PASSAGE = """
    In     in     IN  ADP   O      4  prep     0 0.2
    1961   1961   CD  NUM   DATE   0  pobj     0 0.8
    ,      ,      ,   PUNCT O      4  punct    0 0.1
    Ann    ann    NNP PROPN PERSON 4  nsubj    1 0.7
    bought buy    VBD VERB  O      4  ROOT     0 0.6
    the    the    DT  DET   O      7  det      2 0.0
    old    old    JJ  ADJ   O      7  amod     2 0.5
    ferry  ferry  NN  NOUN  O      4  dobj     2 0.9
    .      .      .   PUNCT O      4  punct    0 0.1
    It     it     PRP PRON  O      11 nsubj    3 0.3
    never  never  RB  ADV   O      11 neg      0 0.5
    sank   sink   VBD VERB  O      11 ROOT     0 1.0
    .      .      .   PUNCT O      11 punct    0 0.1
"""
_QUESTION = """
    Who    who    WP  PRON  O      1  nsubj    1 0.3
    bought buy    VBD VERB  O      1  ROOT     0 0.6
    the    the    DT  DET   O      3  det      2 0.0
    ferry  ferry  NN  NOUN  O      1  dobj     2 0.9
    in     in     IN  ADP   O      1  prep     0 0.2
    1961   1961   CD  NUM   DATE   4  pobj     0 0.8
    ?      ?      .   PUNCT O      1  punct    0 0.1
"""


class _Watched(Mapping[str, Sequence[Any]]):
    def __init__(self, layers: dict[str, Sequence[Any]], read: set[str]) -> None:
        self._layers, self._read = Layers(layers), read

    def __getitem__(self, name: str) -> Sequence[Any]:
        self._read.add(name)
        return self._layers[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._layers)

    def __len__(self) -> int:
        return len(self._layers)


def trial_texts(read: set[str]) -> tuple[AnnotatedText, AnnotatedText]:
    """A passage and a question, which add to `read` each layer that is asked of them."""
    return _text(_PASSAGE, read), _text(_QUESTION, read)


def spaced_text(words: Sequence[str], layers: Mapping[str, Sequence[Any]]) -> AnnotatedText:
    """A text of these words with a space between each two, and these annotations."""
    text = " ".join(words)
    offsets = np.array([word.span() for word in re.finditer(r"\S+", text)], np.int32)
    return AnnotatedText(text, offsets, words, layers)


def _text(table: str, read: set[str]) -> AnnotatedText:
    words, *columns = zip(*map(str.split, table.strip().splitlines()), strict=True)
    kinds: dict[str, type] = {"head": int, "chunk": int, RARITY: float}
    layers: dict[str, Sequence[Any]] = {
        name: tuple(map(kinds.get(name, str), column))
        for name, column in zip((*LAYERS, RARITY), columns, strict=True)
    }
    return spaced_text(words, _Watched(layers, read))
