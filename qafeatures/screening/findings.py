"""Screening features on one model: each one's held-out gains, its verdict, and the best set.

A feature is measured against two things. Its gain over the refit, which has no feature, shows what
the feature itself adds. Its gain over the model's real answers shows whether that is worth having.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from qafeatures.corpus import Example
from qafeatures.corpus.folding import Span
from qafeatures.correcting.candidates import NOWHERE, CandidateTable, digest
from qafeatures.correcting.fitting import Fitter, Outcome
from qafeatures.correcting.texts import FeatureValues, Texts, progress
from qafeatures.evaluation.folds import FOLDS, Folds
from qafeatures.evaluation.intervals import FEW_ARTICLES, Estimate
from qafeatures.features.base import Feature, Shuffled
from qafeatures.features.function import FunctionFeature
from qafeatures.features.marks import is_flag
from qafeatures.pages.wording import interval, signed
from qafeatures.screening.choosing import JUDGING, SetChooser

PROMISING, UNCLEAR, NOTHING_FOUND = "promising", "unclear", "nothing found"
PLACEBOS = ("noise", "shuffled_match")
#: A question counts as fixed or broken if its F1 moves by this much.
CHANGE = 50
#: How many of each are kept to be shown.
_SHOWN = 2
#: A candidate is good if it has at least this F1.
_GOOD_F1 = 0.5
#: With fewer questions than this that have a good candidate, only a huge gain can show.
_ENOUGH_QUESTIONS = 300
#: With good candidates for less than this share of the questions, or with fewer candidates than
#: this for a typical one, a correction cannot show what training would do.
_ENOUGH_GOOD, _ENOUGH_CANDIDATES = 0.5, 5


@dataclass(frozen=True)
class Gains:
    """What a correction scores on questions that its fit never saw."""

    f1: float
    #: The gains in F1 over the refit, and over the model's real answers.
    over_refit: Estimate
    over_model: Estimate
    #: The gain over the refit in the fit's own objective, in thousandths.
    information: Estimate

    @property
    def verdict(self) -> str:
        """Information alone would mislead: nouns and entities have plenty, and gain no F1."""
        if self.over_refit.low <= 0:
            return NOTHING_FOUND
        return UNCLEAR if self.doubt else PROMISING

    @property
    def doubt(self) -> str:
        """Why a clear gain over the refit is not promising, or "" if there is no such case."""
        model, information = self.over_model, self.information
        if self.over_refit.low <= 0 or min(model.low, information.low) > 0:
            return ""
        if model.low <= 0:
            return f"{signed(model.value)} {interval(model.low, model.high)} over the model itself"
        ends = interval(information.low, information.high, 1)
        return f"{signed(information.value, 1)} {ends} in information"


@dataclass(frozen=True)
class Change:
    """A question whose answer a feature would change. An empty span abstains."""

    example: Example
    #: The model's real answer, or None where that is not a span of the passage.
    before: Span | None
    after: Span
    #: The characters of the tokens that a flag marks.
    marked: list[Span]


@dataclass(frozen=True)
class FixesAndBreaks:
    """How many of the model's real answers a correction fixes, or breaks, and the clearest few."""

    count: int
    clearest: list[Change]


@dataclass(frozen=True)
class Finding:
    """One feature on one model."""

    name: str
    #: None for a placebo.
    feature: FunctionFeature | None
    description: str
    gains: Gains
    fixes: FixesAndBreaks
    breaks: FixesAndBreaks
    is_constant: bool

    @property
    def is_placebo(self) -> bool:
        return self.feature is None


@dataclass(frozen=True)
class ChosenSet:
    """Features that add to each other. A set of one has that feature's own gains."""

    #: In the order in which they joined. There may be none.
    names: list[str]
    gains: Gains
    #: How many questions the gains are measured on.
    questions: int


