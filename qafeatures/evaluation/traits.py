"""What kind of question this is, for breaking scores down. The word lists are English."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from qafeatures.corpus import Example

_WORD = re.compile(r"\w+")
_QUESTION_WORD = re.compile(r"\b(how many|how much|how|what|which|whom?|whose|when|where|why)\b")
_SAME_KIND = {"whom": "who", "whose": "who", "how much": "how many"}
_FUNCTION_WORD = re.compile(
    r"an?|the|of|in|on|at|to|for|from|by|with|as|and|or|that|this|it|its|s|is|are|was|were|be|been"
    r"|do|does|did|has|have|had|how|many|much|what|which|whom?|whose|when|where|why"
)


class Traits(NamedTuple):
    """One entry for each question."""

    question_words: list[str]
    #: Words in the first gold answer, and 0 for an unanswerable question.
    answer_lengths: list[int]
    overlaps: list[int]


def describe(examples: Sequence[Example]) -> Traits:
    """Each question's question word, answer length, and word overlap with its passage."""
    words = {passage: content_words(passage) for passage in {each.passage for each in examples}}
    return Traits(
        [question_word(example.question) for example in examples],
        [
            max(1, len(example.answer_texts[0].split())) if example.answer_texts else 0
            for example in examples
        ],
        [overlap(example.question, words[example.passage]) for example in examples],
    )


def question_word(question: str) -> str:
    """The first of what, which, who, when, where, why, how and "how many", or "other"."""
    found = _QUESTION_WORD.search(question.lower())
    return _SAME_KIND.get(found[1], found[1]) if found else "other"


def content_words(text: str) -> set[str]:
    """The text's distinct words in lower case, without function words."""
    words = {word.casefold() for word in _WORD.findall(text)}
    return {word for word in words if not _FUNCTION_WORD.fullmatch(word)}


def overlap(question: str, passage_words: set[str]) -> int:
    """The percentage of the question's content words that the passage has, rounded down."""
    words = content_words(question)
    return 100 * len(words & passage_words) // len(words) if words else 0


def matched_spans(question: str, passage: str) -> Iterator[tuple[int, int]]:
    """Where the passage repeats one of the question's content words."""
    words = content_words(question)
    return (found.span() for found in _WORD.finditer(passage) if found[0].casefold() in words)
