"""How near is the word to the matches? An answer seldom matches, but its neighbours do."""

import math
from collections import Counter
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from qafeatures.features.library.matching import content_match
from qafeatures.text.annotated import AnnotatedText

_NEGATIONS = {"not", "n't", "no", "never", "neither", "nor", "none", "without"}


def _within(values: NDArray, reach: int) -> NDArray:
    """The sum of the values up to `reach` tokens away."""
    return np.convolve(values, np.ones(2 * reach + 1))[reach:-reach]


def match_closeness(passage: AnnotatedText, question: AnnotatedText) -> NDArray:
    """One over one plus the distance to the nearest content match."""
    matches = np.array([-np.inf, *np.flatnonzero(content_match(passage, question)), np.inf])
    places = np.arange(len(passage))
    after = matches.searchsorted(places)
    return 1 / (1 + np.minimum(matches[after] - places, places - matches[after - 1]))


def match_density(passage: AnnotatedText, question: AnnotatedText, reach: int = 5) -> NDArray:
    """The content matches within five words, for each content word of the question."""
    return _within(content_match(passage, question), reach) / max(1, sum(question.is_content))


def between_matches(passage: AnnotatedText, question: AnnotatedText) -> NDArray:
    """The word is no content match, but its sentence has one before it and one after it."""
    matches, values = content_match(passage, question), np.zeros(len(passage), bool)
    for sentence in passage.sentences:
        if len(places := sentence.start + np.flatnonzero(matches[sentence])):
            values[places[0] : places[-1]] = True
    return values & ~matches


def after_question_end(passage: AnnotatedText, question: AnnotatedText) -> list[bool]:
    """The question's last word is among the three words before this one."""
    last = [each for each in question.stems if each.isalnum()][-1:]
    return [bool(last) and last[0] in passage.stems[max(0, n - 3) : n] for n in range(len(passage))]


def sentence_matches(passage: AnnotatedText, question: AnnotatedText) -> NDArray:
    """The share of the question's content stems that the word's sentence has."""
    asked, values = set(compress(question.stems, question.is_content)), np.zeros(len(passage))
    for sentence in passage.sentences:
        values[sentence] = len(asked.intersection(passage.stems[sentence])) / max(1, len(asked))
    return values


def best_sentence(passage: AnnotatedText, question: AnnotatedText) -> NDArray:
    """The word is in the sentence that shares most with the question, where rare words count more.

    A sentence scores Σ log(1 + N / n) over the question's distinct lower-cased words that it has,
    where n of the passage's N sentences have that word. The first of the best is marked.
    """
    asked = {word for word in question.lowercase_words if any(map(str.isalnum, word))}
    # Sorted, since rounding decides near ties.
    shared = [sorted(asked.intersection(passage.lowercase_words[s])) for s in passage.sentences]
    counts = Counter(word for words in shared for word in words)
    scores = [sum(math.log(1 + len(shared) / counts[word]) for word in words) for words in shared]
    values = np.zeros(len(passage), bool)
    values[passage.sentences[scores.index(max(scores))]] = bool(counts)
    return values


def negated_match(passage: AnnotatedText, question: AnnotatedText) -> NDArray:
    """A content match where a negation is within three words or in the question, but not both."""
    near = _within(np.array([word in _NEGATIONS for word in passage.lowercase_words]), 3) > 0
    asked = not _NEGATIONS.isdisjoint(question.lowercase_words)
    return content_match(passage, question) & (near != asked)
