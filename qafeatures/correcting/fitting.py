"""Fitting a correction on labelled questions, and judging it by cross-validation.

An option's score is the model's log probability plus a weighted sum of its columns, and p is the
softmax of a question's scores. The fit maximises, over the questions,

    4 · Σ p · F1  +  ½ · log Σ p · exp(8 (F1 - 1))

less an L2 penalty that keeps the model's own order where there is little evidence. The first term
is the expected F1, which is what counts. The second keeps the gradient from vanishing where the
model gives every good option a tiny probability. The *refit* is this fit with no feature.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from more_itertools import sliced
from numpy.typing import NDArray

from qafeatures.corpus import Example
from qafeatures.correcting.candidates import CandidateTable
from qafeatures.correcting.texts import FeatureValues, Texts
from qafeatures.evaluation import logit
from qafeatures.evaluation.folds import FOLDS, Folds
from qafeatures.evaluation.squad import DEFAULT_SCORER
from qafeatures.runtime.correction.columns import Batch, Design, Encoding
from qafeatures.runtime.correction.correction import Correction
from qafeatures.runtime.correction.options import ABSTAIN, MODEL_COLUMNS, list_options
from qafeatures.runtime.spans.lines import clean

#: The L2 penalties on the model's own columns, and on the weights of words and of categories.
_MODEL_PENALTY, _INDICATOR_PENALTY = 1.0, 2.0
#: The L2 penalty on the features' columns is this times the number of features, so that many
#: features together are expected to move a score no more than one alone does.
_PENALTY_PER_FEATURE = 2.5
#: Fewer questions with no answer than this say too little of when to abstain.
_FEWEST_UNANSWERABLE = 10
#: A fit ends when a step gains less than this for each question. The refit goes on ten times as
#: far, so that no feature is credited with what a longer search would have found without it.
_TOLERANCE = 3e-4
#: A block of this many questions stays in the processor's cache.
_BLOCK_QUESTIONS = 128

#: For each fold, the folds on which its scores are fitted.
Plan = Mapping[int, frozenset[int]]
CROSS_VALIDATION: Plan = {judged: frozenset(FOLDS) - {judged} for judged in FOLDS}
ALL_FOLDS = frozenset(FOLDS)


def enough_unanswerable(examples: Sequence[Example]) -> bool:
    """Whether enough of the questions have no answer to learn when to abstain."""
    return sum(map(_is_unanswerable, examples)) >= _FEWEST_UNANSWERABLE


def question_weights(examples: Sequence[Example]) -> NDArray[np.float32]:
    """Each question's weight in a fit.

    Together the questions with no answer weigh at most as much as the rest. Otherwise the best
    reader might be one that never answers.
    """
    has_answer = np.array([bool(example.answer_texts) for example in examples])
    has_none = np.array(list(map(_is_unanswerable, examples)))
    share = min(1, has_answer.sum() / max(has_none.sum(), 1))
    return (has_answer + share * has_none).astype(np.float32)


def _is_unanswerable(example: Example) -> bool:
    """Whether it is labelled as having no answer. A rejected row has none, but does not count."""
    return not (example.answer_texts or example.rejection)


@dataclass(frozen=True)
class Outcome:
    """What a correction gives each question."""

    #: (questions, 2): the answer's characters, which are (0, 0) where it abstains.
    spans: NDArray
    #: That answer's F1, from 0 to 100.
    f1: NDArray
    #: A thousand times its term in the objective, which rises as good options get likelier.
    objective: NDArray


class Block(Batch):
    """Some labelled questions from one fold.

    Args:
        fold: The fold's number.
        places: The questions' places in the fitter.
        fitter: It has the questions and the model's candidates.
    """

    def __init__(self, fold: int, places: Sequence[int], fitter: "Fitter") -> None:
        self.fold, self.places = fold, list(places)
        self._examples = [fitter.texts.examples[place] for place in places]
        pairs = [fitter.texts.pairs[place] for place in places]
        found = map(fitter.candidates.likeliest, places)
        options = list(map(list_options, pairs, found))
        super().__init__(options, pairs, fitter.may_abstain)
        self._offsets = self.padded([each.offsets.T for each in options]).transpose(1, 2, 0)
        f1s = []
        for example, each in zip(self._examples, options, strict=True):
            texts = (example.passage[start:end] for start, end in each.offsets.tolist())
            f1s.append(np.array(DEFAULT_SCORER.f1s(texts, example), np.float32))
        #: (questions, options), from 0 to 1.
        self.f1 = self.padded(f1s) * np.isfinite(self.log_probabilities)
        self._credit = np.exp(8 * (self.f1 - 1))
        self._weights = fitter.question_weights[self.places] / 2
        self._given: dict[tuple[int, int], tuple[int, int, float] | None] = {}

    def choices(self, columns: NDArray, indicators: NDArray | None = None) -> logit.Choices:
        """These questions for a fit that starts from the model's own order."""
        return logit.Choices(
            columns, self.log_probabilities, self._credit, self._weights, 8 * self.f1, indicators
        )

    def outcome(self, scores: NDArray) -> Outcome:
        """What a reader would answer with these scores."""
        given = []
        for row, option in enumerate(self.answers(scores).tolist()):
            found = self._answer(row, option)
            if not found:  # then the reader takes the likeliest span that can be an answer
                spans = 1 + np.argsort(-scores[row, 1 : 1 + self.is_span[row].sum()], kind="stable")
                others = (self._answer(row, other) for other in (*spans.tolist(), ABSTAIN))
                found = next(filter(None, others))
            given.append(found)
        table = np.array(given)
        terms, _ = self.choices(self.model_columns).objective(logit.softmax(scores))
        return Outcome(table[:, :2].astype(int), 100 * table[:, 2], 1000 * terms)

    def _answer(self, row: int, option: int) -> tuple[int, int, float] | None:
        """An option as a reader would give it, without markup at its ends, and its F1."""
        if (row, option) not in self._given:
            example, span = self._examples[row], self._offsets[row, option].tolist()
            kept = span if option == ABSTAIN else clean(example.passage, *span)
            f1 = kept and DEFAULT_SCORER(example.passage[slice(*kept)], example).f1
            self._given[row, option] = kept and (*kept, f1)
        return self._given[row, option]


