"""Turns what a user gives as `features` into features: functions, names, and files of functions."""

import reprlib
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from qafeatures.features import finding
from qafeatures.features.base import FeatureError
from qafeatures.features.function import FunctionFeature

#: A function, a feature, a name in the library, "module:name", "FILE.py" or "FILE.py:name".
Given = Callable | FunctionFeature | str | Path


def make_features(given: Given | Iterable[Given]) -> list[FunctionFeature]:
    """Turn whatever a user names as features into features, without repeats.

    Args:
        given: Functions, names in the library, "module:name", files, or "FILE.py:name". A file
            stands for all its public functions, and is imported again if it has been edited.

    Returns:
        The features, in order. Where two have the same name, each gets a longer one.

    Example:
        >>> [each.name for each in make_features(["bigram_match", lambda text: text.is_stop])]
        ['bigram_match', '<lambda>']
    """
    is_one = isinstance(given, str | Mapping) or not isinstance(given, Iterable)
    found: dict[object, FunctionFeature] = {}
    for each in [given] if is_one else given:  # type: ignore[union-attr]
        for feature in _features_for(each):
            found.setdefault((feature.label, feature.file or feature.function), feature)
    features = list(found.values())
    uses, seen = Counter(each.name for each in features), Counter[str]()
    for each in features:
        if uses[each.name] > 1:
            name = each.reference or each.name
            seen[name] += 1
            each.name = f"{name}_{seen[name]}" if seen[name] > 1 else name
    return features


def _features_for(given: Any) -> list[FunctionFeature]:
    if isinstance(given, FunctionFeature):
        return [given]
    if callable(given):
        return [FunctionFeature(given)]
    if not isinstance(given, str | Path):
        raise FeatureError(f"A feature is a function, a name or a file, not {reprlib.repr(given)}.")
    stem, is_file, name = f"{given}:".partition(".py:")
    if not is_file:
        return [FunctionFeature(str(given))]
    module, folder = finding.module_at(Path(f"{stem}.py").expanduser())
    names = [name.removesuffix(":")] if name else []
    names = names or list(
        finding.functions_in(finding.code_for(module, folder=folder).import_module(module))
    )
    if not names:
        raise FeatureError(f"{given} defines no public function. Write a feature in it.")
    references = (f"{module}:{each}" for each in names)
    return [
        FunctionFeature(each, code=finding.code_for(module, finding.label_of(each, None), folder))
        for each in references
    ]


def named_files(features: Iterable[FunctionFeature]) -> list[str]:
    """The user's files that define these features, to give `load_reader` among its packages."""
    return sorted({str(each.file) for each in features if each.file})
