"""Screening features on models: what each feature knows that a model does not."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from more_itertools import map_reduce
from numpy.typing import NDArray

from qafeatures.corpus import Example
from qafeatures.evaluation.folds import Folds, Gain
from qafeatures.evaluation.verdicts import ALPHA
from qafeatures.features.base import Feature
from qafeatures.features.function import FunctionFeature
from qafeatures.features.marks import is_flag, passage_values
from qafeatures.features.shuffled import Shuffled
from qafeatures.screening.candidates import Candidates
from qafeatures.screening.choosing import Choice, Chooser
from qafeatures.screening.models import Model
from qafeatures.screening.reordering import ALL_THE_OTHERS, Outcome, Reordering
from qafeatures.screening.texts import Functions, Texts, prepare_texts, progress

PROMISING, NOTHING_FOUND = "promising", "nothing found"
#: With fewer questions than this that have a good candidate, only a huge gain can show.
ENOUGH_QUESTIONS = 300
#: With good candidates for less than this share, reordering cannot show what training would do.
ENOUGH_GOOD = 0.5
ENOUGH_UNITS = 10
#: A question is fixed or broken if its F1 moves by this much. This many of each are shown.
CHANGE, _SHOWN = 50, 2

Span = tuple[int, int]


@dataclass(frozen=True)
class Change:
    """A question whose answer a feature would change. An empty span abstains."""

    example: Example
    before: Span
    after: Span
    #: The characters of the tokens that a flag marks.
    marked: list[Span]


@dataclass(frozen=True)
class Finding:
    name: str
    #: What `features.own` takes, or None for a placebo.
    reference: str | None
    description: str
    f1: Gain
    information: Gain
    #: How many questions it fixes and breaks, and the clearest of each.
    fixes: int
    breaks: int
    fixed: list[Change]
    broken: list[Change]
    is_constant: bool

    @property
    def verdict(self) -> str:
        return verdict(self.f1, self.information)


@dataclass(frozen=True)
class ModelScreen:
    model: Model
    #: The F1 of the model's first candidates, of the fit with no feature, and of the best ones.
    own_f1: float
    reference_f1: float
    ceiling_f1: float
    #: The largest gain first.
    findings: list[Finding]
    choice: Choice
    warnings: list[str]

    @property
    def name(self) -> str:
        return self.model.name

    @property
    def survivors(self) -> list[Finding]:
        return [each for each in self.findings if each.reference and each.verdict == PROMISING]


@dataclass(frozen=True)
class Screen:
    questions: int
    #: What the intervals are over, "article" or "passage", and how many there are.
    unit: str
    units: int
    #: How many pairs of a feature and a model they are corrected for.
    tests: int
    models: list[ModelScreen]
    notes: list[str]


def verdict(f1: Gain, information: Gain) -> str:
    """Information alone misleads: nouns and entities have plenty, and gain no F1."""
    return PROMISING if f1.low > 0 and information.low > 0 else NOTHING_FOUND


def run_screen(
    examples: Sequence[Example],
    models: Sequence[Model],
    functions: Functions = None,
) -> Screen:
    folds = Folds(examples)
    settings = dict.fromkeys(model.settings for model in models)
    texts = {each: prepare_texts(examples, functions, each) for each in settings}
    tests = max(1, sum(len(_real(texts[model.settings])) for model in models))
    screens = [
        _screen_model(model, texts[model.settings], folds, ALPHA / tests, ALPHA / len(models))
        for model in models
    ]
    skipped = {name: why for each in texts.values() for name, why in each.skipped.items()}
    causes = map_reduce(skipped, skipped.get)
    notes = [f"Not screened: {', '.join(names)}. {why}" for why, names in causes.items()]
    return Screen(len(examples), folds.unit, int(folds.units.max()) + 1, tests, screens, notes)


def _screen_model(
    model: Model, texts: Texts, folds: Folds, alpha: float, set_alpha: float
) -> ModelScreen:
    reordering = Reordering(folds, texts.questions, model.candidates)
    before, chooser = reordering.reference, Chooser(reordering)
    findings = []
    for name, reference, feature in progress(list(_entries(texts)), f"screening {model.name}"):
        evidence = reordering.evidence(feature, texts.vocabulary)
        after = before
        if not evidence.is_constant:
            after = reordering.outcome(reordering.scores(evidence.columns, ALL_THE_OTHERS))
            if reference:
                chooser.offer(name, evidence)
        gained, learnt = after.f1 - before.f1, after.millinats - before.millinats
        fixed, broken = np.flatnonzero(gained >= CHANGE), np.flatnonzero(gained <= -CHANGE)
        clearest = (each[np.argsort(-abs(learnt[each]))][:_SHOWN] for each in (fixed, broken))
        mended, spoilt = (
            [_change(model, texts, feature, place, before, after) for place in places.tolist()]
            for places in clearest
        )
        findings.append(
            Finding(
                name,
                reference,
                feature.describe(),
                *reordering.gains(after, before, alpha),
                len(fixed),
                len(broken),
                mended,
                spoilt,
                evidence.is_constant,
            )
        )
        # Or two features' columns, and every feature's values, would be held at once.
        del evidence
        for each in texts.questions:
            each.pair.passage.forget()
            each.pair.question.forget()
    findings.sort(key=lambda each: -each.f1.estimate)
    f1 = np.nan_to_num(model.candidates.f1)
    logs = np.where(np.isnan(model.candidates.f1), -np.inf, model.candidates.log_probabilities)
    own, ceiling = f1[np.arange(len(f1)), logs.argmax(axis=1)], f1.max(axis=1)
    means = 100 * float(own.mean()), float(before.f1.mean()), 100 * float(ceiling.mean())
    warnings = list(_warnings(model.candidates, reordering, findings))
    return ModelScreen(model, *means, findings, chooser.choose(set_alpha), warnings)


def _real(texts: Texts) -> list[FunctionFeature]:
    return [each for each in texts.features if each.reference != "noise"]


def _entries(texts: Texts) -> Iterator[tuple[str, str | None, Feature]]:
    """Each feature's name and reference, and then the placebos, which have no reference."""
    placebos: dict[str, Feature] = {
        "noise": FunctionFeature("noise"),
        "shuffled_match": Shuffled(FunctionFeature("exact_match")),
    }
    uses = Counter([*placebos, *(each.name for each in _real(texts))])
    for feature in _real(texts):
        reference = feature.reference or feature.name
        yield feature.name if uses[feature.name] == 1 else reference, reference, feature
    yield from ((name, None, feature) for name, feature in placebos.items())


