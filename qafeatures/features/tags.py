"""Part-of-speech tags and entity types, numbered in fixed lists so that widths never vary."""

from collections.abc import Sequence

import numpy as np
from allennlp.data import TokenIndexer, Vocabulary
from numpy.typing import NDArray

from qafeatures.data.indexer import FeatureIndexer
from qafeatures.text.annotated import AnnotatedText

#: The 45 tags of NLTK's perceptron tagger.
PENN_TAGS = (
    "CC CD DT EX FW IN JJ JJR JJS LS MD NN NNP NNPS NNS PDT POS PRP PRP$ RB RBR RBS RP SYM TO UH "
    "VB VBD VBG VBN VBP VBZ WDT WP WP$ WRB # $ '' ( ) , . : ``"
)
#: spaCy's further tags, each with the Penn tag that the original treebank has in its place.
SPACY_TAGS = {"-LRB-": "(", "-RRB-": ")", "HYPH": ":", "NFP": "SYM", "ADD": "NN", "AFX": "JJ"}
#: OntoNotes' 18 entity types, and O outside any entity.
ENTITY_TYPES = (
    "O CARDINAL DATE EVENT FAC GPE LANGUAGE LAW LOC MONEY NORP ORDINAL ORG PERCENT PERSON PRODUCT "
    "QUANTITY TIME WORK_OF_ART"
)


class LayerIndexer(FeatureIndexer):
    """Numbers a layer's values from 1. Padding and values outside the list are 0."""

    def __init__(self, layer: str, names: Sequence[str], aliases: dict[str, str]) -> None:
        super().__init__()
        self.layers = (layer,)
        self._layer, self._names = layer, ["?", *names]
        self._ids = {name: number for number, name in enumerate(names, 1)}
        self._ids |= {alias: self._ids[name] for alias, name in aliases.items()}

    def values(self, text: AnnotatedText, vocabulary: Vocabulary) -> NDArray:
        return np.array([self._ids.get(name, 0) for name in text.layers[self._layer]], np.uint8)

    def display(self, values: NDArray, vocabulary: Vocabulary) -> list[str]:
        return [self._names[number] for number in values]


@TokenIndexer.register("pos")
class PosIndexer(LayerIndexer):
    def __init__(self) -> None:
        super().__init__("tag", PENN_TAGS.split(), SPACY_TAGS)


@TokenIndexer.register("entity")
class EntityIndexer(LayerIndexer):
    def __init__(self) -> None:
        super().__init__("entity", ENTITY_TYPES.split(), {})
