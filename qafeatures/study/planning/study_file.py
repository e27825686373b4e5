"""A study file: its keys, the variants that they stand for, and each variant's config."""

import json
from collections.abc import Sequence
from math import prod
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeInt,
    PositiveInt,
    ValidationError,
    field_validator,
    model_validator,
)

from qafeatures.errors import UserError
from qafeatures.pages.wording import counted, listed
from qafeatures.study.planning.jobs import Config, StudySource
from qafeatures.study.statistics.ladder import RUNGS
from qafeatures.study.storage.manifest import Score, require_distinct
from qafeatures.training.config_file import evaluate, override, read_overrides

#: A nested object, dotted overrides, or the path of a file that holds either or a whole config.
ConfigChange = dict[str, Any] | str
Name = Annotated[str, Field(min_length=1)]
Seed = Annotated[int, Field(ge=0, lt=2**32)]

#: The name of the variant with every feature.
FULL = "all"
SELECTION_SET = "validation"
MAX_SEEDS = 1000
MAX_SETTINGS = 100
#: The value of `seeds` that leaves their number to the ladder.
AUTO = "auto"

_PARTS = {"dataset_reader", "model", "trainer"}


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
    """An item of `variants`."""

    #: None stands for the baseline.
    reference: Name | None = None


class FeatureEntry(_Entry):
    """An item of `features`, from which several variants may be made."""

    #: What stands in for the feature in its control.
    control: list[ConfigChange] = []


class StudyFile(_Keys):
    """The keys of a study file, which docs/tasks/running-studies.md describes."""

    name: Name | None = None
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
        require_distinct("variant", names)
        require_distinct("seed", self.every_seed)
        require_distinct("size", self.sizes or ())
        for key, values in (self.tune or {}).items():
            require_distinct(f"{key} of", [json.dumps(value, sort_keys=True) for value in values])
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
        """How many contrasts the file has. All count in the correction, even under `only`."""
        return len(self._every_variant()) - 1

    def chosen_variants(self) -> list[VariantEntry]:
        """The variants in `only` and their references, or else all. The baseline is first."""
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


class StudyDefinition:
    """A study, evaluated with its overrides.

    An override whose first part is a key of the study file goes to the study, and any other goes to
    the base config. The file sees both, so whatever it derives from `$.base` follows them.
    """

    def __init__(self, source: StudySource) -> None:
        self._source = source
        given = read_overrides(source.overrides) | source.data
        own = {k: v for k, v in given.items() if k.partition(".")[0] in StudyFile.model_fields}
        self._overrides = {key: value for key, value in given.items() if key not in own}

        changed = override({"held_out": {}} | self._evaluate({}), own, "-o")
        patch = {name: changed[name] for name in {key.partition(".")[0] for key in own}}
        self.study = self._validate(self._evaluate(patch) if patch else changed)
        base = self._read(self.study.base)
        if absent := _PARTS - base.keys():
            raise UserError(f"{self._label}: base must be a whole config, with a {min(absent)}.")
        self._base = override(base, self._overrides, "-o")
        if self._overrides:
            self.study = self._validate(self._evaluate(patch | {"base": self._base}))

    @property
    def name(self) -> str:
        """The study's `name`, or else its file's, or else what it compares."""
        if self.study.name:
            return self.study.name
        if (file := self._source.file) and file.stem != "study":
            return file.stem
        baseline, *others = (variant.name for variant in self.study.chosen_variants())
        if not others:
            return baseline
        compared = listed(others) if len(others) <= 3 else counted(len(others), "variant")
        return f"{compared} against {baseline}"

    def config(self, changes: Sequence[ConfigChange]) -> Config:
        """Apply each change to the base in turn. A whole config that comes first replaces it."""
        config = self._base
        for position, change in enumerate(map(self._read, changes)):
            if _is_whole(change):
                change = override(change, self._overrides, "-o")
                config = _merge(config, change) if position else change
            else:
                dotted = {key: value for key, value in change.items() if "." in key}
                nested = {key: value for key, value in change.items() if key not in dotted}
                config = override(_merge(config, nested), dotted, "its change")
        return config

    @property
    def _label(self) -> str:
        return str(self._source.file or "the study")

    def _read(self, change: ConfigChange) -> Config:
        if not isinstance(change, str):
            return change
        path = self._source.file.parent / change if self._source.file else Path(change)
        return _evaluate_object(_import_of(path), str(path))

    def _evaluate(self, patch: Config) -> Config:
        """Evaluate the study with some keys replaced, so that what it derives from them follows."""
        jsonnet = self._source.jsonnet or _import_of(self._source.file or Path())
        if patch:
            jsonnet += f" + {json.dumps(patch, ensure_ascii=False)}"
        return _evaluate_object(jsonnet, self._label)

    def _validate(self, content: Config) -> StudyFile:
        if "base" not in content:
            raise UserError(f"{self._label} is no study file: it needs `base`, the config to vary.")
        try:
            return StudyFile.model_validate(content)
        except ValidationError as error:
            faults = (
                f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}".removeprefix(": ")
                .replace("Value error, ", "")
                .replace("Extra inputs are not permitted", "no such key")
                for fault in error.errors()
            )
            raise UserError(f"{self._label}: {'; '.join(faults)}.") from None


def _is_whole(change: Config) -> bool:
    """Whether this is a whole config, which unlike a change gives each part's `type`."""
    typed = (change.get(key) for key in ("dataset_reader", "validation_dataset_reader", "model"))
    return change.keys() >= {"train_data_path", "data_loader", "trainer"} and all(
        isinstance(part, dict) and "type" in part for part in typed
    )


def _merge(original: Config, change: Config) -> Config:
    merged = dict(original)
    for key, value in change.items():
        both_objects = isinstance(value, dict) and isinstance(original.get(key), dict)
        merged[key] = _merge(original[key], value) if both_objects else value
    return merged


def _import_of(path: Path) -> str:
    if not path.is_file():
        raise UserError(f"there is no file {path}.")
    return f"(import {json.dumps(str(path.absolute()), ensure_ascii=False)})"


def _evaluate_object(jsonnet: str, label: str) -> Config:
    content = evaluate(jsonnet, label)
    if not isinstance(content, dict):
        raise UserError(f"{label} must give one object, in braces.")
    return content