def _change(
    model: Model, texts: Texts, feature: Feature, place: int, before: Outcome, after: Outcome
) -> Change:
    question, offsets = texts.questions[place], model.candidates.offsets[place].tolist()
    (values,) = passage_values(feature, [question], texts.vocabulary)
    tokens: NDArray = question.pair.passage.offsets
    marked = tokens[values.ravel() > 0].tolist() if is_flag(feature, values) else []
    return Change(question.example, offsets[before.top[place]], offsets[after.top[place]], marked)


def _warnings(
    candidates: Candidates, reordering: Reordering, findings: Sequence[Finding]
) -> Iterator[str]:
    folds, total = reordering.folds, len(reordering.questions)
    good = sum(int(block.good.any(axis=1).sum()) for block in reordering.blocks)
    spans = (~np.isnan(candidates.f1[:, 1:])).sum(axis=1)
    if good < ENOUGH_QUESTIONS:
        yield (
            f"Too few questions: only {good:,} have a good candidate. Below {ENOUGH_QUESTIONS}, "
            '"nothing found" is worthless, since only a very large gain can show.'
        )
    if good < ENOUGH_GOOD * total or np.median(spans) < 5:
        yield (
            f"Too few good candidates: the model gives {np.median(spans):.0f} for a typical "
            f"question, and {1 - good / total:.0%} of the questions have no good one. Reordering "
            "cannot show what a feature would do for those, so these gains say little."
        )
    if lacking := int((spans == 0).sum()):
        yield f"{lacking:,} of the questions have no candidate that stands in their passage."
    if (units := folds.units.max() + 1) < ENOUGH_UNITS:
        yield f"Too few {folds.unit}s: intervals over {units} of them are very wide."
    if constant := [each.name for each in findings if each.is_constant]:
        yield f"Constant on the text as this model reads it: {', '.join(constant)}."
    for each in findings:
        if not each.reference and each.verdict == PROMISING:
            yield f"The placebo {each.name} looks promising, so trust no gain that is near its own."
