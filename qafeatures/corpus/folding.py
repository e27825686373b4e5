"""Comparing text in any script, despite changed spaces, accents, quotes, dashes or case."""

import re
import unicodedata
from array import array
from bisect import bisect_left
from collections.abc import Iterator
from functools import lru_cache
from itertools import chain, pairwise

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


Span = tuple[int, int]

_LOOK_ALIKES = str.maketrans(
    dict.fromkeys("‘’‚‛′ʼ`", "'")
    | dict.fromkeys("“”„‟«»", '"')
    | dict.fromkeys("‐‒–—―−", "-")
    # Soft hyphen, zero-width space, direction marks, word joiner, byte-order mark.
    | dict.fromkeys("\xad\u200b\u200e\u200f\u2060\ufeff", "")
)


def fold(text: str, ignore_case: bool = True) -> str:
    """The text without what an editor may change: white space, Unicode form, look-alikes, case.

    Two texts are the same, for overlap between data sets, when they fold alike.
    """
    text = unicodedata.normalize("NFKC", text)
    if ignore_case:
        text = unicodedata.normalize("NFKC", text.casefold())
    return " ".join(text.translate(_LOOK_ALIKES).split())


#: Text that folds character for character. Its last letter may not have an accent after it.
_PLAIN_RUN = r"[{0}]+(?: [{0}]+)*(?![^\x00-\x7f])"
_PLAIN_TEXT = re.compile(_PLAIN_RUN.format("!-_a-~"))
_PLAIN_WORDS = re.compile(_PLAIN_RUN.format("A-Za-z0-9"))


class _Folded:
    """A letter and its accents fold as one unit, so that no match can end between them.

    A `tight` text keeps a space only between two words, where no tokenizer would have added it.
    """

    def __init__(self, original: str, ignore_case: bool, tight: bool) -> None:
        self._original, self._ignore_case, self._tight = original, ignore_case, tight
        self._pieces = [""]
        #: Where each unit starts in `text`, and then the length of `text`.
        self.cuts = array("l", [0])
        #: Where each unit starts and ends in the original.
        self.starts, self.ends = array("l"), array("l")
        done = 0
        for run in (_PLAIN_WORDS if tight else _PLAIN_TEXT).finditer(original):
            self._add_units(done, run.start())
            self._add_run(*run.span())
            done = run.end()
        self._add_units(done, len(original))
        self.text = "".join(self._pieces)
        del self._pieces

    def _add_run(self, start: int, end: int) -> None:
        run = self._original[start:end]
        self._add_piece(run.lower() if self._ignore_case else run)
        self.cuts.extend(range(self.cuts[-1] + 1, self.cuts[-1] + 1 + len(run)))
        self.starts.extend(range(start, end))
        self.ends.extend(range(start + 1, end + 1))

    def _add_units(self, first: int, stop: int) -> None:
        original = self._original
        units = (
            i for i in range(first, stop) if i == first or not unicodedata.combining(original[i])
        )
        for start, end in pairwise(chain(units, [stop])):
            piece = _fold_unit(original[start:end], self._ignore_case)
            if piece and not piece == self._pieces[-1] == " ":
                self._add_piece(piece)
                self.cuts.append(self.cuts[-1] + len(piece))
                self.starts.append(start)
                self.ends.append(end)

    def _add_piece(self, piece: str) -> None:
        if self._tight and self._pieces[-1] == " ":
            around = self._pieces[-2][-1:] or " ", piece[0]
            if not all(char.isdigit() or is_spaced_letter(char) for char in around):
                for column in (self._pieces, self.cuts, self.starts, self.ends):
                    column.pop()
        self._pieces.append(piece)


_fold_passage = lru_cache(maxsize=3)(_Folded)  # a passage comes back with each of its answers


@lru_cache(maxsize=8192)
def _fold_unit(unit: str, ignore_case: bool) -> str:
    unit = unicodedata.normalize("NFKD", unit)
    if ignore_case:
        unit = unicodedata.normalize("NFKD", unit.casefold())
    unit = unit.translate(_LOOK_ALIKES)
    return " " if unit.isspace() else unit


def find_exact(passage: str, text: str) -> Iterator[Span]:
    """Each span of `passage` that equals `text`, from the first."""
    # Looking for overlapping copies of a long text could take quadratic time.
    step = 1 if len(text) < 100 else len(text)
    start = passage.find(text)
    while start >= 0:
        yield start, start + len(text)
        start = passage.find(text, start + step)


def find_folded(passage: str, text: str, ignore_case: bool, tight: bool = False) -> Iterator[Span]:
    """The spans of `passage` that equal `text` once both are folded.

    Args:
        passage: Where to search.
        text: What to find.
        ignore_case: Whether letter case may differ.
        tight: Whether the spaces around punctuation may differ too.
    """
    folded = _fold_passage(passage, ignore_case, tight)
    if wanted := _Folded(text, ignore_case, tight).text.strip():
        for start, end in find_exact(folded.text, wanted):
            first, stop = bisect_left(folded.cuts, start), bisect_left(folded.cuts, end)
            if (folded.cuts[first], folded.cuts[stop]) == (start, end):
                yield folded.starts[first], folded.ends[stop - 1]
