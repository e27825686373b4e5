"""The words themselves, as ids."""

from collections.abc import Sequence

from numpy.typing import NDArray

from qafeatures.features.feature import (
    UNKNOWN_ID,
    Category,
    Vocabulary,
)
from qafeatures.text.annotated import AnnotatedText


def spellings(word: str) -> tuple[str, ...]:
    """The forms under which a word is looked up, in order."""
    return word, word.lower(), word.capitalize(), word.upper()


class WordIds(Category):
    """A word outside the vocabulary takes the id of its first other spelling that is inside."""

    emits_mask = True

    def __init__(self, namespace: str = "tokens") -> None:
        super().__init__(namespace)

    def categories(self, text: AnnotatedText) -> Sequence[str]:
        return text.words

    def values(self, text: AnnotatedText, vocabulary: Vocabulary) -> NDArray:
        ids = super().values(text, vocabulary)
        known = vocabulary.get_token_to_index_vocabulary(self.namespace)
        for position in (ids == UNKNOWN_ID).nonzero()[0].tolist():
            found = (known[form] for form in spellings(text.words[position]) if form in known)
            ids[position] = next(found, UNKNOWN_ID)
        return ids


class LowercaseWords(Category):
    """Ids for a trained embedding. `vocabulary.max_vocab_size` keeps it to the commonest."""

    def __init__(self, namespace: str = "common_words") -> None:
        super().__init__(namespace)

    def categories(self, text: AnnotatedText) -> Sequence[str]:
        return text.lowercase_words
