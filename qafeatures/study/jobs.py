"""What passes between a study's processes. None of it needs torch."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from qafeatures.study.records import EvaluationSet, Manifest, Record, Run, Variant

Config = dict[str, Any]
#: For each run of a job, its record or why it failed.
Outcomes = dict[Run, Record | str]

CPU = -1


@dataclass(frozen=True)
class Scoring:
    """One run: a trained model, decoded in one way."""

    run: Run
    #: The config's `model`.
    model: Config
    #: The whole config as the record keeps it, without paths or a device.
    portable: Config
    rescored: bool


@dataclass(frozen=True)
class Job:
    """One training and every run that decodes its model, so no job waits for another."""

    config: Config
    folder: Path
    scorings: list[Scoring]
    evaluation_sets: list[EvaluationSet]
    #: Both by role.
    paths: dict[str, Path]
    hashes: dict[str, str]
    #: Where relative paths start.
    directory: Path
    packages: list[str]

    @property
    def log(self) -> Path:
        return self.folder / "console.log"

    def failed(self, message: str) -> Outcomes:
        return {scoring.run: message for scoring in self.scorings}


@dataclass(frozen=True)
class Plan:
    variants: list[Variant]
    seeds: list[int]
    #: A message for each thing that this machine lacks. With any, runs have no keys.
    missing: list[str]
    manifest: Manifest | None
    #: Seed by seed.
    jobs: list[Job]
    #: The base config's `cuda_device`, if it has one.
    device: int | None
    #: How many GPUs this machine has.
    gpus: int
