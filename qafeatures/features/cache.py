"""Keeping the values of slow functions in a study's folder, for the study's other runs."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import srsly

from qafeatures import __version__
from qafeatures.features.function import FunctionFeature
from qafeatures.text.cache import AnnotationCache
from qafeatures.text.pair import Pair

#: A function that takes longer than this for a question is slower than the cache.
SLOW_SECONDS = 2e-4

_kept: list[AnnotationCache] = []


@contextmanager
def keeping_values(folder: Path) -> Iterator[None]:
    """Inside the block, dataset readers keep slow functions' values in `folder`, and use them."""
    _kept.append(AnnotationCache(folder))
    try:
        yield
    finally:
        _kept.pop()


def compute_or_recall(feature: FunctionFeature, pairs: Sequence[Pair], text_keys: str) -> None:
    """Put a feature's values into each `Pair.computed`. It does nothing outside `keeping_values`.

    Args:
        feature: The feature.
        pairs: The questions with their passages.
        text_keys: Identifies the tokenizer and the annotator that made their texts.
    """
    if not _kept or feature.reads_rarity:  # rarity differs with each run's training data
        return
    signature = repr((__version__, feature.key, text_keys))
    keys = [f"{pair.question.text}\0{pair.passage.text}" for pair in pairs]
    known, new = _kept[-1].get(signature, keys), {}
    started = time.process_time()
    for key, pair in zip(keys, pairs, strict=True):
        if key in known:
            pair.computed[feature.key] = srsly.msgpack_loads(known[key])
        else:
            pair.computed[feature.key] = new[key] = feature.results(pair)
    if new and time.process_time() - started > SLOW_SECONDS * len(new):
        _kept[-1].put(signature, {key: srsly.msgpack_dumps(each) for key, each in new.items()})
