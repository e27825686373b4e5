"""Does the word stand in the question? Strings are compared, never ids."""

from collections import Counter
from collections.abc import Sequence
from functools import partial
from itertools import compress, pairwise

import numpy as np
import Stemmer
from numpy.typing import NDArray

from qafeatures.errors import check_choice
from qafeatures.features.declaration import feature
from qafeatures.text.annotated import AnnotatedText, stem
from qafeatures.text.wordnet import synonyms

_LANGUAGES = Stemmer.algorithms()


def _among(forms: Sequence[str], wanted: set[str]) -> NDArray:
    return np.frombuffer(bytes(map(wanted.__contains__, forms)), bool)


def exact_match(passage: AnnotatedText, question: AnnotatedText, cased: bool = True) -> NDArray:
    """The question has the same word, in the same letter case.

    With `cased` false, it is `uncased_match`.
    """
    if not cased:
        return uncased_match(passage, question)
    return _among(passage.words, set(question.words))


def uncased_match(passage: AnnotatedText, question: AnnotatedText) -> NDArray:
    """The question has the same word, in any letter case."""
    return _among(passage.lowercase_words, set(question.lowercase_words))


def lemma_match(passage: AnnotatedText, question: AnnotatedText) -> NDArray:
    """The question has a word with the same lemma, as "ran" and "runs" do."""
    return _among(passage.layers["lemma"], set(question.layers["lemma"]))


@feature(symmetric=True)
def stem_match(text: AnnotatedText, other: AnnotatedText, language: str = "english") -> NDArray:
    """The question has a word with the same stem, as "rowing" and "rowed" do.

    The question's words are marked too. `language` names the Snowball stemmer.
    """
    check_choice("stem_match's language", language, _LANGUAGES)
    ours, theirs = (
        side.once(f"{language} stems", None, partial(stem, side.lowercase_words, language))
        for side in (text, other)
    )
    return _among(ours, set(theirs))


def content_match(passage: AnnotatedText, question: AnnotatedText) -> NDArray:
    """The word's stem is that of a question word which is no stop word."""
    return _among(passage.stems, set(compress(question.stems, question.is_content)))


def rare_match(passage: AnnotatedText, question: AnnotatedText) -> NDArray:
    """The word's rarity in the training data, if its stem is in the question."""
    return _among(passage.stems, set(question.stems)) * passage.layers["rarity"]


def unique_match(passage: AnnotatedText, question: AnnotatedText) -> NDArray:
    """If the word's stem is in the question, one over the number of times the passage has it."""
    counts = Counter(passage.stems)
    return _among(passage.stems, set(question.stems)) / [counts[each] for each in passage.stems]


def bigram_match(passage: AnnotatedText, question: AnnotatedText) -> NDArray:
    """The word and one beside it stand together in the question too."""
    asked = set(pairwise(question.lowercase_words))
    shared = [False, *(pair in asked for pair in pairwise(passage.lowercase_words)), False]
    return np.logical_or(shared[:-1], shared[1:])


def synonym_match(passage: AnnotatedText, question: AnnotatedText) -> NDArray:
    """WordNet has the word as a synonym of a content word of the question, but it is not one."""
    asked = compress(question.lowercase_words, question.is_content)
    alike = stem([other for word in asked for other in synonyms(word)], "english")
    return _among(passage.stems, set(alike) - set(question.stems)) & passage.is_content


def vector_match(passage: AnnotatedText, question: AnnotatedText) -> NDArray:
    """The cosine between a content word's vector and the nearest of the question's."""
    cosines = passage.vectors @ question.vectors[np.array(question.is_content)].T
    return cosines.max(axis=1, initial=0) * passage.is_content
