"""What a reader's features say of a passage, for showing to a person."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from qafeatures.features.feature import Feature, Vocabulary, checked_values
from qafeatures.text.pair import Pair


@dataclass(frozen=True)
class Marks:
    """Features that the network computes from word vectors are not among these."""

    #: Each token's start and end, in code points.
    tokens: list[list[int]]
    #: For each feature that is on or off, the tokens where it is on.
    flags: dict[str, list[int]]
    #: For each other feature, every token's value as text.
    labels: dict[str, list[str]]


def find_marks(pair: Pair, features: Mapping[str, Feature], vocabulary: Vocabulary) -> Marks:
    marks = Marks(pair.passage.offsets.tolist(), {}, {})
    for name, feature in features.items():
        if feature.emits_mask:  # the words themselves
            continue
        values = checked_values(feature, pair.passage, pair, vocabulary)
        if values.ndim == 1 and values.dtype.kind not in "iu" and np.isin(values, (0, 1)).all():
            marks.flags[name] = np.flatnonzero(values).tolist()
        else:
            marks.labels[name] = feature.display(values, vocabulary)
    return marks
