"""Finding the characters that an answer means, given its text and perhaps an offset.

The evidence, from strongest to weakest:

1. The text stands at the offset.
2. The text stands at the offset once that is read the way another tool counts.
3. The text stands elsewhere as whole words: the occurrence nearest to the offset or, with no
   offset, the one among the question's words.
4. The text stands inside a word, a few characters from the offset.
"""

import re
import unicodedata
from bisect import bisect_left
from collections.abc import Callable, Iterator

from qafeatures.corpus.folding import Span, find_exact, find_folded
from qafeatures.corpus.record import Fault, quote

#: The offset that each kind of tool reports for a place, given the text before it.
_COUNTINGS: tuple[Callable[[str], int], ...] = (
    len,
    lambda before: len(before) - before.count("\r\n"),
    lambda before: len(before) + before.count("\n") - before.count("\r\n"),
    lambda before: len(before.encode("utf-16-le")) // 2,
    lambda before: len(before.encode()),
    lambda before: len(unicodedata.normalize("NFC", before)),
    lambda before: len(unicodedata.normalize("NFD", before)),
    lambda before: len(before.lstrip()),
    lambda before: len(" ".join(f"{before}.".split())) - 1,
)
#: How far from its offset an answer may lie inside a word.
_INSIDE_WORD_DRIFT = 16
#: How many characters on each side of an occurrence are compared with the question.
_NEIGHBOURHOOD = 80
_MAX_COMPARED = 2_000
_WORD = re.compile(r"\w+")
_NUMBER_SEPARATOR = re.compile(r"(?<=\d)[.,]\d|(?<=\d[.,])\d")
_UNSPACED_SCRIPTS = ("CJK", "HIRAGANA", "KATAKANA", "HANGUL", "THAI", "LAO", "KHMER", "MYANMAR")


def align(passage: str, text: str, offset: int | None, question: str = "") -> tuple[Span, bool]:
    """Return the answer's span, without white space at its ends, and whether it was repaired."""
    wanted = text.strip()
    if not wanted:
        raise Fault("the answer's text is empty; an unanswerable question has no answers at all")
    if offset is None or offset < 0:  # such as the -1 that `str.find` leaves behind
        start, end = _place_by_question(passage, wanted, question)
        return (start, end), offset is not None or passage[start:end] != wanted
    # The offset counts either the text's leading spaces or, if the passage has none there, not.
    for start in (offset + len(text) - len(text.lstrip()), offset):
        if passage.startswith(wanted, start):
            return (start, start + len(wanted)), False
    return _place_by_offset(passage, wanted, offset + len(text) - len(text.lstrip())), True


def _occurrences(passage: str, text: str) -> Iterator[list[Span]]:
    """The occurrences under ever looser comparison. The looser ones cost more, so this is lazy."""
    exact = list(find_exact(passage, text))
    yield exact
    for ignore_case in (False, True):
        yield sorted({*exact, *find_folded(passage, text, ignore_case)})


def _place_by_offset(passage: str, text: str, offset: int) -> Span:
    tiers = []
    for spans in _occurrences(passage, text):
        if recounted := _recount(passage, spans, offset):
            return _nearest(_whole_words(passage, recounted) or recounted, text, offset)
        tiers.append(spans)
    _, same_case, any_case = tiers
    candidates = (
        _whole_words(passage, same_case)
        or _whole_words(passage, any_case)
        or [span for span in any_case if abs(span[0] - offset) <= _INSIDE_WORD_DRIFT]
    )
    if not candidates:
        raise _not_found(passage, text, any_case)
    return _nearest(candidates, text, offset)


def _recount(passage: str, spans: list[Span], offset: int) -> list[Span]:
    """The spans that start exactly at `offset` under some counting, from 0 or else from 1."""
    for target in (offset, offset - 1):
        found = set()
        for count in _COUNTINGS:
            index = bisect_left(spans, target, key=lambda span: count(passage[: span[0]]))
            if index < len(spans) and count(passage[: spans[index][0]]) == target:
                found.add(spans[index])
        if found:
            return sorted(found)
    return []


def _nearest(spans: list[Span], text: str, offset: int) -> Span:
    distance = min(abs(start - offset) for start, _ in spans)
    best, *tied = (span for span in spans if abs(span[0] - offset) == distance)
    if tied:
        raise Fault(
            f"the answer {quote(text)} is not at offset {offset}, but equally near it at "
            f"{best[0]} and {tied[0][0]}; correct the offset"
        )
    return best


def _place_by_question(passage: str, text: str, question: str) -> Span:
    for spans in _occurrences(passage, text):
        if whole := _whole_words(passage, spans):
            break
    else:
        raise _not_found(passage, text, spans)
    if len(whole) == 1:
        return whole[0]
    asked = set(_WORD.findall(question.casefold()))

    def closeness(span: Span) -> float:
        """Long question words count more than short ones, and near ones more than far ones."""
        before = _WORD.findall(passage[max(span[0] - _NEIGHBOURHOOD, 0) : span[0]].casefold())
        after = _WORD.findall(passage[span[1] : span[1] + _NEIGHBOURHOOD].casefold())
        distances: dict[str, int] = {}
        for distance, word in (*enumerate(reversed(before)), *enumerate(after)):
            if word in asked:
                distances[word] = min(distance, distances.get(word, distance))
        return sum(len(word) / (distance + 5) for word, distance in distances.items())

    return max(whole[:_MAX_COMPARED], key=closeness)


def _whole_words(passage: str, spans: list[Span]) -> list[Span]:
    return [span for span in spans if not any(_cuts_word(passage, place) for place in span)]


def _cuts_word(passage: str, place: int) -> bool:
    if not 0 < place < len(passage):
        return False
    before, after = passage[place - 1], passage[place]
    if (before.isdigit() and after.isdigit()) or _NUMBER_SEPARATOR.match(passage, place):
        return True
    return _is_spaced_letter(before) and _is_spaced_letter(after)


def _is_spaced_letter(char: str) -> bool:
    """Whether this is a letter or an accent of a script that puts spaces around its words."""
    if char.isascii():
        return char.isalpha()
    return unicodedata.category(char)[0] in "LM" and not unicodedata.name(char, "").startswith(
        _UNSPACED_SCRIPTS
    )


def _not_found(passage: str, text: str, inside_words: list[Span]) -> Fault:
    if not inside_words:
        return Fault(f"the answer {quote(text)} is not in the passage")
    start, end = inside_words[0]
    return Fault(
        f"the answer {quote(text)} is found only inside a longer word or number, as in "
        f"{quote(passage[max(start - 10, 0) : end + 10])}; give its offset or the whole word"
    )
