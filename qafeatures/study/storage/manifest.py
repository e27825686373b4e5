"""A study's manifest: its design, its evaluation sets, and a key for each run that it may ask for.

The base class and the field types of every stored file are here too. Scores run from 0 to 100.
"""

import hashlib
import json
from collections import Counter
from collections.abc import Iterable, Mapping
from itertools import product
from typing import Annotated, Any, Literal, NamedTuple, Self, TypeVar

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

#: `older_formats` converts the earlier ones.
FORMAT_VERSION = 4

Score = Annotated[float, Field(ge=0, le=100)]
Minutes = Annotated[float, Field(ge=0, allow_inf_nan=False)]
Hash = Annotated[str, Field(pattern="^[0-9a-f]{64}$")]
#: One character for each question, which is far shorter than a JSON list.
Flags = Annotated[str, Field(pattern="^[01]*$")]


class Stored(BaseModel):
    """The base of everything that a study stores. It is immutable, and refuses unknown keys."""

    model_config = ConfigDict(frozen=True, extra="forbid")


StoredFile = TypeVar("StoredFile", bound=Stored)


def require_distinct(kind: str, values: Iterable[object]) -> None:
    """Raise ValueError if a value is repeated. `kind` is what the message calls it."""
    for value, count in Counter(values).items():
        if count > 1:
            raise ValueError(f"the study has the {kind} {value!r} {count} times")


def run_key(config: Mapping[str, Any], data_hashes: Mapping[str, str]) -> str:
    """Hash everything that decides a run's result.

    Args:
        config: The run's config, without paths or devices, so that records can move between
            machines.
        data_hashes: The hash of each input, by its role, such as "train".
    """
    return hashlib.sha256(json.dumps([config, data_hashes], sort_keys=True).encode()).hexdigest()


class Variant(Stored):
    """One config of a study: the baseline, or a change to it."""

    name: Annotated[str, Field(min_length=1)]
    #: The variant that this one is compared with, or None for a baseline.
    reference: str | None = None
    #: The variant whose trained models this one only decodes differently, seed for seed.
    rescores: str | None = None
    description: str = ""
    #: The hash of the model that it fine-tunes, or None if it trains from scratch.
    starts_from: Hash | None = None

    @property
    def trained(self) -> str:
        """The name of the variant whose training gives this one's models, which may be itself."""
        return self.rescores or self.name


class EvaluationSet(Stored):
    """A file of questions that every run answers."""

    name: str
    #: As the study file gave it. Only the report's sample questions need the file.
    path: str
    sha256: Hash
    #: The selection set picks checkpoints and draws the curves. Held-out sets do neither.
    role: Literal["selection", "held_out"]
    #: The number of its passages that are also in the data that trained or selected the models.
    shared_passages: NonNegativeInt = 0
    #: The number of its questions with no label, which are left out of every score.
    unlabelled: NonNegativeInt = 0
    #: The ids of its questions that the models had already seen, by where they saw them. Records
    #: answer these too, and `Study` leaves them out of every score.
    seen: dict[Literal["training", "selection", "starting_model"], list[str]] = {}

    @property
    def seen_ids(self) -> set[str]:
        return {key for ids in self.seen.values() for key in ids}


class StudyRow(NamedTuple):
    """A variant at one training size, which is None in a study without `sizes`."""

    variant: str
    size: int | None = None

    def __str__(self) -> str:
        return self.variant if self.size is None else f"{self.variant} at {self.size:,}"


class StudyRun(Stored):
    """One row with one seed. Its `key` changes with anything that could change its result."""

    variant: str
    seed: int
    key: Hash
    size: PositiveInt | None = None
    #: The run's place in the design's `grid`, in a study that tunes.
    setting: NonNegativeInt | None = None

    @property
    def row(self) -> StudyRow:
        return StudyRow(self.variant, self.size)

    def __str__(self) -> str:
        setting = "" if self.setting is None else f", setting {self.setting + 1}"
        return f"{self.row}{setting}, seed {self.seed}"


class TrainingData(Stored):
    """What a variant uses of its training file. With `sizes`, the samples come from this."""

    questions: NonNegativeInt
    used: NonNegativeInt
    #: The number of questions that training leaves out, by reason.
    left_out: dict[str, NonNegativeInt]


