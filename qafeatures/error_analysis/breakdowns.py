"""What each kind of error costs, how each slice of the questions scores, and which features know
the gold answer from the wrong one that a model chose."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from operator import itemgetter

import numpy as np
from more_itertools import map_reduce
from numpy.typing import NDArray

from qafeatures.correcting.texts import (
    FeatureValues,
    Texts,
    TextSettings,
    progress,
    usable_features,
)
from qafeatures.error_analysis.kinds import JudgedAnswer, Kind
from qafeatures.errors import UserError
from qafeatures.evaluation import logit
from qafeatures.evaluation.folds import Folds
from qafeatures.evaluation.intervals import ALPHA, Estimate, corrected_alpha, mean_score
from qafeatures.evaluation.slices import Slice, built_in, own_groups, question_traits
from qafeatures.features.function import FunctionFeature
from qafeatures.runtime.correction.columns import Batch, Design, Encoding
from qafeatures.runtime.correction.options import unscored_options

#: A group of fewer questions has no interval, since their spread says too little.
FEWEST_QUESTIONS = 10
#: Features are not tried on fewer wrong spans than this.
_FEWEST_ERRORS = 30
_PENALTY = 2.0


@dataclass(frozen=True)
class Cost:
    """The errors of one kind."""

    kind: Kind
    errors: int
    #: What the overall F1 would gain if these were all right.
    f1_lost: Estimate


@dataclass(frozen=True)
class Group:
    """The scores of some of the questions. No interval is corrected for the number of groups."""

    name: str
    questions: int
    f1: Estimate
    exact: float
    #: The number of errors of each kind, commonest first.
    kinds: dict[Kind, int]


@dataclass(frozen=True)
class SlicedScores:
    """One way to group the questions."""

    title: str
    groups: list[Group]


@dataclass(frozen=True)
class Lead:
    """How well one feature tells the gold span from the wrong one that the model chose."""

    name: str
    description: str
    #: The percentage of those errors in which it prefers the gold span. Chance is 50. The interval
    #: is corrected for the number of features.
    right: Estimate


def costs_by_kind(answers: Sequence[JudgedAnswer]) -> list[Cost]:
    """The kinds that occur, the costliest first. Together they are all that F1 lacks of 100."""
    found = [
        Cost(kind, count, _mean([(100 - x.f1) * (x.kind == kind) for x in answers], answers))
        for kind, count in _count_kinds(answers).items()
    ]
    return sorted(found, key=lambda cost: -cost.f1_lost.value)


def own_slicing(given: str | Callable, answers: Sequence[JudgedAnswer]) -> SlicedScores:
    """Group by a slice's name, a `Slice` subclass, or a function of an example."""
    name = given if isinstance(given, str) else getattr(given, "__name__", "slice")
    try:
        chosen = Slice.by_name(given)()
    except TypeError as error:
        raise UserError(f"the slice {name} cannot be built without arguments: {error}.") from None
    names, members = own_groups(chosen, [each.example for each in answers])
    inside = map_reduce(zip(members, answers, strict=True), itemgetter(0), itemgetter(1))
    return SlicedScores(
        chosen.title or name, [group(each, inside[n]) for n, each in enumerate(names)]
    )


def built_in_slicings(answers: Sequence[JudgedAnswer]) -> Iterator[SlicedScores]:
    """The built-in slices that divide these questions into more than one group."""
    for title, masks in built_in(*question_traits([each.example for each in answers])).items():
        filled = {name: [*compress(answers, mask)] for name, mask in masks.items() if mask.any()}
        if len(filled) > 1:
            yield SlicedScores(title, [group(*each) for each in filled.items()])


def group(name: str, answers: Sequence[JudgedAnswer]) -> Group:
    """Score some answers together, under a name."""
    kinds, size = _count_kinds(answers), len(answers)
    f1 = _mean([each.f1 for each in answers], answers)
    return Group(name, size, f1, 100 * (size - sum(kinds.values())) / size, kinds)


def _count_kinds(answers: Sequence[JudgedAnswer]) -> dict[Kind, int]:
    return dict(Counter(each.kind for each in answers if each.kind).most_common())


def _mean(values: Sequence[float], answers: Sequence[JudgedAnswer]) -> Estimate:
    mean = float(np.mean(values))
    if len(values) < FEWEST_QUESTIONS:
        return Estimate(mean)
    documents = [each.example.document for each in answers]
    return replace(mean_score(values, documents, ALPHA), value=mean)


def find_leads(
    answers: Sequence[JudgedAnswer], features: Sequence[FunctionFeature] | None
) -> list[Lead]:
    """Try each feature on the errors in which both the gold answer and the model's are spans.

    It fits the feature's columns, as a correction has them, to choose between those two.

    Args:
        answers: The model's answers.
        features: The features to try, or None for the library.

    Returns:
        The best feature first, or none if there are too few such errors.
    """
    errors = [each for each in answers if each.span and each.gold_span]
    examples = [each.example for each in errors]
    if len(errors) < _FEWEST_ERRORS:
        return []
    try:
        folds = Folds(examples)
    except UserError:  # they are on too few passages
        return []
    features, _ = usable_features(features, TextSettings())
    texts = Texts(examples, TextSettings())
    texts.annotate(features)
    spans = (np.array([each.span, each.gold_span]) for each in errors)
    options = [unscored_options(x.passage, y) for x, y in zip(texts.pairs, spans, strict=True)]
    batch = Batch(options, texts.pairs, may_abstain=False)
    leads = []
    for feature in progress(features, "features"):
        margins = _held_out_margins(batch, folds, texts.values(feature))
        right = mean_score(50 + 50 * np.sign(margins), folds.units, corrected_alpha(len(features)))
        leads.append(Lead(feature.name, feature.describe(), right))
    return sorted(leads, key=lambda lead: -lead.right.value)


def _held_out_margins(batch: Batch, folds: Folds, found: FeatureValues) -> NDArray:
    """How far the feature puts each gold span above the wrong one, by a fit on the other folds."""
    margins = np.zeros(len(batch.pairs))
    if found.is_constant:
        return margins
    design = Design([Encoding.of(found.values, found.feature.gives_ids)], words=False)
    columns, indicators = design.describe(batch, [np.concatenate(found.values)])
    is_gold = np.array([0, 0, 1], np.float32)  # after abstaining come the wrong span and the gold
    prior = logit.Prior(np.full(len(design.owners), _PENALTY))
    for places in folds.places:
        weights = np.ones(len(margins))
        weights[places] = 0
        choices = logit.Choices(
            columns, batch.log_probabilities, is_gold, weights, indicators=indicators
        )
        scores = choices.scores(logit.fit([choices], prior))[places]
        margins[places] = np.round(scores[:, 2] - scores[:, 1], 5)
    return margins
