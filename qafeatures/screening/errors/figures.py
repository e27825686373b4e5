"""What each kind of error costs, and how each slice scores. No interval is corrected."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import compress
from operator import itemgetter

import numpy as np
from more_itertools import map_reduce

from qafeatures.errors import UserError
from qafeatures.evaluation import traits
from qafeatures.evaluation.intervals import by_article, fixed_difference
from qafeatures.evaluation.slices import Slice, built_in, own_groups
from qafeatures.evaluation.verdicts import ALPHA
from qafeatures.screening.errors.kinds import Kind, Outcome

#: With fewer, the spread between the questions says too little.
FEWEST_QUESTIONS = 10


@dataclass(frozen=True)
class Mean:
    """From 0 to 100, with its 95% interval over articles if it has one."""

    value: float
    low: float | None = None
    high: float | None = None


@dataclass(frozen=True)
class Cost:
    kind: Kind
    errors: int
    #: What the overall F1 would gain if these were all right.
    f1_lost: Mean


@dataclass(frozen=True)
class Group:
    name: str
    questions: int
    f1: Mean
    exact: float
    #: The number of errors of each kind, commonest first.
    kinds: dict[Kind, int]


@dataclass(frozen=True)
class Slicing:
    title: str
    groups: list[Group]


def costs(outcomes: Sequence[Outcome]) -> list[Cost]:
    """Of the kinds that occur, the costliest first. Together they are all that F1 lacks of 100."""
    found = [
        Cost(kind, count, _mean([(100 - o.f1) * (o.kind == kind) for o in outcomes], outcomes))
        for kind, count in _count_kinds(outcomes).items()
    ]
    return sorted(found, key=lambda cost: -cost.f1_lost.value)


def own_slicing(name: str, outcomes: Sequence[Outcome]) -> Slicing:
    try:
        chosen = Slice.by_name(name)()
    except TypeError as error:
        raise UserError(f"the slice {name} cannot be built without arguments: {error}.") from None
    names, members = own_groups(chosen, [outcome.example for outcome in outcomes])
    inside = map_reduce(zip(members, outcomes, strict=True), itemgetter(0), itemgetter(1))
    return Slicing(chosen.title or name, [group(each, inside[n]) for n, each in enumerate(names)])


def built_in_slicings(outcomes: Sequence[Outcome]) -> Iterator[Slicing]:
    """Those that divide these questions."""
    for title, masks in built_in(*traits.describe([each.example for each in outcomes])).items():
        filled = {name: [*compress(outcomes, mask)] for name, mask in masks.items() if mask.any()}
        if len(filled) > 1:
            yield Slicing(title, [group(*each) for each in filled.items()])


def group(name: str, outcomes: Sequence[Outcome]) -> Group:
    kinds, size = _count_kinds(outcomes), len(outcomes)
    f1 = _mean([outcome.f1 for outcome in outcomes], outcomes)
    return Group(name, size, f1, 100 * (size - sum(kinds.values())) / size, kinds)


def _count_kinds(outcomes: Sequence[Outcome]) -> dict[Kind, int]:
    return dict(Counter(outcome.kind for outcome in outcomes if outcome.kind).most_common())


def _mean(values: Sequence[float], outcomes: Sequence[Outcome]) -> Mean:
    mean = float(np.mean(values))
    if len(values) < FEWEST_QUESTIONS:
        return Mean(mean)
    documents = [outcome.example.document for outcome in outcomes]
    sides = (by_article(side, documents) for side in (values, np.zeros(len(values))))
    low, high = fixed_difference(*sides).interval(ALPHA)
    return Mean(mean, max(0.0, low), high)
