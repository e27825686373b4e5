"""Which features best tell the gold answer from the wrong one that a model chose."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from qafeatures.corpus import Example
from qafeatures.errors import UserError
from qafeatures.evaluation.folds import Folds
from qafeatures.evaluation.verdicts import ALPHA
from qafeatures.screening.candidates import Candidates
from qafeatures.screening.reordering import ALL_THE_OTHERS, Reordering
from qafeatures.screening.texts import Functions, prepare_texts, progress

#: Fewer errors than this show nothing.
FEWEST = 30


@dataclass(frozen=True)
class Telling:
    name: str
    description: str
    #: The percentage of the errors in which it prefers the gold answer, with a 95% interval that is
    #: corrected for the number of features. Chance is 50.
    right: float
    low: float
    high: float


def telling_features(
    examples: Sequence[Example],
    chosen: Sequence[tuple[int, int]],
    functions: Functions = None,
) -> list[Telling]:
    """Best first. It is the screen's fit, on two candidates that start level, and on the feature's
    columns alone. `chosen` has the characters of each example's wrong answer."""
    if len(examples) < FEWEST:
        return []
    try:
        folds = Folds(examples)
    except UserError:
        return []
    texts = prepare_texts(examples, functions)
    offsets = [((0, 0), wrong, each.label) for each, wrong in zip(examples, chosen, strict=True)]
    f1 = np.tile(np.array([np.nan, 0, 1], np.float32), (len(examples), 1))
    pairs = Candidates(np.array(offsets, np.int32), np.zeros_like(f1), f1)
    reordering = Reordering(folds, texts.questions, pairs)
    for block in reordering.blocks:
        block.reference = block.reference[:1]  # no length or position, which all would share
    found = []
    for feature in progress(texts.features, "features"):
        evidence = reordering.evidence(feature, texts.vocabulary)
        scores = reordering.scores(evidence.columns, ALL_THE_OTHERS)
        leads = np.zeros(len(examples))
        for block, scored in zip(reordering.blocks, scores, strict=True):
            leads[block.places] = np.sign(np.round(scored[:, 2] - scored[:, 1], 5))
        right = folds.gain(50 + 50 * leads, np.zeros_like(leads), ALPHA / len(texts.features))
        bounds = max(right.low, 0), right.high
        found.append(Telling(feature.name, feature.describe(), right.estimate, *bounds))
    return sorted(found, key=lambda each: -each.right)
