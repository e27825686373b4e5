"""A check of each feature on a sample of a file: what it costs, and whether it is broken.

It ranks nothing. How often a feature falls on the answers says little of what it adds to a model.
"""

import random
import time
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
from more_itertools import flatten, map_reduce
from numpy.typing import NDArray

from qafeatures.corpus import Example
from qafeatures.errors import UserError
from qafeatures.features.base import Feature, checked_values, count_all
from qafeatures.features.marks import is_flag, marked_answers, passage_values
from qafeatures.features.vocabulary import Counts, PlainVocabulary, Vocabulary
from qafeatures.text.pair import Metadata
from qafeatures.text.preparation import Preparer

#: Tagging is timed on this many questions.
TIMED = 100
#: A mark gives the answer away if this share of it lies on the answer or right beside it, twice as
#: much as chance would put there, and it finds half the answers.
GIVEAWAY = 0.8

Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class FeatureSet:
    """Features by name, with what gives them their texts and their vocabulary."""

    features: Mapping[str, Feature]
    #: For the given layers.
    preparer: Callable[[Collection[str]], Preparer]
    vocabulary: Callable[[Counts], Vocabulary] = PlainVocabulary.from_counts

    def prepare(self, examples: Sequence[Example]) -> tuple[list[Metadata], Vocabulary]:
        """The questions that can be read, and the vocabulary that training on them would make."""
        layers = {layer for feature in self.features.values() for layer in feature.layers}
        prepared = self.preparer(layers)(list(enumerate(examples)))
        questions = [each for each in prepared if not each.example.error]
        if not questions:
            cause = prepared[0].example.error if prepared else "there is none"
            raise UserError(f"No question can be shown: {cause}.")
        counts = count_all(self.features.values(), (each.pair for each in questions))
        return questions, self.vocabulary(counts)


@dataclass(frozen=True)
class FeatureSummary:
    name: str
    #: Such as "a flag on 12.0% of tokens".
    values: str
    #: Milliseconds a question, for its values and for the annotations that it reads.
    own_ms: float
    tagging_ms: float
    warning: str | None


def draw_sample(examples: Sequence[Example], size: int) -> list[Example]:
    """Across the file, but by passage, so that questions share their tagging as in the file."""
    groups = list(map_reduce(examples, lambda example: example.passage).values())
    random.Random(0).shuffle(groups)
    return list(flatten(groups))[:size]


def summarize_features(given: FeatureSet, examples: Sequence[Example]) -> Iterator[FeatureSummary]:
    @cache
    def prepare_ms(layers: frozenset[str]) -> float:
        started = time.process_time()
        prepared = given.preparer(layers)(list(enumerate(examples[:TIMED])))
        return 1000 * (time.process_time() - started) / len(prepared)

    questions, vocabulary = given.prepare(examples)
    for name, feature in given.features.items():
        started = time.process_time()
        values = np.concatenate(passage_values(feature, questions, vocabulary))
        for each in questions:
            checked_values(feature, each.pair.question, each.pair, vocabulary)
        own_ms = 1000 * (time.process_time() - started) / len(questions)
        layers = frozenset(feature.layers)
        tagging_ms = max(0, prepare_ms(layers) - prepare_ms(frozenset())) if layers else 0
        warning = find_fault(feature, values, questions, vocabulary)
        yield FeatureSummary(name, _kind(feature, values), own_ms, tagging_ms, warning)


def _kind(feature: Feature, values: NDArray) -> str:
    if is_flag(feature, values):
        return f"a flag on {values.mean():.1%} of tokens"
    if values.size > len(values):
        return f"rows of {values.size // len(values)}"
    if feature.gives_ids:
        return f"{len(np.unique(values)):,} categories"
    return f"from {values.min():.3g} to {values.max():.3g}"


def find_fault(
    feature: Feature, values: NDArray, questions: Sequence[Metadata], vocabulary: Vocabulary
) -> str | None:
    """`values` are those of all the questions' passages, end to end."""
    if (values == values[0]).all():
        value = feature.display(values[:1], vocabulary)[0]
        return f"is constant: every passage token has {value}. It can tell a model nothing."
    # Each token's distance from its question's gold answer, or infinity where there is none.
    distances = []
    for each in questions:
        first, last = each.span or (np.inf, np.inf)
        places = np.arange(len(each.pair.passage))
        distances.append(np.maximum(first - places, places - last).clip(min=0))
    ends, distance = np.cumsum(list(map(len, distances))), np.concatenate(distances)
    near, answerable = distance <= 1, np.isfinite(distance)
    for text, marks in _marks(values, feature, vocabulary, float((distance == 0).mean())):
        hits = near[marks & answerable]
        if not (hits.size and hits.mean() >= max(GIVEAWAY, 2 * near.mean())):
            continue
        widened = np.split(np.convolve(marks, [1, 1, 1], "same") > 0, ends[:-1])
        found = marked_answers(widened, questions)
        if found.count(True) >= found.count(False):
            return (
                f"gives the answer away: the tokens where it is {text} are nearly all on the gold "
                "answer or beside it. Check that it was not made from the labels."
            )
    return None


def _marks(
    values: NDArray, feature: Feature, vocabulary: Vocabulary, gold_share: float
) -> Iterator[tuple[str, Mask]]:
    """Ways to read values as marks: each common id, or each side of some thresholds."""
    columns = values.reshape(len(values), -1).T
    if len(columns) == 1 and values.dtype.kind != "f":
        ids, counts = np.unique(values, return_counts=True)
        ids = ids[np.argsort(-counts)[:64]]
        for number, text in zip(ids, feature.display(ids, vocabulary), strict=True):
            yield text, columns[0] == number
    elif not feature.gives_ids:
        for number, column in enumerate(columns[:64].astype(np.float32)):
            place = f" in column {number + 1}" if len(columns) > 1 else ""
            cuts = np.quantile(column, [0, gold_share, 0.5, 1 - gold_share], method="lower")
            for cut in np.unique(cuts[cuts < column.max()]):
                yield f"> {cut:.3g}{place}", column > cut
                yield f"<= {cut:.3g}{place}", column <= cut
