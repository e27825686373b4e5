"""The plan and the jobs, which pass between a study's processes. None of it needs torch."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from qafeatures.evaluation.squad import DEFAULT_SCORER
from qafeatures.study.storage.manifest import (
    Design,
    EvaluationSet,
    StudyManifest,
    StudyRun,
    run_key,
)
from qafeatures.study.storage.records import RunRecord

Config = dict[str, Any]
#: For each run of a job, its record or why it failed.
Outcomes = dict[StudyRun, RunRecord | str]

CPU = -1
#: Written once training has ended. A killed run may leave any of AllenNLP's own files.
TRAINED_FILE = "trained.json"
#: A run's inputs are hashed by role. This starts the role of a function or class of the user's.
CODE = "code."
#: This starts the role of a held-out set.
HELD_OUT = "held_out."
#: The keys of `model` that leave its weights alone, with their defaults.
DECODING_DEFAULTS = {"decoder": None, "no_answer_threshold": 0.5}


@dataclass(frozen=True)
class StudySource:
    """A study as the user gave it: a file, or else Jsonnet text."""

    file: Path | None
    jsonnet: str | None = None
    #: Jsonnet for an object with keys of the study or of its base config.
    overrides: str = ""
    #: Further overrides, which name the data files.
    data: Config = field(default_factory=dict)


@dataclass(frozen=True)
class Scoring:
    """One run: a trained model, decoded in one way."""

    run: StudyRun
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
    #: The input files, and the hashes that go into the keys, by role.
    paths: dict[str, Path]
    hashes: dict[str, str]
    #: Where relative paths start.
    directory: Path
    packages: list[str]
    #: The trained config without paths or a device. It and `hashes` make the keys.
    portable: Config = field(default_factory=dict)
    choose_threshold: bool = False
    #: Every hash of the user's code and files, the assumed ones too, as the study started.
    code: dict[str, str] = field(default_factory=dict)

    @property
    def run(self) -> StudyRun:
        """Its first run. All of them have the same seed, size and setting."""
        return self.scorings[0].run

    @property
    def log(self) -> Path:
        return self.folder / "console.log"

    @property
    def scoring(self) -> str:
        """How answers are compared with the gold ones, as `model.scoring` names it."""
        return self.config["model"].get("scoring", DEFAULT_SCORER.name)

    @property
    def is_trained(self) -> bool:
        return (self.directory / self.folder / TRAINED_FILE).exists()

    def failed(self, message: str) -> Outcomes:
        return {scoring.run: message for scoring in self.scorings}


class Memory(NamedTuple):
    """The memory that a study's runs are expected to take, in bytes."""

    each_run: int = 4 << 30
    #: What all the runs on a machine map together.
    shared: int = 0


@dataclass(frozen=True)
class Plan:
    """All that is known of a study before its data is read."""

    design: Design
    #: A message for each thing that this machine lacks. If there is any, `manifest` is None.
    missing: list[str]
    manifest: StudyManifest | None
    #: Every job that the study may ask for, seed by seed.
    jobs: list[Job]
    #: The base config's `cuda_device`, if it has one.
    device: int | None
    #: The GPUs of this machine that can compute.
    gpus: list[int]
    #: The user's own slices, as the study file gives them.
    slices: list[str | Config]
    memory: Memory = field(default_factory=Memory)


def model_key(portable: Config, hashes: Mapping[str, str]) -> str:
    """The key of a run folder. It leaves out the held-out sets, so a new one trains nothing."""
    return run_key(portable, {k: v for k, v in hashes.items() if not k.startswith(HELD_OUT)})


def scoring_key(
    portable: Config, trained: Config, hashes: Mapping[str, str], choose_threshold: bool = False
) -> str:
    """The key of a run with the config `portable`, which decodes the model of `trained`."""
    chosen = {"threshold": "best_f1"} if choose_threshold else {}
    return run_key(portable, {**hashes, **chosen, "model": model_key(trained, hashes)})
