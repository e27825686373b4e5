"""Finding the characters that an answer means, given its text and perhaps an offset.

The evidence, from strongest to weakest:

1. The text stands at the offset.
2. The text stands at the offset once that is read the way another tool counts.
3. The text stands elsewhere as whole words: the occurrence nearest to the offset or, with no
   offset, the one among the question's words.
4. The text stands inside a word, a few characters from the offset.

Where none holds, the same is tried for the text as it was before a tokenizer spaced it out, and
then without a full stop or quotation marks that a person typed, or a number's format.
"""

import re
import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from math import isqrt

from qafeatures.corpus.example import Fault, quote
from qafeatures.corpus.folding import Span, find_exact, find_folded, is_spaced_letter

#: How long an annotation tool in a browser may take a text to be.
_BROWSER_COUNTINGS: tuple[Callable[[str], int], ...] = (
    lambda piece: len(piece) - piece.count("\r\n"),
    lambda piece: len(piece.encode("utf-16-le", "surrogatepass")) // 2,
    lambda piece: len(piece.lstrip()),
)
#: The same for any tool. Each adds up over pieces that start at words.
_COUNTINGS: tuple[Callable[[str], int], ...] = (
    len,
    *_BROWSER_COUNTINGS,
    lambda piece: len(piece) + piece.count("\n") - piece.count("\r\n"),
    lambda piece: len(piece.encode()),
    lambda piece: len(unicodedata.normalize("NFC", piece)),
    lambda piece: len(unicodedata.normalize("NFD", piece)),
    lambda piece: len(" ".join(f"{piece}.".split())) - 1,
)
#: How far from its offset an answer may lie inside a word.
_INSIDE_WORD_DRIFT = 16
#: How many characters on each side of an occurrence are compared with the question.
_NEIGHBOURHOOD = 80
_MAX_COMPARED = 2_000
_WORD = re.compile(r"\w+")
_NUMBER_SEPARATOR = re.compile(r"(?<=\d)[.,]\d|(?<=\d[.,])\d")
_TREEBANK = {
    "-LRB-": "(",
    "-RRB-": ")",
    "-LSB-": "[",
    "-RSB-": "]",
    "``": '"',
    "''": '"',
    " n't": "n't",
}
_PRINTED_NUMBER = re.compile(r"([1-9]\d{0,2}(?:[,\s]\d{3}){1,4}|[1-9]\d{0,14})(?:\.00?)?")
_STOPS = ".,;:!?。，！？।"
_QUOTES = "\"'“”‘’„«»"


class _NotFound(Fault):
    """The answer is nowhere in the passage, so a looser comparison is worth trying."""


def align(passage: str, text: str, offset: int | None, question: str = "") -> tuple[Span, bool]:
    """Find the characters of the passage that an answer means.

    Args:
        passage: The text to search.
        text: The answer.
        offset: Where the file says that the answer starts, if it does.
        question: With no offset, its words choose among several occurrences.

    Returns:
        The span, without white space at its ends, and whether it had to be repaired.

    Raises:
        Fault: The answer is not in the passage, or two places are equally likely.
    """
    wanted = text.strip()
    if not wanted:
        raise Fault("the answer's text is empty; an unanswerable question has no answers at all")
    # A negative offset, such as the -1 that `str.find` leaves behind, says nothing.
    hint = None if offset is None or offset < 0 else offset + len(text) - len(text.lstrip())
    # The offset counts either the text's leading spaces or, if the passage has none there, not.
    for start in (hint, offset) if hint is not None else ():
        if start is not None and passage.startswith(wanted, start):
            return (start, start + len(wanted)), False
    forms = _typed_forms(wanted)
    if hint is not None:
        for form in forms[1:]:
            span = (hint, hint + len(form))
            if passage.startswith(form, hint) and whole_words(passage, [span]):
                return span, True
    faults = []
    for form in forms:
        for tight in (False, True):
            try:
                start, end = _place(passage, form, hint, question, tight)
            except _NotFound as fault:
                faults.append(str(fault))
            else:
                return (start, end), offset is not None or passage[start:end] != wanted
    raise Fault(faults[0])


def confirm_offset(passage: str, text: str, offset: int) -> int | None:
    """Where the text starts, if it stands at `offset` counted in characters or in words."""
    wanted = text.strip()
    if offset < 0 or not wanted:
        return None
    if passage.startswith(text, offset):
        return offset
    spans = sorted({span for found in _occurrences(passage, wanted, False) for span in found})
    spans = whole_words(passage, spans)
    word = next(islice(re.finditer(r"\S+", passage), min(offset, len(passage)), None), None)
    in_word = [span for span in spans if word and word.start() <= span[0] < word.end()]
    found = _recount(passage, spans, offset) or in_word
    return found[0][0] if found else None


def recount_span(passage: str, start: int, end: int) -> Span:
    """A span that came with no text. If it cuts a word, try a browser's ways of counting."""
    if whole_words(passage, [(start, end)]):
        return start, end
    places = range(len(passage) + 1)
    for count in _BROWSER_COUNTINGS:
        key = partial(_count_before, count, passage)
        span = bisect_right(places, start, key=key) - 1, bisect_left(places, end, key=key)
        if span[0] < span[1] <= len(passage) and whole_words(passage, [span]):
            return span
    return start, end


