"""The words themselves, as ids for `qafeatures.modules.word_vectors`."""

from collections.abc import Sequence

from allennlp.data import TokenIndexer, Vocabulary
from numpy.typing import NDArray

from qafeatures.data.indexer import UNKNOWN_ID, CategoryIndexer
from qafeatures.text.annotated import AnnotatedText


def spellings(word: str) -> tuple[str, ...]:
    """The forms under which a word is looked up, in order."""
    return word, word.lower(), word.capitalize(), word.upper()


@TokenIndexer.register("words")
class WordIndexer(CategoryIndexer):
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
