"""What each feature marks on a sample of a file, and what it costs, before any training."""

import random
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial

import numpy as np
from allennlp.data import Vocabulary
from more_itertools import flatten, map_reduce
from numpy.typing import NDArray

from qafeatures.corpus import Example
from qafeatures.data.fields import make_instance
from qafeatures.data.indexer import FeatureIndexer
from qafeatures.data.marks import features_of, is_flag, marked_answers, passage_values
from qafeatures.data.reader import QuestionReader
from qafeatures.errors import UserError
from qafeatures.features.feature import checked_values
from qafeatures.text.pair import Metadata

#: An answer's neighbours are this many tokens on each side of it.
NEIGHBOURS = 3
#: Tagging is timed on this many questions.
TIMED = 100
#: A mark gives the answer away if this share of it lies on the answer or right beside it, twice as
#: much as chance would put there, and it finds half the answers.
GIVEAWAY = 0.8

Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class FeatureSummary:
    name: str
    #: Which of its values count as a mark, such as "not 0" or "= NNP".
    mark: str
    #: The marked shares of the passages' tokens, of the gold answers' and of their neighbours, and
    #: the share of the gold answers that have a mark. NaN where there are none to mark.
    tokens: float
    gold_tokens: float
    neighbours: float
    answers: float
    #: Milliseconds a question, for its values and for the annotations that it reads.
    own_ms: float
    tagging_ms: float
    warning: str | None


@dataclass(frozen=True)
class _Tokens:
    """All the questions' passages, end to end."""

    questions: Sequence[Metadata]
    #: Each token's distance from its question's gold answer, or infinity where there is none.
    distance: NDArray

    @classmethod
    def of(cls, questions: Sequence[Metadata]) -> "_Tokens":
        rows = []
        for each in questions:
            first, last = each.span or (np.inf, np.inf)
            places = np.arange(len(each.pair.passage))
            rows.append(np.maximum(first - places, places - last).clip(min=0))
        return cls(questions, np.concatenate(rows))

    def gap(self, marks: Mask) -> float:
        """How much commoner the mark is on answers. With no answers, how common it is."""
        gold = marks[self.distance == 0]
        return float(gold.mean() - marks.mean() if gold.size else marks.mean())

    def answers_marked(self, marks: Mask) -> float:
        ends = np.cumsum([len(each.pair.passage) for each in self.questions])
        marked = np.array(marked_answers(np.split(marks, ends[:-1]), self.questions))
        return _share(marked[[each.span is not None for each in self.questions]])

    def given_away_by(self, marks: Mask) -> bool:
        near = self.distance <= 1
        if not _share(near[marks & np.isfinite(self.distance)]) >= max(GIVEAWAY, 2 * near.mean()):
            return False
        widened = np.convolve(marks, [1, 1, 1], "same") > 0
        return self.answers_marked(widened) >= 0.5


def draw_sample(examples: Sequence[Example], size: int) -> list[Example]:
    """Across the file, but by passage, so that questions share their tagging as in the file."""
    groups = list(map_reduce(examples, lambda example: example.passage).values())
    random.Random(0).shuffle(groups)
    return list(flatten(groups))[:size]


def summarize_features(reader: QuestionReader, examples: Sequence[Example]) -> list[FeatureSummary]:
    prepared = reader.preparer(reader.layers, cached=False)(list(enumerate(examples)))
    questions = [each for each in prepared if not each.example.error]
    if not questions:
        raise UserError("There is no question to summarise. Run `qafeatures check` on the file.")
    instances = [make_instance(each) for each in questions]
    for instance in instances:
        reader.apply_token_indexers(instance)
    vocabulary = Vocabulary.from_instances(instances)
    tokens = _Tokens.of(questions)
    prepare_ms = cache(partial(_prepare_ms, reader, list(examples[:TIMED])))
    summaries = []
    for name, feature in features_of(reader).items():
        layers = frozenset(feature.layers)
        tagging_ms = max(0, prepare_ms(layers) - prepare_ms(frozenset())) if layers else 0
        summaries.append(_summarize(name, feature, tokens, vocabulary, tagging_ms))
    return summaries


def _summarize(
    name: str, feature: FeatureIndexer, tokens: _Tokens, vocabulary: Vocabulary, tagging_ms: float
) -> FeatureSummary:
    started = time.process_time()
    rows = passage_values(feature, tokens.questions, vocabulary)
    for each in tokens.questions:
        checked_values(feature, each.pair.question, each.pair, vocabulary)
    own_ms = 1000 * (time.process_time() - started) / len(rows)

    values = np.concatenate(rows)
    mark, warning = "not 0", None
    marks = np.asarray(values.reshape(len(values), -1).any(axis=1))
    candidates = list(_candidates(values, feature, vocabulary, tokens))
    constant = (values == values[0]).all()
    if constant:
        value = feature.display(values[:1], vocabulary)[0]
        warning = f"is constant: every passage token has {value}. It can tell a model nothing."
    elif leak := next((text for text, each in candidates if tokens.given_away_by(each)), None):
        warning = (
            f"gives the answer away: the tokens where it is {leak.removeprefix('= ')} are nearly "
            "all on the gold answer or beside it. Check that it was not made from the labels."
        )
    if candidates and not (constant or is_flag(values)):
        mark, marks = max(candidates, key=lambda candidate: tokens.gap(candidate[1]))
    return FeatureSummary(
        name,
        mark,
        tokens=_share(marks),
        gold_tokens=_share(marks[tokens.distance == 0]),
        neighbours=_share(marks[(tokens.distance > 0) & (tokens.distance <= NEIGHBOURS)]),
        answers=tokens.answers_marked(marks),
        own_ms=own_ms,
        tagging_ms=tagging_ms,
        warning=warning,
    )


def _candidates(
    values: NDArray, feature: FeatureIndexer, vocabulary: Vocabulary, tokens: _Tokens
) -> Iterator[tuple[str, Mask]]:
    """Ways to read values as marks: each common id, or each side of some thresholds."""
    columns = values.reshape(len(values), -1).T
    if len(columns) == 1 and values.dtype.kind != "f":
        ids, counts = np.unique(values, return_counts=True)
        ids = ids[np.argsort(-counts)[:64]]
        for number, text in zip(ids, feature.display(ids, vocabulary), strict=True):
            yield f"= {text}", columns[0] == number
        return
    if values.dtype.kind in "iu" and values.max() > 1:  # rows of ids, such as a word's bytes
        return
    gold_share = float((tokens.distance == 0).mean())
    for number, column in enumerate(columns[:64].astype(np.float32)):
        place = f" in column {number + 1}" if len(columns) > 1 else ""
        cuts = np.quantile(column, [0, gold_share, 0.5, 1 - gold_share], method="lower")
        for cut in np.unique(cuts[cuts < column.max()]):
            yield f"> {cut:.3g}{place}", column > cut
            yield f"<= {cut:.3g}{place}", column <= cut


def _prepare_ms(reader: QuestionReader, examples: list[Example], layers: frozenset[str]) -> float:
    started = time.process_time()
    reader.preparer(layers, cached=False)(list(enumerate(examples)))
    return 1000 * (time.process_time() - started) / len(examples)


def _share(marks: Mask) -> float:
    return float(marks.mean()) if marks.size else float("nan")
