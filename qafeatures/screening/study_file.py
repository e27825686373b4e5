"""The study file that trains a screen's survivors."""

import json
import tarfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from qafeatures.corpus import Example
from qafeatures.corpus.outputs import write_set
from qafeatures.corpus.record import Record
from qafeatures.corpus.splitting import seeded_split
from qafeatures.corpus.writing import squad_text
from qafeatures.errors import UserError
from qafeatures.install.starter_files import STARTER
from qafeatures.runtime.shipped import NAMES
from qafeatures.screening.screen import Screen
from qafeatures.screening.texts import TextSettings

STUDY_FILE = "study.jsonnet"
_MARK = "screen"
_SHARES = {"train": 60.0, "dev": 20.0, "test": 20.0}

_STUDY = """\
// From qafeatures "{mark}". {summary}
// Each row costs three trainings, so delete those that you do not want. --dry-run prices the rest.
local features = import {features};

{{
  description: {description},
  variants: [
{variants}
  ],
  seeds: 3,

{base}
}}
"""
_OWN_BASE = """\
  // The screened model's own config. For a verdict, add held_out: {{ test: PATH }}, with questions
  // that the screen never saw.
  base: {config}{fusion},"""
_SPLIT_BASE = """\
  // {what}, on the screened questions split by {unit}.
  // The screen saw the test part too, which flatters its winners. Fresh data is better.
  base: {config}{fusion} + {{
    train_data_path: {train},
    validation_data_path: {dev},{start}
  }},
  held_out: {{ test: {test} }},"""


def write_study(
    screen: Screen, model: str | None, gold: Sequence[tuple[Record, Example]], folder: Path
) -> None:
    """For the first model, which `model` names unless it was a file of predictions.

    Raises UserError, and writes nothing, if that would lose an edit.
    """
    first = screen.models[0]
    texts, base, taken = _base(model, screen, gold, folder)
    # The library's feature of a name that the base has would only replace it.
    real = {each.name: each.reference or "" for each in first.findings if each.reference}
    real = {name: reference for name, reference in real.items() if reference not in taken}
    if not real:
        raise UserError(f"no feature was screened that {first.name} lacks.")
    names = [each.name for each in first.survivors if each.name in real]
    summary = "These are the features that looked promising, the largest gain first."
    if not names:
        names, summary = list(real)[:1], "Nothing new looked promising, and this came nearest."
    rows = {_plain(name): [name] for name in names}
    if len(chosen := [name for name in first.choice.features if name in real]) > 1:
        rows["chosen_set"] = chosen

    def change(name: str) -> str:
        adder = "own" if ":" in real[name] else "built_in"
        free = "own_" * (name in taken) + _plain(name)
        renamed = f", name={json.dumps(free)}" if free != name else ""
        return f"features.{adder}({json.dumps(real[name])}{renamed})"

    texts[folder / STUDY_FILE] = _STUDY.format(
        mark=_MARK,
        summary=summary,
        features=_shipped("lib/features.libsonnet"),
        description=json.dumps(f"The survivors of a screen on {first.name}."),
        base=base,
        variants="\n".join(
            f"    {{ name: {json.dumps(row)}, change: {' + '.join(map(change, members))} }},"
            for row, members in rows.items()
        ),
    )
    write_set(texts, _MARK)


def _base(
    model: str | None, screen: Screen, gold: Sequence[tuple[Record, Example]], folder: Path
) -> tuple[dict[Path, str], str, frozenset[str]]:
    """The files that the base needs, its lines, and the names of its features."""
    screened, unit = screen.models[0].model, screen.unit
    # Without features this changes nothing. With them, it has room for any width.
    project = " + features.fusion('project')"
    if model and model not in NAMES and (config := _config_of(Path(model).expanduser())):
        is_narrow = config["model"]["text_field_embedder"].get("fusion") == "narrow"
        is_new = is_narrow and len(config["dataset_reader"]["token_indexers"]) == 1
        own = json.dumps(config, indent=2).replace("\n", "\n  ")
        return {}, _OWN_BASE.format(config=own, fusion=project * is_new), screened.features
    parts = seeded_split([each for _, each in gold], _SHARES, 0, by_passage=unit == "passage")
    paths = {name: folder.absolute() / "data" / f"{name}.json" for name in parts}
    texts = {paths[n]: squad_text([gold[i] for i in parts[n]], _MARK, n) for n in parts}
    text = screened.settings
    reading = {
        "tokenizer": text.tokenizer,
        "annotator": {"type": "spacy", "pipeline": text.pipeline},
    }
    reading |= vars(text.normalization)
    keys = {
        "what": "A small BiDAF, since the model's own training is not known",
        "config": f"(import {_shipped('studies/own_data.jsonnet')}).base",
        "fusion": project,
        "start": "" if text == TextSettings() else f"\n    dataset_reader+: {json.dumps(reading)},",
    }
    if model in NAMES:
        keys = {
            "what": f"Fine-tuning {model}",
            "config": f"(import {_shipped('fine_tune.jsonnet')})",
            "fusion": "",
            "start": f"\n    fine_tune_from: '{model}',",
        }
    quoted = {name: json.dumps(str(path)) for name, path in paths.items()}
    return (
        texts,
        _SPLIT_BASE.format(unit=unit, **keys, **quoted),
        screened.features if model in NAMES else frozenset(),
    )


def _config_of(place: Path) -> dict[str, Any] | None:
    """That of an archive or a run folder, if its data is still where it says."""
    with suppress(OSError, KeyError, ValueError, tarfile.TarError):
        if place.is_dir():
            config = json.loads((place / "config.json").read_bytes())
        else:
            with tarfile.open(place) as archive:
                config = json.load(archive.extractfile("config.json"))  # type: ignore[arg-type]
        if all(
            Path(config[key] or "?").is_file()
            for key in ("train_data_path", "validation_data_path")
        ):
            return config
    return None


def _shipped(name: str) -> str:
    return json.dumps(str((STARTER / "training_config" / name).resolve()))


def _plain(name: str) -> str:
    return name.replace(":", "_").replace(".", "_")