def _count_before(count: Callable[[str], int], passage: str, place: int) -> int:
    return count(passage[:place])


def has_words(passage: str, text: str) -> bool:
    """Whether the text stands anywhere as whole words, in any letter case."""
    return bool(whole_words(passage, list(find_folded(passage, text, ignore_case=True))))


def _typed_forms(text: str) -> list[str]:
    """The text, and then without what a person or a spreadsheet may have added to it."""
    if number := _PRINTED_NUMBER.fullmatch(text):
        digits = re.sub(r"\D", "", number[1])
        return [*dict.fromkeys([text, digits, f"{int(digits):,}"])]
    stopped = text[:-1].rstrip() if text[-1] in _STOPS else text
    unquoted = stopped.strip(_QUOTES).strip()
    return [*filter(None, dict.fromkeys([text, stopped, unquoted, unquoted.rstrip(_STOPS + " ")]))]


def _place(passage: str, text: str, offset: int | None, question: str, tight: bool) -> Span:
    occurrences = _occurrences(passage, text, tight)
    if offset is None:
        return _place_by_question(passage, text, occurrences, question)
    return _place_by_offset(passage, text, occurrences, offset)


def _occurrences(passage: str, text: str, tight: bool) -> Iterator[list[Span]]:
    """The occurrences under ever looser comparison. The looser ones cost more, so this is lazy."""
    if tight:
        for token, meaning in _TREEBANK.items():
            text = text.replace(token, meaning)
        yield list(find_folded(passage, text, ignore_case=True, tight=True))
        return
    exact = list(find_exact(passage, text))
    yield exact
    for ignore_case in (False, True):
        yield sorted({*exact, *find_folded(passage, text, ignore_case)})


def _place_by_offset(
    passage: str, text: str, occurrences: Iterator[list[Span]], offset: int
) -> Span:
    tiers: list[list[Span]] = []
    for spans in occurrences:
        if spans not in tiers and (recounted := _recount(passage, spans, offset)):
            return _nearest(whole_words(passage, recounted) or recounted, text, offset)
        tiers.append(spans)
    for spans in tiers[-2:]:
        if whole := whole_words(passage, spans):
            return _nearest(whole, text, offset)
    if near := [span for span in spans if abs(span[0] - offset) <= _INSIDE_WORD_DRIFT]:
        return _nearest(near, text, offset)
    raise _not_found(passage, text, spans)


def _recount(passage: str, spans: list[Span], offset: int) -> list[Span]:
    """The spans that start exactly at `offset` under some counting, from 0 or else from 1."""
    for target in (offset, offset - 1):
        found = {_counted_at(passage, spans, count, target) for count in _COUNTINGS}
        if recounted := sorted(span for span in found if span):
            return recounted
    return []


def _counted_at(
    passage: str, spans: list[Span], count: Callable[[str], int], target: int
) -> Span | None:
    """Walk up to `target` in long strides and then short ones, counting no piece thrice."""
    reached, place, total = -1, 0, 0
    for stride in (isqrt(len(spans)) + 1, 1):
        for index in range(reached + stride, len(spans), stride):
            ahead = total + count(passage[place : spans[index][0]])
            if ahead > target:
                break
            reached, place, total = index, spans[index][0], ahead
    return spans[reached] if reached >= 0 and total == target else None


def _nearest(spans: list[Span], text: str, offset: int) -> Span:
    distance = min(abs(start - offset) for start, _ in spans)
    best, *tied = (span for span in spans if abs(span[0] - offset) == distance)
    if tied:
        raise Fault(
            f"the answer {quote(text)} is not at offset {offset}, but equally near it at "
            f"{best[0]} and {tied[0][0]}; correct the offset"
        )
    return best


def _place_by_question(
    passage: str, text: str, occurrences: Iterator[list[Span]], question: str
) -> Span:
    for spans in occurrences:
        if whole := whole_words(passage, spans):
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


def whole_words(passage: str, spans: list[Span]) -> list[Span]:
    """Those of the spans that neither start nor end inside a word or a number."""
    return [span for span in spans if not any(_cuts_word(passage, place) for place in span)]


def _cuts_word(passage: str, place: int) -> bool:
    if not 0 < place < len(passage):
        return False
    before, after = passage[place - 1], passage[place]
    if (before.isdigit() and after.isdigit()) or _NUMBER_SEPARATOR.match(passage, place):
        return True
    return is_spaced_letter(before) and is_spaced_letter(after)


def _not_found(passage: str, text: str, inside_words: list[Span]) -> Fault:
    if not inside_words:
        return _NotFound(f"the answer {quote(text)} is not in the passage")
    start, end = inside_words[0]
    return _NotFound(
        f"the answer {quote(text)} is found only inside a longer word or number, as in "
        f"{quote(passage[max(start - 10, 0) : end + 10])}; give its offset or the whole word"
    )