class Design(Stored):
    """Everything that the study file decides, which is known even without the data."""

    name: str
    description: str = ""
    variants: Annotated[list[Variant], Field(min_length=1)]
    #: The fixed seeds, or every seed that the ladder may reach.
    seeds: list[int]
    #: A difference in F1 that is surely smaller than this is negligible.
    margin: Score
    #: The F1 on the selection set whose cost is reported, or None for each reference's final F1.
    target: Score | None = None
    ladder: bool = False
    max_runs: PositiveInt | None = None
    #: The half-width in F1 that the ladder must reach, even if it has a verdict sooner.
    precision: PositiveFloat | None = None
    #: How many variants of the study file have a reference, those that `only` left out included.
    contrasts: NonNegativeInt | None = None
    primary: str | None = None
    learning_at: PositiveInt | None = None
    #: Whether the selection set chooses each run's no-answer threshold.
    choose_threshold: bool = False
    #: The numbers of training questions, from the smallest.
    sizes: list[PositiveInt] = []
    #: With `sizes`, the fewest optimiser steps that a run takes.
    min_updates: NonNegativeInt | None = None
    tune: dict[str, list[Any]] = {}
    tuning_seed: int | None = None
    #: What the paper's tables and plots call a variant or a set, by its name.
    labels: dict[str, str] = {}

    @property
    def every_size(self) -> list[int | None]:
        """The training sizes, or `[None]` in a study without `sizes`."""
        return [*self.sizes] or [None]

    @property
    def largest_size(self) -> int | None:
        return self.every_size[-1]

    @property
    def trained_rows(self) -> list[StudyRow]:
        """The rows that train models, as opposed to rescoring another row's."""
        trained = [variant.name for variant in self.variants if not variant.rescores]
        return [StudyRow(name, size) for size in self.every_size for name in trained]

    @property
    def family(self) -> int:
        """The number of contrasts that the intervals are corrected for, whether run or not."""
        listed = sum(variant.reference is not None for variant in self.variants)
        return max(listed, self.contrasts or 0) * len(self.every_size)

    @property
    def grid(self) -> list[dict[str, Any]]:
        """Every combination of the tuned values."""
        keys = sorted(self.tune)
        settings = product(*map(self.tune.__getitem__, keys)) if keys else ()
        return [dict(zip(keys, values, strict=True)) for values in settings]

    @property
    def tuning_runs(self) -> int:
        return len(self.grid) * len(self.trained_rows)

    def variant(self, name: str) -> Variant:
        return next(variant for variant in self.variants if variant.name == name)


class StudyManifest(Design):
    """A design together with its data, and every run that it may ask for."""

    evaluation_sets: list[EvaluationSet]
    runs: list[StudyRun]
    #: What each trained variant uses of its training file.
    training: dict[str, TrainingData] = {}
    #: What the baseline fine-tunes, as its config names it, and the key of that model's scores.
    fine_tunes: str | None = None
    starting_key: Hash | None = None
    #: Hashes of the user's code and files, by role, that the stored runs do not record and are
    #: assumed to have had. They are left out of the runs' keys.
    assumed_hashes: dict[str, list[Hash]] = {}

    @property
    def selection_set(self) -> EvaluationSet:
        return next(found for found in self.evaluation_sets if found.role == "selection")

    @property
    def test_sets(self) -> list[EvaluationSet]:
        """The held-out sets with the primary one first, or else the selection set."""
        held_out = [found for found in self.evaluation_sets if found.role == "held_out"]
        held_out.sort(key=lambda found: found.name != self.primary)
        return held_out or [self.selection_set]

    @property
    def verdict_set(self) -> EvaluationSet:
        """The set that gives the primary verdicts."""
        return self.test_sets[0]

    def sets_of(self, run: StudyRun) -> list[EvaluationSet]:
        """The sets that a run answers. A tuning run never sees the held-out sets."""
        return [self.selection_set] if run.seed == self.tuning_seed else self.evaluation_sets

    @model_validator(mode="after")
    def _check(self) -> Self:
        names = [variant.name for variant in self.variants]
        require_distinct("variant", names)
        require_distinct("evaluation set", [found.name for found in self.evaluation_sets])
        require_distinct("run", [(*run.row, run.setting, run.seed) for run in self.runs])
        if sum(found.role == "selection" for found in self.evaluation_sets) != 1:
            raise ValueError("exactly one evaluation set must be the selection set")
        for variant in self.variants:
            for other in (variant.reference, variant.rescores):
                if other is not None and (other == variant.name or other not in names):
                    raise ValueError(f"{variant.name!r} names {other!r}, which is no other variant")
        rescored = {variant.name for variant in self.variants if variant.rescores}
        if chained := rescored & {variant.rescores for variant in self.variants}:
            raise ValueError(f"{min(chained)!r} trains no model, so it cannot be rescored")
        seeds = {*self.seeds, self.tuning_seed}
        for run in self.runs:
            if run.variant not in names or run.seed not in seeds:
                raise ValueError(f"the study has no variant {run.variant!r} with seed {run.seed}")
        return self
