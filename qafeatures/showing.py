"""Showing features to a person: token by token, or as a summary of their cost and their faults.

The summary ranks nothing, since how often a feature falls on the answers says little of what it
adds to a model. That is the screen's job.
"""

import random
import time
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial

import numpy as np
from more_itertools import flatten, map_reduce
from numpy.typing import NDArray

from qafeatures.corpus import Example
from qafeatures.errors import UserError
from qafeatures.features.base import (
    Counts,
    Feature,
    PlainVocabulary,
    Vocabulary,
    checked_values,
    count_all,
)
from qafeatures.features.given import make_features
from qafeatures.features.marks import is_flag, marked_answers, passage_values, shown
from qafeatures.packages import import_packages
from qafeatures.text.pair import Metadata, Normalization, Preparer
from qafeatures.text.tagger import SpacyTagger
from qafeatures.text.tokenizer import PipelineTokenizer

#: Tagging is timed on this many questions.
TIMED = 100
#: A mark gives the answer away if this share of it lies on the answer or right beside it, twice as
#: much as chance would put there, and it finds half the answers.
GIVEAWAY = 0.8

_LEGEND = """\
ms, tagging: CPU milliseconds a question, for the values and for the annotations that they need.
To learn which of them may help a model, run `qafeatures screen`."""

Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class FeatureSet:
    """Features by name, with what gives them their texts and their vocabulary."""

    features: Mapping[str, Feature]
    #: Makes a `Preparer` that annotates the given layers.
    preparer: Callable[[Collection[str]], Preparer]
    vocabulary: Callable[[Counts], Vocabulary] = PlainVocabulary.from_counts

    @classmethod
    def of_functions(cls, name: str) -> "FeatureSet":
        """Those of a file, or one function, on English text. `name` is as for `make_features`."""

        def preparer(layers: Collection[str]) -> Preparer:
            tokenizer = PipelineTokenizer("blank:en")
            return Preparer(SpacyTagger(), layers, Normalization(), None, tokenizer)

        return cls({each.name: each for each in make_features(name)}, preparer)

    @classmethod
    def of_config(
        cls, path: str, overrides: str = "", packages: Sequence[str] = ()
    ) -> "FeatureSet":
        """Those of a training config, as its dataset reader gives them. This needs AllenNLP.

        Args:
            path: The config's file.
            overrides: Changes to it, as for `allennlp train -o`.
            packages: Packages to import first, beside the plugins.
        """
        from allennlp import data
        from allennlp.common import Params
        from allennlp.common.checks import ConfigurationError

        from qafeatures.data.indexer import expect_widths
        from qafeatures.plugin import QuestionReader
        from qafeatures.training.config_file import read_config

        import_packages(packages)
        config = Params(read_config(path, overrides))
        try:
            dataset_reader = data.DatasetReader.from_params(config.pop("dataset_reader"))
        except (ConfigurationError, TypeError, ValueError) as error:
            raise UserError(f"{path} cannot work: {error}") from None
        if not isinstance(dataset_reader, QuestionReader):
            raise UserError(f"{path} does not use qafeatures' dataset reader.")
        expect_widths(dataset_reader.token_indexers, config.params)
        preparer = partial(dataset_reader.preparer, cached=False)
        return cls(shown(dataset_reader.token_indexers), preparer, data.Vocabulary)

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


def token_tables(given: FeatureSet, examples: Sequence[Example]) -> Iterator[str]:
    """For each question, a heading and a table of each side. A last column marks the answer."""
    questions, vocabulary = given.prepare(examples)
    for question in questions:
        pair = question.pair
        yield f"{question.example.id}: {question.example.question}"
        for side, text in ("question", pair.question), ("passage", pair.passage):
            columns = [[side, *text.words]]
            for name, feature in given.features.items():
                values = checked_values(feature, text, pair, vocabulary)
                columns.append([name, *feature.display(values, vocabulary)])
            if text is pair.passage and question.span:
                gold = range(question.span[0], question.span[1] + 1)
                columns.append(["", *("<- gold" if n in gold else "" for n in range(len(text)))])
            yield _table(list(zip(*columns, strict=True)))


def summary_tables(given: FeatureSet, examples: Sequence[Example]) -> Iterator[str]:
    """A table with a row for each feature, its legend, and any warnings."""
    summaries = list(summarize_features(given, examples))
    if not summaries:
        yield "The config has no feature with values before training."
        return
    rows = [["feature", "values", "ms", "tagging"]]
    for each in summaries:
        tagging = f"{each.tagging_ms:.1f}" if each.tagging_ms else "-"
        rows.append([each.name, each.values, f"{each.own_ms:.2f}", tagging])
    yield _table(rows)
    yield _LEGEND
    yield from (f"warning: {each.name} {each.warning}" for each in summaries if each.warning)


def _table(rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def draw_sample(examples: Sequence[Example], size: int) -> list[Example]:
    """`size` questions from random passages. A passage's questions stay together, so that they
    share the cost of tagging as they do in the whole file."""
    groups = list(map_reduce(examples, lambda example: example.passage).values())
    random.Random(0).shuffle(groups)
    return list(flatten(groups))[:size]


def summarize_features(given: FeatureSet, examples: Sequence[Example]) -> Iterator[FeatureSummary]:
    """Each feature's kind of value, its CPU time on `examples`, and any fault that they show."""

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
    """Why a feature is useless or leaks the answer, if it is or does, as the end of a sentence.

    Args:
        feature: The feature.
        values: Its values on all the questions' passages, end to end.
        questions: The questions, with their gold spans.
        vocabulary: What names its ids.
    """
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
