"""Building an export's features from their configs, where AllenNLP may not be installed."""

import os
from collections.abc import Mapping
from typing import Any

from qafeatures.features.base import Feature, Shuffled
from qafeatures.features.function import SHORTHANDS, FunctionFeature, function_keys
from qafeatures.features.gazetteer import Gazetteer
from qafeatures.features.kept_code import build_function
from qafeatures.features.words import Precomputed, WordBytes, WordIds

#: The class behind each `type` that `data.built_in` registers.
CLASSES: dict[str, type[Feature]] = {
    **dict.fromkeys(["function", *SHORTHANDS], FunctionFeature),
    "words": WordIds,
    "word_bytes": WordBytes,
    "gazetteer": Gazetteer,
    "precomputed": Precomputed,
    "shuffled": Shuffled,
}


def build_feature(config: Mapping[str, Any], folder: str | os.PathLike[str]) -> Feature:
    """Build a feature from an indexer's `config`, with the assets of the export in `folder`."""
    keys = dict(config)
    kind = CLASSES[name := keys.pop("type")]
    if kind is FunctionFeature:
        return build_function(FunctionFeature, function_keys(name, keys), folder, keep=False)
    if kind is Shuffled:
        keys["indexer"] = build_feature(keys["indexer"], folder)
    if kind is Gazetteer:
        keys["serialization_dir"] = folder
    return kind(**keys)