@dataclass(frozen=True)
class Findings:
    """Everything that a screen found on one model. Each F1 is over the screened questions."""

    #: The F1 of the model's real answers, of the refit, and of each question's best candidate.
    model_f1: float
    refit_f1: float
    ceiling_f1: float
    #: The largest gain first, with the placebos among them.
    features: list[Finding]
    chosen: ChosenSet
    warnings: list[str]


@dataclass(frozen=True)
class _Trial:
    """The slow part of a finding, which depends only on the feature's values."""

    outcome: Outcome
    fixes: FixesAndBreaks
    breaks: FixesAndBreaks
    is_constant: bool


class Screener:
    """Screens features on one model, and remembers the fits of those that it screened last.

    A user's function is run every time, and its fit is reused only if it gave the very same values.
    So no edit can be missed, whether to its code, a helper, a global or a file that it reads.

    Args:
        texts: The questions, already annotated.
        folds: Their folds.
        candidates: The model's candidates for them.
    """

    def __init__(self, texts: Texts, folds: Folds, candidates: CandidateTable) -> None:
        self.texts, self.folds, self._candidates = texts, folds, candidates
        self._fitter = Fitter(texts, folds, candidates)
        self._refit = self._fitter.refit.held_out
        self._chooser = SetChooser(self._fitter)
        self._best_f1s = np.concatenate([block.f1.max(axis=1) for block in self._fitter.blocks])
        self._trials: dict[str, _Trial] = {}
        #: The keys in `_trials` of the library's features and the placebos, which need not run.
        self._known_keys: dict[str, str] = {}

    def screen(
        self, features: Sequence[FunctionFeature], alpha: float, set_alpha: float
    ) -> Findings:
        """Screen these features, and the two placebos.

        Args:
            features: The texts must have been annotated for them.
            alpha: The chance that one of a feature's intervals misses its true value.
            set_alpha: The same for the chosen set.
        """
        placebos = FunctionFeature("noise"), Shuffled(FunctionFeature("exact_match"))
        entries: list[tuple[str, Feature, FunctionFeature | None]] = [
            *((f"own_{x.name}" if x.name in PLACEBOS else x.name, x, x) for x in features),
            *((name, x, None) for name, x in zip(PLACEBOS, placebos, strict=True)),
        ]
        findings, keys = [], []
        for name, feature, real in progress(entries, "screening"):
            keys.append(self._try(name, feature, real))
            trial = self._trials[keys[-1]]
            gains = self._gains(trial.outcome, self._refit, alpha)
            changes = trial.fixes, trial.breaks
            findings.append(
                Finding(name, real, feature.describe(), gains, *changes, trial.is_constant)
            )
        self._trials = {key: self._trials[key] for key in keys}
        self._chooser.keep_only(keys)
        chosen = self._choose(keys, findings, set_alpha)
        findings.sort(key=lambda each: -each.gains.over_refit.value)
        return Findings(
            model_f1=float(self._candidates.answer_f1.mean()),
            refit_f1=float(self._refit.f1.mean()),
            ceiling_f1=100 * float(self._best_f1s.mean()),
            features=findings,
            chosen=chosen,
            warnings=list(self._warnings(findings)),
        )

    def _try(self, name: str, feature: Feature, real: FunctionFeature | None) -> str:
        """Fit the feature unless that has been done, and return its trial's key."""
        label = None
        if real is None or (real.reference and ":" not in real.reference):
            pipelines = [self.texts.signatures[layer] for layer in feature.layers]
            label = repr((name, real and real.key, pipelines))
            if self._known_keys.get(label) in self._trials:
                return self._known_keys[label]
        found = self.texts.values(feature)
        kind = repr((real is None, feature.gives_ids, found.values[0].dtype))
        key = digest(kind.encode(), *found.values)
        if key not in self._trials:
            fit = self._fitter.fit([found])
            if real and not found.is_constant:
                self._chooser.add(key, fit)
            fixes, breaks = (self._changes(found, fit.held_out, sign) for sign in (1, -1))
            self._trials[key] = _Trial(fit.held_out, fixes, breaks, found.is_constant)
        if label:
            self._known_keys[label] = key
        return key

    def _gains(
        self, outcome: Outcome, refit: Outcome, alpha: float, folds: Collection[int] = FOLDS
    ) -> Gains:
        gain = self.folds.gain
        places = [place for number in folds for place in self.folds.places[number]]
        return Gains(
            f1=float(outcome.f1[places].mean()),
            over_refit=gain(outcome.f1, refit.f1, alpha, folds),
            over_model=gain(outcome.f1, self._candidates.answer_f1, alpha, folds),
            information=gain(outcome.objective, refit.objective, alpha, folds, largest=np.inf),
        )

    def _changes(self, found: FeatureValues, outcome: Outcome, sign: int) -> FixesAndBreaks:
        """The fixes if `sign` is 1, or the breaks. The clearest are those that the feature itself
        moved most, where others may be the refit's work."""
        candidates = self._candidates
        changed = np.flatnonzero(sign * (outcome.f1 - candidates.answer_f1) >= CHANGE - 1e-3)
        moved = sign * (outcome.objective - self._refit.objective)
        clearest = []
        for place in changed[np.argsort(-moved[changed])][:_SHOWN].tolist():
            answer, values, marked = candidates.answer[place].tolist(), found.values[place], []
            if is_flag(found.feature, values):
                marked = self.texts.pairs[place].passage.offsets[values.ravel() > 0].tolist()
            before = None if NOWHERE in answer else answer
            example = self.texts.examples[place]
            clearest.append(Change(example, before, outcome.spans[place].tolist(), marked))
        return FixesAndBreaks(len(changed), clearest)

    def _choose(self, keys: Sequence[str], findings: Sequence[Finding], alpha: float) -> ChosenSet:
        chosen = self._chooser.choose(keys)
        members = [findings[keys.index(key)] for key in chosen]
        outcome, refit = self._chooser.judge(*chosen), self._chooser.judge()
        gains = self._gains(outcome, refit, alpha, JUDGING)
        questions = sum(len(self.folds.places[number]) for number in JUDGING)
        if len(members) == 1:
            gains, questions = members[0].gains, len(self.folds.units)
        verdicts = {gains.verdict, *(each.gains.verdict for each in members)}
        if verdicts == {NOTHING_FOUND}:  # then the choice was luck
            members, gains = [], self._gains(self._refit, self._refit, alpha)
            questions = len(self.folds.units)
        return ChosenSet([each.name for each in members], gains, questions)

    def _warnings(self, findings: Sequence[Finding]) -> Iterator[str]:
        total = len(self.folds.units)
        good = int((self._best_f1s >= _GOOD_F1).sum())
        spans = np.isfinite(self._candidates.log_probabilities).sum(axis=1)
        if good < _ENOUGH_QUESTIONS:
            yield (
                f"Only {good:,} questions have a right answer among the model's candidates. With "
                f'fewer than {_ENOUGH_QUESTIONS}, only a large gain can show, so "nothing found" '
                "does not rule a feature out."
            )
        if good < _ENOUGH_GOOD * total or np.median(spans) < _ENOUGH_CANDIDATES:
            yield (
                f"Too few good candidates: the model gives {np.median(spans):.0f} for a typical "
                f"question, and {1 - good / total:.0%} of the questions have no good one. "
                "A correction cannot show what a feature would do for those, so its gains say "
                "little."
            )
        if lacking := int((spans == 0).sum()):
            yield f"{lacking:,} of the questions have no candidate that stands in their passage."
        if (units := self.folds.units.max() + 1) < FEW_ARTICLES:
            yield f"Too few {self.folds.unit}s: intervals over {units} of them are very wide."
        if constant := [each.name for each in findings if each.is_constant]:
            yield f"These features give every word the same value: {', '.join(constant)}."
        for each in findings:
            if each.is_placebo and each.gains.verdict == PROMISING:
                yield f"The placebo {each.name} looks promising, so trust no gain near its own."
