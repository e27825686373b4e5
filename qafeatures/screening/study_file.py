"""The study that follows a screen: which model it trains, with which features, on which questions.

It trains and selects on the screened questions, and tests on those that the screen never saw.
"""

import json
import os
import shlex
import tarfile
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from qafeatures.corpus import Example
from qafeatures.corpus.example import Record
from qafeatures.corpus.splitting import seeded_split
from qafeatures.corpus.writing import squad_text
from qafeatures.correcting.texts import TextSettings
from qafeatures.features.function import FunctionFeature
from qafeatures.install.starter_files import STARTER
from qafeatures.packages import is_own
from qafeatures.pages.wording import listed, one_line
from qafeatures.runtime.reader import Reader
from qafeatures.runtime.shipped import FIRST_STAGES, NAMES, reader_path
from qafeatures.screening.findings import PROMISING, Findings

STUDY_FILE = "study.jsonnet"

Question = tuple[Record, Example]

#: In percent of the screened questions.
_SHARES = {"train": 75.0, "dev": 25.0}
#: Without features this changes nothing. With them, it has room for any width.
_PROJECT = " + features.fusion('project')"
_STUDY = """\
// Written by `qafeatures screen`. {summary}
// Each row costs three trainings, so delete any that you do not want. --dry-run gives the time.
local features = import {features};

{{
  description: {description},
  variants: [
{variants}
  ],
  seeds: 3,

  // The study {trains}.
  base: {base} + {{
{keys}
  }},
  // The screen never saw these questions.
  held_out: {{ test: {test} }},
}}
"""


@dataclass(frozen=True)
class Origin:
    """What is known of how a screened model was made. Of predictions, nothing is."""

    settings: TextSettings = field(default_factory=TextSettings)
    #: The names of the features that it has already.
    features: frozenset[str] = frozenset()
    #: Its name, if it ships with qafeatures.
    shipped: str | None = None
    #: Its training config, if this user trained it here and its training data is still there.
    config: dict[str, Any] | None = None

    @classmethod
    def of(cls, reader: Reader, place: str | os.PathLike[str]) -> "Origin":
        """That of a reader that was loaded from `place`."""
        text, folder = reader.manifest.text, reader.folder.resolve()
        shipped = next((name for name in NAMES if reader_path(name).resolve() == folder), None)
        config = None if shipped else _own_config(Path(place).expanduser())
        return cls(TextSettings.of(text), frozenset(text.token_indexers), shipped, config)

    def with_pipeline(self, name: str) -> "Origin":
        """The same, with its text cut and tagged by another spaCy pipeline."""
        return replace(self, settings=replace(self.settings, tokenizer=name, pipeline=name))


def _own_config(place: Path) -> dict[str, Any] | None:
    """A study runs whatever its config names, trainer callbacks included, and loading a model
    checks none of that. So only the config of the user's own run is ever copied into one."""
    with suppress(OSError, KeyError, TypeError, ValueError, tarfile.TarError):
        if place.is_dir():
            config = json.loads((place / "config.json").read_bytes())
        else:
            with tarfile.open(place) as archive:
                config = json.load(archive.extractfile("config.json"))  # type: ignore[arg-type]
        if is_own(config) and Path(config["train_data_path"]).is_file():
            return config
    return None


@dataclass(frozen=True)
class _Base:
    #: What the study does with it, after "The study".
    trains: str
    #: A Jsonnet expression, and the keys to add to it as Jsonnet lines.
    config: str
    keys: list[str]
    #: The names of its features.
    features: frozenset[str]


@dataclass(frozen=True)
class StudyPlan:
    """A study that is ready to be written into any folder. With no `variants`, there is none."""

    model: str
    base: _Base
    #: Whether its features were promising. Otherwise it has the one that came nearest.
    is_promising: bool
    #: By each variant's name, its features by the names that the screen gave them.
    variants: dict[str, dict[str, FunctionFeature]]
    #: The questions of each of its data files.
    parts: dict[str, Sequence[Question]]
    packages: Sequence[str]
    #: What it leaves out and why, or why there is none.
    notes: list[str]

    @property
    def description(self) -> str:
        """What the study would do, in a sentence or two."""
        names = list(self.variants)
        features = listed(names) if len(names) < 5 else f"each of {len(names)} choices of features"
        study = f"The study {self.base.trains}, with and without {features}."
        return study if self.is_promising else f"{self._why_these} {study}"

    @property
    def _why_these(self) -> str:
        if self.is_promising:
            return "These are the features that looked promising, the largest gain first."
        return f"Nothing new looked promising, and {next(iter(self.variants))} came nearest."

    def files(self, folder: Path) -> dict[Path, str]:
        """The text of the study file and of its data files, by their paths in `folder`."""
        if not self.variants:
            return {}
        paths = {name: folder / "data" / f"{name}.json" for name in self.parts}
        quoted = {name: json.dumps(str(path.absolute())) for name, path in paths.items()}
        data_keys = {"train": "train_data_path", "dev": "validation_data_path"}
        keys = [f"{key}: {quoted[name]}" for name, key in data_keys.items() if name in quoted]
        variants = (
            f"{{ name: {json.dumps(name)}, change: {self._change(features)} }}"
            for name, features in self.variants.items()
        )
        study = _STUDY.format(
            summary=one_line(self._why_these),
            features=_shipped("lib/features.libsonnet"),
            description=json.dumps(f"The best features of a screen on {self.model}."),
            variants="\n".join(f"    {line}," for line in variants),
            trains=self.base.trains,
            base=self.base.config,
            keys="\n".join(f"    {line}," for line in (*keys, *self.base.keys)),
            test=quoted["test"],
        )
        data = {paths[name]: squad_text(part, "screen", name) for name, part in self.parts.items()}
        return data | {folder / STUDY_FILE: study}

    def command(self, folder: Path) -> str:
        """The shell command that runs the study, once it is written into `folder`."""
        features = (each for variant in self.variants.values() for each in variant.values())
        folders = {each.folder.absolute() for each in features if each.folder} - {Path.cwd()}
        words = ["qafeatures", "study", str(folder / STUDY_FILE), "-s", str(folder / "study")]
        words += [word for each in self.packages for word in ("--include-package", each)]
        path = shlex.quote(os.pathsep.join(sorted(map(str, folders))))
        return f"PYTHONPATH={path} " * bool(folders) + shlex.join(words)

    def _change(self, features: dict[str, FunctionFeature]) -> str:
        """The Jsonnet that adds these features, under names that the base has not taken."""
        calls = []
        for name, feature in features.items():
            module, _, function = str(feature.reference).rpartition(":")
            free = "own_" * (name in self.base.features) + _plain(name)
            renamed = f", name={json.dumps(free)}" if free != function else ""
            adder = "own" if module else "built_in"
            calls.append(f"features.{adder}({json.dumps(feature.reference)}{renamed})")
        return " + ".join(calls)


