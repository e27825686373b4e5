"""The `type` names by which a config or an export gives a feature."""

import os
from collections.abc import Mapping
from typing import Any

from qafeatures.features.base import Feature
from qafeatures.features.edits import check_unedited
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


def function_keys(keys: Mapping[str, Any], given: Mapping[str, Any]) -> dict[str, Any]:
    """A `FunctionFeature`'s arguments. Under a shorthand's `given` keys, options stand bare."""
    own = {key: keys[key] for key in ("namespace", "question_value") if key in keys}
    options = {key: value for key, value in keys.items() if key not in own}
    return {**given, **own, "options": options} if given else dict(keys)


def build_feature(config: Mapping[str, Any], folder: str | os.PathLike[str]) -> Feature:
    """As AllenNLP would, where it is not installed. `folder` has the model's assets."""
    keys = dict(config)
    if (name := keys.pop("type")) == "function" or name in SHORTHANDS:
        feature = FunctionFeature(**function_keys(keys, SHORTHANDS.get(name, {})))
        check_unedited(feature, folder)
        return feature
    if name == "shuffled":
        keys["indexer"] = build_feature(keys["indexer"], folder)
    if name == "gazetteer":
        keys["serialization_dir"] = folder
    return CLASSES[name](**keys)
