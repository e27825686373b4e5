"""A study's design, and a key for each run that the design may ask for."""

from itertools import product
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from qafeatures.study.storage.fields import Hash, Score, Stored, require_distinct


class Variant(Stored):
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
        """The variant that trains this one's models."""
        return self.rescores or self.name


class EvaluationSet(Stored):
    name: str
    #: As the study file gave it. Only the report's sample questions need the file.
    path: str
    sha256: Hash
    #: The selection set picks checkpoints and draws the curves. Held-out sets do neither.
    role: Literal["selection", "held_out"]
    #: Its distinct passages that are also in the data that trained or selected the models.
    shared_passages: NonNegativeInt = 0
    #: Its questions with no label, which are left out of every score.
    unlabelled: NonNegativeInt = 0


class Row(NamedTuple):
    """A variant at one training size, which is None in a study without `sizes`."""

    variant: str
    size: int | None = None

    def __str__(self) -> str:
        return self.variant if self.size is None else f"{self.variant} at {self.size:,}"


class Run(Stored):
    variant: str
    seed: int
    key: Hash
    size: PositiveInt | None = None
    #: The run's place in the design's `grid`, in a study that tunes.
    setting: NonNegativeInt | None = None

    @property
    def row(self) -> Row:
        return Row(self.variant, self.size)


class TrainingData(Stored):
    """What a variant uses of its training file. With `sizes`, what its samples are drawn from."""

    questions: NonNegativeInt
    used: NonNegativeInt
    #: By reason.
    left_out: dict[str, NonNegativeInt]


class Design(Stored):
    """All that the study file decides, whatever data this machine has."""

    name: str
    description: str = ""
    variants: Annotated[list[Variant], Field(min_length=1)]
    #: On the ladder, every seed that it may reach.
    seeds: list[int]
    #: A difference in F1 that is surely smaller than this is negligible.
    margin: Score
    #: The F1 on the selection set that runs race to, or None for each reference's final one.
    target: Score | None = None
    ladder: bool = False
    max_runs: PositiveInt | None = None
    #: The half-width in F1 that the ladder goes on to, even past a verdict.
    precision: PositiveFloat | None = None
    #: How many variants of the study file have a reference, those that `only` left out included.
    contrasts: NonNegativeInt | None = None
    primary: str | None = None
    learning_at: PositiveInt | None = None
    #: Whether the selection set chooses each run's no-answer threshold.
    choose_threshold: bool = False
    #: From the smallest.
    sizes: list[PositiveInt] = []
    #: With `sizes`, the fewest optimiser steps that a run takes.
    min_updates: NonNegativeInt | None = None
    tune: dict[str, list[Any]] = {}
    tuning_seed: int | None = None
    #: What the paper's tables and plots call a variant or a set, by its name.
    labels: dict[str, str] = {}

    @property
    def every_size(self) -> list[int | None]:
        return [*self.sizes] or [None]

    @property
    def largest_size(self) -> int | None:
        return self.every_size[-1]

    @property
    def trained_rows(self) -> list[Row]:
        trained = [variant.name for variant in self.variants if not variant.rescores]
        return [Row(name, size) for size in self.every_size for name in trained]

    @property
    def family(self) -> int:
        """The number of verdicts that must hold together, whether or not they have runs yet."""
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


class Manifest(Design):
    evaluation_sets: list[EvaluationSet]
    runs: list[Run]
    #: By trained variant.
    training: dict[str, TrainingData] = {}
    #: What the baseline fine-tunes, as its config names it, and the key of that model's scores.
    fine_tunes: str | None = None
    starting_key: Hash | None = None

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
        return self.test_sets[0]

    def sets_of(self, run: Run) -> list[EvaluationSet]:
        """A tuning run never sees the held-out sets."""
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
