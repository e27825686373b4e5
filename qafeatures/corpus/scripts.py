"""Scripts that put no spaces between their words."""

import re
import unicodedata
from functools import lru_cache

#: For a regular expression's character class: Thai, Lao, Myanmar, Khmer, kana and Han.
UNSPACED = (
    "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3005-\u3007\u3040-\u30ff\u31f0-\u31ff\uff66-\uff9f"
    "\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U000323af"
)
_UNSPACED_CHARACTER = re.compile(f"[{UNSPACED}]")
_WORD = re.compile(r"[^\W\d_]+")
#: Korean has spaces, but joins its particles to the word before.
_HANGUL = re.compile("[\u1100-\u11ff\u3130-\u318f\uac00-\ud7ff]")
#: How far to look for the rest of a word, past any punctuation.
_REACH = 8


@lru_cache(maxsize=64)  # a passage comes back with each of its questions
def is_unspaced(text: str) -> bool:
    """Whether most of the words are in such a script, each character counting as one.

    English that quotes a Chinese name is not, and Chinese that quotes an English one is.
    """
    if text.isascii():
        return False
    spaced, characters = _UNSPACED_CHARACTER.subn(" ", text)
    return characters > len(_WORD.findall(spaced))


def is_spaced_letter(char: str) -> bool:
    """Whether this is a letter or an accent of a script that puts spaces around its words."""
    if char.isascii():
        return char.isalpha()
    is_letter = unicodedata.category(char)[0] in "LM"
    return is_letter and not (_UNSPACED_CHARACTER.match(char) or _HANGUL.match(char))


def is_inside_unspaced_text(passage: str, place: int) -> bool:
    """Whether tokens that end at spaces run across `passage[place - 1]` and `passage[place]`."""
    before, after = passage[max(place - _REACH, 0) : place], passage[place : place + _REACH]
    if not _UNSPACED_CHARACTER.search(before + after):
        return False
    sides = re.split(r"\s", before)[-1], re.split(r"\s", after)[0]
    has_letters = all(any(map(str.isalnum, side)) for side in sides)
    return has_letters and bool(_UNSPACED_CHARACTER.search("".join(sides)))
