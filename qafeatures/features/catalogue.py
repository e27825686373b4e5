"""Building a built-in feature from its config, where AllenNLP is not there to do it."""

import os
from collections.abc import Mapping
from typing import Any

from qafeatures.features.feature import Feature
from qafeatures.features.frequency import TermFrequency
from qafeatures.features.gazetteer import Gazetteer
from qafeatures.features.match import ExactMatch, LemmaMatch
from qafeatures.features.precomputed import Precomputed
from qafeatures.features.sentence import BestSentence
from qafeatures.features.shuffled import Shuffled
from qafeatures.features.spelling import Shape, WordBytes
from qafeatures.features.stems import StemMatch
from qafeatures.features.tags import Entity, OwnLabels, Pos
from qafeatures.features.words import LowercaseWords, WordIds

BUILT_IN: dict[str, type[Feature]] = {
    "words": WordIds,
    "lowercase_words": LowercaseWords,
    "exact_match": ExactMatch,
    "lemma_match": LemmaMatch,
    "stem_match": StemMatch,
    "best_sentence": BestSentence,
    "term_frequency": TermFrequency,
    "gazetteer": Gazetteer,
    "precomputed": Precomputed,
    "pos": Pos,
    "entity": Entity,
    "layer": OwnLabels,
    "shape": Shape,
    "word_bytes": WordBytes,
    "shuffled": Shuffled,
}


def build_feature(config: Mapping[str, Any], folder: str | os.PathLike[str]) -> Feature:
    """`folder` has the model's assets."""
    keys = dict(config)
    kind = BUILT_IN[keys.pop("type")]
    if kind is Shuffled:
        keys["indexer"] = build_feature(keys["indexer"], folder)
    if kind is Gazetteer:
        keys["serialization_dir"] = folder
    return kind(**keys)
