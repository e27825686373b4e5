"""The `type` names by which a config or an export gives a feature."""

import os
from collections.abc import Mapping
from typing import Any

from qafeatures.features.base import Feature
from qafeatures.features.function import FunctionFeature
from qafeatures.features.gazetteer import Gazetteer
from qafeatures.features.precomputed import Precomputed
from qafeatures.features.shuffled import Shuffled
from qafeatures.features.words import WordBytes, WordIds, layer, lowercase_words

CLASSES: dict[str, type[Feature]] = {
    "function": FunctionFeature,
    "words": WordIds,
    "word_bytes": WordBytes,
    "gazetteer": Gazetteer,
    "precomputed": Precomputed,
    "shuffled": Shuffled,
}
_OWN_NAME = "exact_match lemma_match stem_match best_sentence term_frequency pos entity"
#: The functions that have a type of their own, with the keys that it stands for. A new one needs
#: none: `{type: "function", function: NAME}` names any in the library.
SHORTHANDS: dict[str, dict[str, Any]] = {name: {"function": name} for name in _OWN_NAME.split()} | {
    "shape": {"function": "shape", "namespace": "shapes"},
    "lowercase_words": {"function": lowercase_words, "namespace": "common_words"},
    "layer": {"function": layer},
}


def build_feature(config: Mapping[str, Any], folder: str | os.PathLike[str]) -> Feature:
    """As AllenNLP would, where it is not installed. `folder` has the model's assets."""
    keys = dict(config)
    if (name := keys.pop("type")) in SHORTHANDS:
        return FunctionFeature(**SHORTHANDS[name] | keys)
    if name == "shuffled":
        keys["indexer"] = build_feature(keys["indexer"], folder)
    if name == "gazetteer":
        keys["serialization_dir"] = folder
    return CLASSES[name](**keys)
