"""The config keys that add a user's functions to a trained model as features.

Numbers become z-scores and strings get random vectors of the same spread, so one learning rate
suits every feature, whatever its units.
"""

from collections.abc import Collection, Mapping, Sequence
from itertools import chain, count
from pathlib import Path
from typing import Any

import numpy as np
from allennlp.data import Vocabulary

from qafeatures.features import finding
from qafeatures.features.base import FeatureError, checked_values, count_all
from qafeatures.features.function import FunctionFeature
from qafeatures.features.kept_code import keep_function, read_record
from qafeatures.runtime.trust import objects_in
from qafeatures.text.pair import Pair

Config = dict[str, Any]

#: The width of a string's vector.
_CATEGORY_WIDTH = 16
#: A string that is seen less often than this is "unknown", so that unknown ones are learnt too.
_FEWEST_SIGHTINGS = 2
_MOST_CATEGORIES = 2000
#: The numbers' mean and deviation are those of at most this many passages.
_MOST_MEASURED = 1000


def indexer_keys(
    features: Sequence[FunctionFeature], own: Config, vocabulary: Vocabulary, run: Path
) -> dict[str, Config]:
    """Each feature's indexer, under a name that is still free. Its code is copied into `run`.

    Args:
        features: The features to add.
        own: The model's own indexers.
        vocabulary: The model's vocabulary, whose namespaces are taken too.
        run: The folder that has the model's assets.
    """
    indexers: dict[str, Config] = {}
    for feature in features:
        name = _free_name(feature, {*own, *indexers, *vocabulary.get_namespaces()})
        keys = {"type": "function", "function": _reference(feature.from_its_file(), own, run)}
        indexers[name] = keys | {"options": feature.options, "namespace": name}
    return indexers


def embedder_keys(
    features: Mapping[str, FunctionFeature], pairs: Sequence[Pair], vocabulary: Vocabulary
) -> dict[str, Config]:
    """Each feature's embedder, to suit its values on `pairs`. Its strings join `vocabulary`."""
    counts: Any = count_all(features.values(), pairs)
    new = {name: counts[name] for name in sorted(counts.keys() - vocabulary.get_namespaces())}
    namespaces = [each.namespace for each in features.values() if each.namespace]
    fewest, most = (dict.fromkeys(namespaces, n) for n in (_FEWEST_SIGHTINGS, _MOST_CATEGORIES))
    vocabulary.extend_from_vocab(Vocabulary(new, fewest, most))
    return {name: _embedder(each, pairs, vocabulary) for name, each in features.items()}


def _free_name(feature: FunctionFeature, taken: Collection[str]) -> str:
    """A name that a torch module and a graph's input may have, and that means no other thing.

    It always has a suffix, since torch refuses names like "items" or "type", and AllenNLP treats
    those that end in "tags", "labels" or "_file" in ways of their own.
    """
    stem = "".join(c if c.isascii() and c.isalnum() else "_" for c in feature.name).strip("_")
    numbered = (f"{stem}_added_{number}" for number in count(2))
    return next(name for name in chain([f"{stem}_added"], numbered) if name not in taken)


def _reference(feature: FunctionFeature, own: Config, run: Path) -> str:
    """What a config calls the function, once `run` has a copy of any file that defines it."""
    if not (reference := feature.reference):
        return finding.hold(feature.function)
    if not feature.code:  # it is the library's
        return reference
    in_use = any(keys.get("function") == reference for keys in objects_in(own))
    if not (in_use and (record := read_record(run, feature.label))):
        keep_function(feature, run)
    elif record.source != feature.code.digest():  # a model has one copy under each name
        raise FeatureError(
            f"This reader already has {reference}, with other code or files. Rename the function "
            "or its file, or start from a reader that lacks it."
        )
    return reference


def _embedder(feature: FunctionFeature, pairs: Sequence[Pair], vocabulary: Vocabulary) -> Config:
    if feature.gives_ids:
        namespace = feature.namespace
        ids = vocabulary.get_vocab_size(namespace) - 1 if namespace else feature.fixed_categories
        return {"type": "categories", "count": ids, "embedding_dim": _CATEGORY_WIDTH}
    measured = pairs[:: 1 + len(pairs) // _MOST_MEASURED]
    rows = [checked_values(feature, pair.passage, pair, vocabulary) for pair in measured]
    values = np.concatenate(rows).reshape(-1, feature.width)
    mean, deviation = values.mean(axis=0, dtype=float), values.std(axis=0, dtype=float)
    deviation[(values == values[0]).all(axis=0)] = 1
    return {"type": "standardized", "mean": mean.tolist(), "deviation": deviation.tolist()}
