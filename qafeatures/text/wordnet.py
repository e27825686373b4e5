"""English synonyms, from WordNet through NLTK."""

import functools

from qafeatures.errors import MissingPiece

#: A word's later senses, of each part of speech, are too rare to be worth matching.
_SENSES = 3


@functools.lru_cache(1 << 16)
def synonyms(word: str) -> tuple[str, ...]:
    """The single words that share one of its common senses, in lower case."""
    from nltk.corpus import wordnet  # slow to import

    try:
        senses = [sense for part in "nvar" for sense in wordnet.synsets(word, part)[:_SENSES]]
    except LookupError:
        raise MissingPiece("WordNet is not installed. Run `qafeatures setup --nltk`.") from None
    names = {name.lower() for sense in senses for name in sense.lemma_names()}
    return tuple(sorted(name for name in names if "_" not in name))