def plan_study(
    model: str,
    origin: Origin,
    findings: Findings,
    screened: Sequence[Question],
    test: Sequence[Question],
    by_passage: bool,
    packages: Sequence[str],
) -> StudyPlan:
    """Plan the study of a model's promising features, and of its chosen set.

    Args:
        model: The model's name.
        origin: How it was made.
        findings: What the screen found on it.
        screened: The questions that the screen saw.
        test: Questions that it never saw.
        by_passage: Whether the questions have too few articles to be split by those.
        packages: What the study's command must name with `--include-package`.
    """
    base = _base(origin)
    real = {each.name: each.feature for each in findings.features if each.feature}
    # The library's feature of a name that the base has would only replace it.
    present = [name for name, each in real.items() if each.reference in base.features]
    fileless = [name for name, each in real.items() if not each.reference]
    usable = {name: each for name, each in real.items() if name not in (*present, *fileless)}

    promising = [each.name for each in findings.features if each.gains.verdict == PROMISING]
    names = [name for name in promising if name in usable]
    variants = {_plain(name): {name: usable[name]} for name in names or list(usable)[:1]}
    chosen = {name: usable[name] for name in findings.chosen.names if name in usable}
    if len(chosen) > 1:
        variants["chosen_set"] = chosen

    wanted = {*promising, *findings.chosen.names} if usable else set(real)
    reasons = {
        f"which {model} has already": present,
        "since a study needs each function in a .py file": fileless,
    }
    notes = [
        f"the study leaves out {listed(left_out)}, {reason}."
        for reason, some in reasons.items()
        if (left_out := [name for name in some if name in wanted])
    ]
    if not usable:
        notes.append("no feature is left for a study.")
    elif not test:
        variants = {}
        notes.append("there is no study, since too few passages are left to test it on.")

    parts: dict[str, Sequence[Question]] = {"dev": screened}
    if not origin.config:
        split = seeded_split([example for _, example in screened], _SHARES, 0, by_passage)
        parts = {name: [screened[place] for place in places] for name, places in split.items()}
    return StudyPlan(model, base, bool(names), variants, parts | {"test": test}, packages, notes)


def _base(origin: Origin) -> _Base:
    if config := origin.config:
        is_narrow = config["model"].get("text_field_embedder", {}).get("fusion") == "narrow"
        needs_room = is_narrow and len(config["dataset_reader"]["token_indexers"]) == 1
        return _Base(
            "trains the screened model's own config",
            json.dumps(config, indent=2).replace("\n", "\n  ") + _PROJECT * needs_room,
            [],
            origin.features,
        )
    if origin.shipped:
        start = FIRST_STAGES.get(origin.shipped, origin.shipped)
        part = f", the first stage of {origin.shipped}," * (start != origin.shipped)
        return _Base(
            f"fine-tunes {start}{part} on the screened questions",
            f"(import {_shipped('fine_tune.jsonnet')})",
            [f"fine_tune_from: '{start}'", "trainer+: { optimizer+: { new_lr: 0.01 } }"],
            origin.features,
        )
    text = origin.settings
    annotator = {"type": "spacy", "pipeline": text.pipeline}
    reading = {"tokenizer": text.tokenizer, "annotator": annotator, **vars(text.normalization)}
    return _Base(
        "trains a small BiDAF (not the screened model) on the screened questions",
        f"(import {_shipped('studies/own_data.jsonnet')}).base{_PROJECT}",
        [] if text == TextSettings() else [f"dataset_reader+: {json.dumps(reading)}"],
        frozenset(),
    )


def _shipped(name: str) -> str:
    return json.dumps(str((STARTER / "training_config" / name).resolve()))


def _plain(name: str) -> str:
    return name.replace(":", "_").replace(".", "_")
