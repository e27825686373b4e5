"""The keys of a study file, and the list of variants that they stand for."""

import json
from collections import Counter
from collections.abc import Iterable
from math import prod
from typing import Annotated, Any, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeInt,
    PositiveInt,
    field_validator,
    model_validator,
)

from qafeatures.study.statistics.ladder import RUNGS
from qafeatures.study.storage.fields import Score

#: A nested object, dotted overrides, or the path of a file that holds either or a whole config.
ConfigChange = dict[str, Any] | str
Name = Annotated[str, Field(min_length=1)]
Seed = Annotated[int, Field(ge=0, lt=2**32)]

#: The variant with every feature.
FULL = "all"
SELECTION_SET = "validation"
MAX_SEEDS = 1000
MAX_SETTINGS = 100
#: As `seeds`, this leaves them to the ladder.
AUTO = "auto"


class _Keys(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)


class _Entry(_Keys):
    name: Name
    change: list[ConfigChange]
    description: str = ""

    @field_validator("change", "control", mode="before", check_fields=False)
    @classmethod
    def _as_list(cls, value: object) -> object:
        return value if isinstance(value, list) else [value]


class VariantEntry(_Entry):
    #: None stands for the baseline.
    reference: Name | None = None


class FeatureEntry(_Entry):
    #: What stands in for the feature in its control.
    control: list[ConfigChange] = []


class StudyFile(_Keys):
    """docs/running-studies.md describes the keys."""

    name: Name
    description: str = ""
    base: ConfigChange
    baseline: Name = "baseline"
    variants: list[VariantEntry] = []
    features: list[FeatureEntry] = []
    add_one: bool = True
    leave_one_out: bool = False
    only: list[str] | None = None
    #: None stands for "auto".
    seeds: Annotated[list[Seed], Field(min_length=1, max_length=MAX_SEEDS)] | None = [1, 2, 3]
    max_runs: PositiveInt | None = None
    precision: Annotated[float, Field(gt=0, le=100)] | None = None
    held_out: dict[Name, str | None] = {}
    primary: Name | None = None
    margin: Score = 1.0
    target: Score | None = None
    learning_at: PositiveInt | None = None
    choose_threshold: bool = False
    sizes: list[PositiveInt] | None = None
    min_updates: NonNegativeInt = 300
    tune: dict[Name, Annotated[list[Any], Field(min_length=1)]] | None = None
    slices: list[Name | dict[str, Any]] = []
    labels: dict[str, Name] = {}

    @field_validator("variants", "features", mode="before")
    @classmethod
    def _from_object(cls, value: object) -> object:
        if isinstance(value, dict):
            return [{"name": name, "change": change} for name, change in value.items()]
        return value

    @field_validator("seeds", mode="before")
    @classmethod
    def _from_count(cls, value: object) -> object:
        if value == AUTO or isinstance(value, list):
            return None if value == AUTO else value
        if type(value) is not int or not 1 <= value <= MAX_SEEDS:
            raise ValueError(f"give '{AUTO}', a list of seeds, or a count from 1 to {MAX_SEEDS}")
        return list(range(1, value + 1))

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.features and not (self.add_one or self.leave_one_out):
            raise ValueError("features need add_one or leave_one_out")
        if self.precision and self.seeds:
            raise ValueError(f"precision is reached by adding seeds, so it needs seeds: '{AUTO}'")
        variants = self._every_variant()
        names = [variant.name for variant in variants]
        _require_once("variant", names)
        _require_once("seed", self.every_seed)
        _require_once("size", self.sizes or ())
        for key, values in (self.tune or {}).items():
            _require_once(f"{key} of", [json.dumps(value, sort_keys=True) for value in values])
        if prod(map(len, (self.tune or {}).values())) > MAX_SETTINGS:
            raise ValueError(f"tune makes more than {MAX_SETTINGS} settings. Give fewer values")
        sets = [name for name, path in self.held_out.items() if path is not None]
        if self.primary is not None and self.primary not in sets:
            choice = f"Choose from {', '.join(sets)}" if sets else "Add it to held_out"
            raise ValueError(f"primary is {self.primary!r}, which is no held-out set. {choice}")
        for name in [*(self.only or ()), *(variant.reference for variant in variants)]:
            if name is not None and name not in names:
                raise ValueError(f"there is no variant {name!r}. Choose from {', '.join(names)}")
        labelled = [*names, SELECTION_SET, *self.held_out]
        for name in self.labels:
            if name not in labelled:
                raise ValueError(
                    f"labels has {name!r}, which is no variant or set. "
                    f"Choose from {', '.join(labelled)}"
                )
        for variant in variants:
            if variant.reference == variant.name:
                raise ValueError(f"{variant.name!r} cannot be its own reference")
        return self

    @property
    def every_seed(self) -> list[int]:
        return self.seeds or list(range(1, RUNGS[-1] + 1))

    @property
    def contrasts(self) -> int:
        """All that the file has. Running them a few at a time makes none of them likelier true."""
        return len(self._every_variant()) - 1

    def chosen_variants(self) -> list[VariantEntry]:
        """Those named in `only`, with their references, or else all. The baseline comes first."""
        variants = {variant.name: variant for variant in self._every_variant()}
        kept: set[str] = set()
        name: str | None
        for name in self.only or variants:
            while name is not None and name not in kept:
                kept.add(name)
                name = variants[name].reference
        return [variant for name, variant in variants.items() if name in kept]

    def _every_variant(self) -> list[VariantEntry]:
        others = [*self._added(), *self._left_out(), *self.variants]
        return [
            VariantEntry(name=self.baseline, change=[]),
            *(
                variant.model_copy(update={"reference": variant.reference or self.baseline})
                for variant in others
            ),
        ]

    def _added(self) -> list[VariantEntry]:
        variants = []
        for feature in self.features if self.add_one else ():
            variants.append(VariantEntry(**feature.model_dump(exclude={"control"})))
            if feature.control:
                variants.append(_control(feature, [], feature.name))
        return variants

    def _left_out(self) -> list[VariantEntry]:
        if not (self.leave_one_out and self.features):
            return []
        every = [change for feature in self.features for change in feature.change]
        variants = [VariantEntry(name=FULL, change=every)]
        for feature in self.features:
            rest = [
                each for other in self.features if other is not feature for each in other.change
            ]
            variants.append(
                VariantEntry(name=f"without_{feature.name}", change=rest, reference=FULL)
            )
            if feature.control and not self.add_one:
                variants.append(_control(feature, rest, FULL))
        return variants


def _control(feature: FeatureEntry, beside: list[ConfigChange], reference: str) -> VariantEntry:
    change = [*beside, *feature.control]
    return VariantEntry(name=f"{feature.name}_shuffled", change=change, reference=reference)


def _require_once(kind: str, values: Iterable[object]) -> None:
    for value, count in Counter(values).items():
        if count > 1:
            raise ValueError(f"the study has the {kind} {value!r} {count} times")