class Fitter:
    """One model's options for some labelled questions, on which corrections can be fitted.

    Args:
        texts: The questions, already annotated.
        folds: The same questions, in folds.
        candidates: The model's candidates for them.
    """

    def __init__(self, texts: Texts, folds: Folds, candidates: CandidateTable) -> None:
        self.texts, self.folds, self.candidates = texts, folds, candidates
        self.may_abstain = enough_unanswerable(texts.examples)
        self.question_weights = question_weights(texts.examples)
        self.blocks = [
            Block(fold, some, self)
            for fold, places in enumerate(folds.places)
            for some in sliced(places, _BLOCK_QUESTIONS)
        ]
        #: The fit with no feature.
        self.refit = Fit(self, [], words=False, start=None)

    def fit(self, features: Sequence[FeatureValues], words: bool = False) -> "Fit":
        """A correction with these features, and perhaps with weights for words."""
        return Fit(self, features, words, self.refit)

    def apply(self, correction: Correction) -> Outcome:
        """What a correction that was fitted on other questions gives these, with no network."""
        scores = [correction.scores(block, correction.inputs(block)) for block in self.blocks]
        return self.outcome(scores)

    def outcome(self, scores: Sequence[NDArray]) -> Outcome:
        """What a reader would answer, given each block's scores."""
        order = np.argsort([place for block in self.blocks for place in block.places])
        parts = [vars(block.outcome(x)) for block, x in zip(self.blocks, scores, strict=True)]
        return Outcome(*(np.concatenate([part[key] for part in parts])[order] for key in parts[0]))


class Fit:
    """One design of a correction, whose weights are fitted on any folds as they are asked for.

    Args:
        fitter: The questions.
        features: The features, with their values on those questions.
        words: Whether words have weights too.
        start: A fit with only the first of these columns, from whose weights this one starts.
    """

    def __init__(
        self, fitter: Fitter, features: Sequence[FeatureValues], words: bool, start: "Fit | None"
    ) -> None:
        self._fitter, self._start = fitter, start
        self.features = [each for each in features if not each.is_constant]
        encodings = [Encoding.of(x.values, x.feature.gives_ids) for x in self.features]
        self._design = Design(encodings, words)
        self._weights: dict[frozenset[int], NDArray] = {}

    def with_words(self) -> "Fit":
        """The same features, and weights for words too."""
        return Fit(self._fitter, self.features, words=True, start=self)

    @cached_property
    def held_out(self) -> Outcome:
        """Each question's answer from weights that never saw its fold."""
        return self._fitter.outcome(self.scores(CROSS_VALIDATION))

    def scores(self, plan: Plan) -> list[NDArray]:
        """For each block, its options' scores, from the fit on the folds that `plan` names."""
        pairs = zip(self._fitter.blocks, self._choices, strict=True)
        return [choices.scores(self.weights(plan[block.fold])) for block, choices in pairs]

    def correction(self, training: frozenset[int] = ALL_FOLDS) -> Correction:
        """The correction that is fitted on these folds."""
        features = [each.fitted() for each in self.features]
        weights = self.weights(training).astype(np.float32)
        return Correction(features, self._design, weights, self._fitter.may_abstain)

    def weights(self, training: frozenset[int]) -> NDArray:
        """The weights that are fitted on these folds."""
        if training not in self._weights:
            start = np.zeros(len(self._design.owners))
            if self._start:
                known = self._start.weights(training)
                start[: len(known)] = known
            if self._start is None or len(known) < len(start):
                pairs = zip(self._fitter.blocks, self._choices, strict=True)
                seen = [choices for block, choices in pairs if block.fold in training]
                tolerance = _TOLERANCE if self._start else _TOLERANCE / 10
                questions = sum(len(each.offsets) for each in seen)
                start = logit.fit(seen, self._prior(), start, tolerance * questions)
            self._weights[training] = start
        return self._weights[training]

    def free(self) -> None:
        """Free the columns, which are large. They are computed again if they are needed."""
        vars(self).pop("_choices", None)

    @cached_property
    def _choices(self) -> list[logit.Choices]:
        def choices(block: Block) -> logit.Choices:
            values = [np.concatenate([x.values[n] for n in block.places]) for x in self.features]
            return block.choices(*self._design.describe(block, values))

        return list(map(choices, self._fitter.blocks))

    def _prior(self) -> logit.Prior:
        penalties = np.full(len(self._design.owners), _INDICATOR_PENALTY)
        penalties[: self._design.width] = _PENALTY_PER_FEATURE * len(self.features)
        penalties[: len(MODEL_COLUMNS)] = _MODEL_PENALTY
        return logit.Prior(penalties)
