"""Each variant on its own: its scores over the seeds, its costs, and what it changes."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from statistics import median
from typing import Any

from qafeatures.evaluation.intervals import Floats
from qafeatures.study.statistics.scores import (
    ANSWERABLE,
    MEASURES,
    article_scores,
    is_clear_of_abstaining,
    question_scores,
)
from qafeatures.study.statistics.standing import Standing
from qafeatures.study.storage.manifest import StudyRow, run_key
from qafeatures.study.storage.records import RunRecord

#: Runs that lie within this much F1 of each other are never called far from normal.
_NOTABLE_RANGE = 3.0
#: The level of the Shapiro-Wilk test. It is low, since every row of a study is tested.
_LEVEL = 0.02
#: A run under this share of the median has failed to learn. Three runs are too few for the test.
_FAILED = 0.75

#: The parts of a config that list features by name.
_FEATURES = ("token_indexers", "token_embedders", "pair_features")
_LONGEST_VALUE = 60


@dataclass(frozen=True)
class Spread:
    """One score over a variant's runs."""

    mean: float
    #: The standard deviation between seeds, or None with one seed.
    sd: float | None
    runs: list[float]


@dataclass(frozen=True)
class VariantResult:
    """A summary of one variant's finished runs, at one training size."""

    name: str
    reference: str | None
    description: str
    #: The seeds that finished and count.
    seeds: list[int]
    planned: int
    parameters: int | None
    #: By evaluation set, then by measure. Empty until a run finishes.
    scores: dict[str, dict[str, Spread]]
    size: int | None = None
    #: The distinct questions that a run trained on, and the examples over all its passes.
    training_questions: int | None = None
    training_examples: int | None = None
    #: What tuning chose.
    setting: dict[str, object] | None = None
    #: How its config and input files differ from its reference's.
    changes: list[str] = field(default_factory=list)
    #: The time for one question, from raw text. The reference was timed in the same process.
    prediction_ms: float | None = None
    reference_prediction_ms: float | None = None
    prediction_ratio: float | None = None
    far_from_normal: bool = False
    #: Each seed's no-answer threshold, if the selection set chose them.
    thresholds: list[float] = field(default_factory=list)
    #: Whether it surely beats never answering. None if every question has an answer.
    clear_of_abstaining: bool | None = None

    @property
    def row(self) -> StudyRow:
        return StudyRow(self.name, self.size)


def timing_key(standing: Standing, row: StudyRow) -> str:
    """A hash that changes with the config or the code of the row or of its reference."""
    runs = (run for each in (row, standing.reference(row)) for run in standing.runs(each)[:1])
    return run_key({}, {run.variant: run.key for run in runs})


def summarize_variant(standing: Standing, row: StudyRow) -> VariantResult:
    """Summarise the runs of one row that have finished and count."""
    study, manifest = standing.study, standing.study.manifest
    variant, records = manifest.variant(row.variant), standing.records(row)

    def spread(runs: Floats) -> Spread:
        sd = float(runs.std(ddof=1)) if len(runs) > 1 else None
        return Spread(float(runs.mean()), sd, runs.tolist())

    scores = {
        name: {each: spread(question_scores(records, name, each).mean(axis=1)) for each in MEASURES}
        for name in study.questions
        if records
    }
    for name in scores:
        if len(answerable := article_scores(study, records, name, ANSWERABLE).runs):
            scores[name][ANSWERABLE] = spread(answerable)
    trained = standing.records(standing.side(row))
    tuning = standing.tunings.get(standing.side(row))
    timing = study.timings.get(row.variant)
    timing = timing if timing and timing.key == timing_key(standing, row) else None
    against = timing.reference_milliseconds if timing else None
    return VariantResult(
        name=variant.name,
        reference=variant.reference,
        description=variant.description,
        seeds=[record.run.seed for record in records],
        planned=len(standing.runs(row)),
        parameters=max((record.parameters for record in records), default=None),
        scores=scores,
        size=row.size,
        training_questions=max((each.training_questions or 0 for each in trained), default=0)
        or None,
        training_examples=max((each.examples for each in trained), default=None),
        setting=manifest.grid[tuning.chosen] if tuning and tuning.chosen is not None else None,
        changes=describe_changes(records, standing.records(standing.reference(row))),
        prediction_ms=timing.milliseconds if timing else None,
        reference_prediction_ms=against,
        prediction_ratio=timing.milliseconds / against if timing and against else None,
        far_from_normal=bool(scores)
        and looks_far_from_normal(scores[manifest.verdict_set.name]["f1"].runs),
        thresholds=[r.chosen_threshold for r in records if r.chosen_threshold is not None],
        clear_of_abstaining=is_clear_of_abstaining(study, records),
    )


def looks_far_from_normal(scores: Sequence[float]) -> bool:
    """Whether the runs' scores look too far from normal for a t interval to be trusted."""
    if len(scores) < 3 or max(scores) - min(scores) <= _NOTABLE_RANGE:
        return False
    from scipy.stats import shapiro  # which takes a second to import

    lowest, *rest = sorted(scores)
    stands_apart = rest[0] - lowest > rest[-1] - rest[0]
    return bool(stands_apart and lowest < _FAILED * median(scores)) or bool(
        shapiro(scores).pvalue < _LEVEL
    )


def describe_changes(variant: Sequence[RunRecord], reference: Sequence[RunRecord]) -> list[str]:
    """List how a variant's recorded config and inputs differ from its reference's.

    It compares two runs with the same seed, so that seeds and samples do not count as changes.
    """
    by_seed = {record.run.seed: record for record in reference}
    ours = next((record for record in variant if record.run.seed in by_seed), None)
    if ours is None:
        return []
    theirs = by_seed[ours.run.seed]
    found = dict.fromkeys(_differences((), theirs.config, ours.config))
    files = dict.fromkeys(
        f"has another input: {role.partition('/')[0]}"
        for role, digest in ours.data_hashes.items()
        if theirs.data_hashes.get(role, digest) != digest
    )
    repeats = {f"validation_{each}" for each in found}  # of the second dataset reader
    return [*(each for each in found if each not in repeats), *files]


def _differences(path: tuple[str, ...], old: Any, new: Any) -> Iterator[str]:
    if old == new:
        return
    if path[-2:-1] and path[-2] in _FEATURES and None in (old, new):
        yield f"{'adds' if old is None else 'removes'} the feature {path[-1]}"
    elif isinstance(old, dict) and isinstance(new, dict) and old.get("type") != new.get("type"):
        # Another type takes other keys, as a shuffled control does, and listing them says no more.
        yield from _differences((*path, "type"), old.get("type"), new.get("type"))
    elif all(isinstance(each, dict | None) for each in (old, new)):
        old, new = old or {}, new or {}
        for key in sorted(old | new):
            yield from _differences((*path, key), old.get(key), new.get(key))
    else:
        yield f"{'.'.join(path)}: {_shown(old)} → {_shown(new)}"


def _shown(value: object) -> str:
    text = "not set" if value is None else json.dumps(value, ensure_ascii=False)
    return text if len(text) <= _LONGEST_VALUE else f"{text[:_LONGEST_VALUE]}…"
