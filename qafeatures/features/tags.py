"""Part-of-speech tags and entity types: English ones in fixed lists, or a pipeline's own."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from qafeatures.errors import SetupError
from qafeatures.features.feature import (
    Category,
    Feature,
    Vocabulary,
)
from qafeatures.text.annotated import AnnotatedText
from qafeatures.text.tagger import Tagger

#: The 45 tags of NLTK's perceptron tagger.
PENN_TAGS = (
    "CC CD DT EX FW IN JJ JJR JJS LS MD NN NNP NNPS NNS PDT POS PRP PRP$ RB RBR RBS RP SYM TO UH "
    "VB VBD VBG VBN VBP VBZ WDT WP WP$ WRB # $ '' ( ) , . : ``"
)
#: spaCy's further tags, each with the Penn tag that the original treebank has in its place.
SPACY_TAGS = {"-LRB-": "(", "-RRB-": ")", "HYPH": ":", "NFP": "SYM", "ADD": "NN", "AFX": "JJ"}
#: spaCy's tags for white space and for what has no part of speech.
_NO_TAG = {"_SP", "SP", "XX", "NIL", "GW"}
#: OntoNotes' 18 entity types, and O outside any entity.
ENTITY_TYPES = (
    "O CARDINAL DATE EVENT FAC GPE LANGUAGE LAW LOC MONEY NORP ORDINAL ORG PERCENT PERSON PRODUCT "
    "QUANTITY TIME WORK_OF_ART"
)


class ListedLabels(Feature):
    """Numbers a layer's values from 1. Padding and values outside the list are 0."""

    def __init__(self, layer: str, names: Sequence[str], aliases: dict[str, str]) -> None:
        super().__init__()
        self.layers = (layer,)
        self._layer, self._names = layer, ["?", *names]
        self._ids = {name: number for number, name in enumerate(names, 1)}
        self._ids |= {alias: self._ids[name] for alias, name in aliases.items()}

    def check_annotator(self, annotator: Tagger) -> None:
        lost = sorted(set(annotator.known_labels(self._layer)) - self._ids.keys() - _NO_TAG)
        if len(lost) > 1:  # a single one is still told from the rest, by its id of 0
            kind = "tags" if self._layer == "tag" else "entities"
            raise SetupError(
                f"{type(self).__name__} has a fixed English list, which lacks {len(lost)} of the "
                f"pipeline's labels, such as {lost[0]} and {lost[1]}. "
                f"Use features.pipeline_{kind}() in its place."
            )

    def values(self, text: AnnotatedText, vocabulary: Vocabulary) -> NDArray:
        return np.array([self._ids.get(name, 0) for name in text.layers[self._layer]], np.uint8)

    def display(self, values: NDArray, vocabulary: Vocabulary) -> list[str]:
        return [self._names[number] for number in values]


class Pos(ListedLabels):
    def __init__(self) -> None:
        super().__init__("tag", PENN_TAGS.split(), SPACY_TAGS)


class Entity(ListedLabels):
    def __init__(self) -> None:
        super().__init__("entity", ENTITY_TYPES.split(), {})


class OwnLabels(Category):
    """A layer's values as the annotator gives them, numbered by the training data."""

    def __init__(self, layer: str, namespace: str) -> None:
        super().__init__(namespace)
        self.layers, self._layer = (layer,), layer

    def categories(self, text: AnnotatedText) -> Sequence[str]:
        return text.layers[self._layer]
