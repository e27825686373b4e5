"""Perceptron tags and WordNet lemmas from NLTK, as Smith used."""

import functools
from collections.abc import Callable, Collection, Iterator, Sequence

import nltk
from nltk.stem import WordNetLemmatizer
from nltk.tag import PerceptronTagger

from qafeatures.errors import MissingPiece, SetupError
from qafeatures.text.tagger import TaggedLayers, Tagger

_WORDNET_CLASSES = {"J": "a", "V": "v", "R": "r"}


class NltkTagger(Tagger):
    """Gives English tags and lemmas from NLTK.

    Args:
        lemma_mode: `with_pos` lemmatizes the lower-cased word by its tag. `bare` looks the word up
            as it is written, and as a noun, so "Dogs" and "running" do not change.
    """

    def signature(self, layer: str) -> str:
        if layer not in ("tag", "lemma"):
            raise SetupError(f'The layer "{layer}" needs the annotator "spacy", not "nltk".')
        _load()
        return f"nltk {nltk.__version__}"

    def language_code(self) -> str:
        return "en"

    def tag(
        self, texts: Sequence[Sequence[str]], layers: Collection[str]
    ) -> Iterator[TaggedLayers]:
        tagger, lemmatize = _load()
        bare = self.lemma_mode == "bare"
        for words in texts:
            columns = {}
            if "tag" in layers or not bare:
                columns["tag"] = [tag for _, tag in tagger.tag(list(words))]
            if "lemma" in layers and bare:
                columns["lemma"] = [lemmatize(word) for word in words]
            elif "lemma" in layers:
                columns["lemma"] = [
                    lemmatize(word.lower(), _WORDNET_CLASSES.get(tag[0], "n"))
                    for word, tag in zip(words, columns["tag"], strict=True)
                ]
            yield columns


@functools.cache
def _load() -> tuple[PerceptronTagger, Callable[..., str]]:
    lemmatize = functools.lru_cache(1 << 17)(WordNetLemmatizer().lemmatize)
    try:
        lemmatize("words")
        return PerceptronTagger(), lemmatize
    except LookupError:
        raise MissingPiece(
            "NLTK's tagger or WordNet is not installed. Run `qafeatures setup --nltk`."
        ) from None
