"""What passes between a study's processes. None of it needs torch."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from qafeatures.study.storage.keys import run_key
from qafeatures.study.storage.manifest import Design, EvaluationSet, Manifest, Run
from qafeatures.study.storage.records import RunRecord

Config = dict[str, Any]
#: For each run of a job, its record or why it failed.
Outcomes = dict[Run, RunRecord | str]

CPU = -1
#: Written once training has ended. A killed run may leave any of AllenNLP's own files.
TRAINED_FILE = "trained.json"
#: How the role of a user's class starts, among the hashes of a run's inputs.
CODE = "code."
#: And that of a held-out set.
HELD_OUT = "held_out."
#: The keys of `model` that leave its weights alone, with their defaults.
DECODING_DEFAULTS = {"decoder": None, "no_answer_threshold": 0.5}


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
    #: The trained config without paths or a device. It and `hashes` make the keys.
    portable: Config = field(default_factory=dict)
    choose_threshold: bool = False

    @property
    def log(self) -> Path:
        return self.folder / "console.log"

    @property
    def is_trained(self) -> bool:
        return (self.directory / self.folder / TRAINED_FILE).exists()

    def failed(self, message: str) -> Outcomes:
        return {scoring.run: message for scoring in self.scorings}


class Memory(NamedTuple):
    """In bytes."""

    each_run: int = 4 << 30
    #: What all the runs on a machine map together.
    shared: int = 0


class Pace(NamedTuple):
    """In seconds for each question."""

    training: float
    answering: float


@dataclass(frozen=True)
class Plan:
    design: Design
    #: A message for each thing that this machine lacks. With any, runs have no keys.
    missing: list[str]
    manifest: Manifest | None
    #: Seed by seed: all that the study may ask for.
    jobs: list[Job]
    #: The base config's `cuda_device`, if it has one.
    device: int | None
    #: The GPUs of this machine that can compute.
    gpus: list[int]
    #: The user's own, as the study file gives them.
    slices: list[str | Config]
    memory: Memory = field(default_factory=Memory)
    #: Scores the model that the baseline fine-tunes, if it does.
    starting_job: Job | None = None


def model_key(portable: Config, hashes: Mapping[str, str]) -> str:
    """Names a run's folder. It leaves out the held-out sets, so a new one needs no new training."""
    return run_key(portable, {k: v for k, v in hashes.items() if not k.startswith(HELD_OUT)})


def scoring_key(
    portable: Config, trained: Config, hashes: Mapping[str, str], choose_threshold: bool = False
) -> str:
    """The key of a run with the config `portable`, which decodes the model of `trained`."""
    chosen = {"threshold": "best_f1"} if choose_threshold else {}
    return run_key(portable, {**hashes, **chosen, "model": model_key(trained, hashes)})
