"""Which of a passage's tokens each feature marks, for showing to a person."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from qafeatures.features.base import Feature, Vocabulary, checked_values
from qafeatures.text.pair import Metadata, Pair


@dataclass(frozen=True)
class Marks:
    """What each feature gives each token of one passage. Pair features are not among them, since
    the network computes those from word vectors."""

    #: Each token's start and end, in code points.
    tokens: list[list[int]]
    #: For each feature that is on or off, the tokens where it is on.
    flags: dict[str, list[int]]
    #: For each other feature, every token's value as text.
    labels: dict[str, list[str]]
    #: For each feature, what its values mean, in a sentence.
    descriptions: dict[str, str]


def is_flag(feature: Feature, values: NDArray) -> bool:
    """Whether the feature's values are one number for each token, and always 0 or 1."""
    single = values.size == len(values) and not feature.gives_ids
    return single and bool(np.isin(values, (0, 1)).all())


def shown(features: Mapping[str, object]) -> dict[str, Feature]:
    """The indexers that have values to show, which leaves out the words and AllenNLP's own."""
    ours = {name: each for name, each in features.items() if isinstance(each, Feature)}
    return {name: each for name, each in ours.items() if not each.emits_mask}


def find_marks(pair: Pair, features: Mapping[str, tuple[Feature, Vocabulary]]) -> Marks:
    """Run each of the features, with its vocabulary, on the pair's passage."""
    marks = Marks(pair.passage.offsets.tolist(), {}, {}, {})
    for name, (feature, vocabulary) in features.items():
        marks.descriptions[name] = feature.describe()
        values = checked_values(feature, pair.passage, pair, vocabulary)
        if is_flag(feature, values):
            marks.flags[name] = np.flatnonzero(values).tolist()
        else:
            marks.labels[name] = feature.display(values, vocabulary)
    return marks


def passage_values(
    feature: Feature, questions: Sequence[Metadata], vocabulary: Vocabulary
) -> list[NDArray]:
    """The feature's values on each question's passage."""
    return [checked_values(feature, each.pair.passage, each.pair, vocabulary) for each in questions]


def marked_answers(marks: Sequence[NDArray], questions: Sequence[Metadata]) -> list[bool | None]:
    """For each question, whether any token of its gold answer is marked, or None if it has none."""
    return [
        bool(row[each.span[0] : each.span[1] + 1].any()) if each.span else None
        for row, each in zip(marks, questions, strict=True)
    ]
