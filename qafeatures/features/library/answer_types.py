"""Is the word the kind of thing that the question asks for? The cues are English."""

import functools
import re

import numpy as np
from numpy.typing import NDArray
from spacy.lang.en.lex_attrs import like_num

from qafeatures.text.annotated import AnnotatedText

WH_WORDS = {"what", "which", "who", "whom", "whose", "when", "where", "why", "how"}
_TIMES = {"DATE", "TIME"}
_AMOUNTS = {"CARDINAL", "MONEY", "PERCENT", "QUANTITY", "DATE"}
_WANTED = {
    r"\b(when|(what|which) (year|date|day|month|decade|century|time))\b": _TIMES,
    r"\b(how (many|much|long|old|far|large|big|tall)|what percent(age)?)\b": _AMOUNTS,
    r"\b(where|(what|which) (city|town|country|state|region|place))\b": {"GPE", "LOC", "FAC"},
    r"\b(who|whom|whose)\b": {"PERSON", "ORG", "NORP"},
}
_is_number = functools.lru_cache(maxsize=50_000)(like_num)


def _wanted(question: AnnotatedText) -> set[str]:
    """The entity types that go with the first cue which the question has."""
    asked = " ".join(question.lowercase_words)
    return next((types for cue, types in _WANTED.items() if re.search(cue, asked)), set())


def _numbers(text: AnnotatedText) -> NDArray:
    return text.once(_numbers, None, lambda: np.array(list(map(_is_number, text.words))))


def entity_fit(passage: AnnotatedText, question: AnnotatedText) -> list[bool]:
    """The word's entity type fits the question word, as a date fits "when"."""
    wanted = _wanted(question)
    return [entity in wanted for entity in passage.layers["entity"]]


def number_fit(passage: AnnotatedText, question: AnnotatedText) -> NDArray:
    """The word is a number, and the question asks for a time or an amount."""
    return _numbers(passage) & (_wanted(question) in (_TIMES, _AMOUNTS))


def other_number(passage: AnnotatedText, question: AnnotatedText) -> NDArray:
    """The word is a number, and the question has numbers but not this one."""
    asked = np.array(question.lowercase_words)[_numbers(question)].tolist()
    return _numbers(passage) & [bool(asked) and w not in asked for w in passage.lowercase_words]


def new_name(passage: AnnotatedText, question: AnnotatedText) -> list[bool]:
    """The word has a capital, is no stop word, and is not in the question."""
    asked = set(question.lowercase_words)
    tokens = zip(passage.words, passage.is_content, strict=True)
    return [content and word[0].isupper() and word.lower() not in asked for word, content in tokens]


def focus_match(passage: AnnotatedText, question: AnnotatedText) -> list[bool]:
    """The word has the stem of the content word after the question word, as in "which river"."""
    words = question.lowercase_words
    after = (n + 1 for n, word in enumerate(words[:-1]) if word in ("what", "which", "many"))
    focus = {question.stems[n] for n in after if question.is_content[n]}
    return [each in focus for each in passage.stems]
