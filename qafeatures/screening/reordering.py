"""Reordering a model's candidates with a feature's help, on articles that the fit never saw."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from qafeatures.evaluation.folds import FOLDS, Folds, Gain
from qafeatures.features.base import Feature, FeatureError
from qafeatures.features.marks import passage_values
from qafeatures.features.vocabulary import Vocabulary
from qafeatures.screening import logit
from qafeatures.screening.blocks import Block, make_blocks
from qafeatures.screening.candidates import Candidates
from qafeatures.screening.evidence import Evidence
from qafeatures.text.pair import Metadata

#: For each fold, those whose fit judges it.
Plan = Mapping[int, frozenset[int]]
ALL_THE_OTHERS: Plan = {judged: frozenset(FOLDS) - {judged} for judged in FOLDS}
#: The widest row that is screened.
MAX_WIDTH = 64


@dataclass(frozen=True)
class Outcome:
    """For each question, after reordering."""

    #: The first candidate's place, and its F1 from 0 to 100.
    top: NDArray
    f1: NDArray
    #: A thousand times the log probability of the good candidates.
    millinats: NDArray


class Reordering:
    """One model's candidates for some questions, and the fit that has no feature."""

    def __init__(self, folds: Folds, questions: Sequence[Metadata], candidates: Candidates) -> None:
        self.folds, self.questions = folds, questions
        passages = [each.pair.passage for each in questions]
        self.blocks = make_blocks(folds.places, passages, candidates)
        self.reference = self.outcome(self.scores(self.without_features, ALL_THE_OTHERS))

    def without_features(self, training: Collection[int]) -> list[NDArray]:
        return [block.reference for block in self.blocks]

    def gains(
        self, after: Outcome, before: Outcome, alpha: float, folds: Collection[int] = FOLDS
    ) -> tuple[Gain, Gain]:
        """In F1, and in information, which has no bound."""
        return (
            self.folds.gain(after.f1, before.f1, alpha, folds),
            self.folds.gain(after.millinats, before.millinats, alpha, folds, largest=np.inf),
        )

    def evidence(self, feature: Feature, vocabulary: Vocabulary) -> Evidence:
        some = ([self.questions[place] for place in block.places] for block in self.blocks)
        values = []
        for questions in some:
            values.append(np.concatenate(passage_values(feature, questions, vocabulary)))
            if values[-1][0].size > MAX_WIDTH:
                raise FeatureError(
                    f"{feature} is too wide to screen. Give at most {MAX_WIDTH} values."
                )
        return Evidence(self.blocks, values, feature.gives_ids)

    def scores(
        self, columns_for: Callable[[Collection[int]], Sequence[NDArray]], plan: Plan
    ) -> list[NDArray]:
        """For each block, from the fit on the folds that `plan` gives for it."""
        found: dict[Block, NDArray] = {}
        weights = np.zeros(0)
        for training in dict.fromkeys(plan.values()):
            columns = dict(zip(self.blocks, columns_for(training), strict=True))
            seen = [block for block in self.blocks if block.fold in training]
            # Each fit starts from the last, but ends where it would have ended anyway.
            weights = logit.fit(seen, [columns[block] for block in seen], weights)
            judged = (block for block in self.blocks if plan[block.fold] == training)
            found |= {block: logit.scores(block, columns[block], weights) for block in judged}
            del columns  # before the next are made
        return [found[block] for block in self.blocks]

    def outcome(self, scores: Sequence[NDArray]) -> Outcome:
        top = np.zeros(len(self.questions), int)
        f1, millinats = np.zeros(len(top)), np.zeros(len(top))
        for block, scored in zip(self.blocks, scores, strict=True):
            top[block.places] = best = scored.argmax(axis=1)
            f1[block.places] = 100 * block.f1[np.arange(len(best)), best]
            millinats[block.places] = 1000 * logit.log_good(block, logit.chances(scored))
        return Outcome(top, f1, millinats)
