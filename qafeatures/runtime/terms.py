"""The words that say what a text is about, as stems. Ranking and confidence both compare them."""

import re
from collections.abc import Sequence

import Stemmer

from qafeatures.corpus.folding import UNSPACED
from qafeatures.text.spelling import respell

FUNCTION_WORDS = frozenset(
    """a an the this that these those some any each other such and or but if than then as so not
    of in on at to for from by with into about over under between during after before
    i me my you your he him his she her it its we us our they them their there s t
    am is are was were be been being do does did has have had can could may might must
    shall should will would who whom whose what which when where why how many much also
    """.split()  # noqa: SIM905
)
_WORD = re.compile(rf"[{UNSPACED}]|[^\W_{UNSPACED}]+")
_PUNCTUATION = {code: " " for code in range(128) if not chr(code).isalnum()}


def words(text: str) -> list[str]:
    """The text's words, in lower case. In a script without spaces, each character is a word."""
    folded = respell(text).text.casefold()
    # Splitting is quicker than the pattern, and gives the same words for ASCII text.
    return folded.translate(_PUNCTUATION).split() if folded.isascii() else _WORD.findall(folded)


def stems(lowercase_words: Sequence[str]) -> list[str]:
    """Each word's English Snowball stem."""
    # A stemmer is quick to make, and cannot be shared among threads.
    return Stemmer.Stemmer("english", 0).stemWords(lowercase_words)


def terms(text: str) -> list[str]:
    """The stems of the text's words, without the function words."""
    return stems([word for word in words(text) if word not in FUNCTION_WORDS])
