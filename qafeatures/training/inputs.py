"""The files that a config reads, known by their content so that a run's key holds anywhere.

A run also records their hashes, and resumes from a checkpoint only if they are unchanged.
"""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from qafeatures.archive_format import ASSETS
from qafeatures.errors import SetupError, UserError
from qafeatures.files import content_hash, write_text
from qafeatures.models.encoders.source import encoder_files
from qafeatures.models.vector_files import SPACY_PREFIX
from qafeatures.runtime.manifest import TRAINING_CONFIG, TRAINING_WEIGHTS
from qafeatures.text.pipelines import pipeline_directory
from qafeatures.training.fine_tuning import FINE_TUNE_KEY, find_starting_point

Config = dict[str, Any]

#: How AllenNLP and this package end the names of keys that hold a path.
_PATH_KEYS = ("_path", "_file", "directory")
_ENCODER_KEY = "model.encoder.name"
_ROLES = {
    "train_data_path": "train",
    "validation_data_path": "validation",
    FINE_TUNE_KEY: "fine_tune_from",
    "model.text_field_embedder.token_embedders.tokens.pretrained_file": "vectors",
}


@dataclass
class ConfigFiles:
    """The files that a config reads, each under its role, such as "train"."""

    #: The config with each path replaced by its role, as in "<train>".
    portable: Config = field(default_factory=dict)
    paths: dict[str, Path] = field(default_factory=dict)
    #: Why a role has no path.
    faults: list[str] = field(default_factory=list)

    def add_encoder(self, name: str, download: bool) -> None:
        """Add the files of the pretrained encoder `name`, fetching them first if `download`."""
        try:
            self.paths |= {
                f"encoder/{n}": file for n, file in encoder_files(name, download).items()
            }
        except UserError as error:
            self.faults.append(str(error))

    def missing(self) -> Iterator[str]:
        """A message for each input that is not on this machine."""
        yield from self.faults
        for role, path in self.paths.items():
            if not path.exists():
                yield f"{path} ({role}) does not exist."


def find_inputs(config: Config, download: bool = False) -> ConfigFiles:
    """Find every file that a config names.

    Args:
        config: The whole config.
        download: Fetch an encoder that is named on the hub, if it is not here yet.
    """
    inputs = ConfigFiles()

    def visit(value: Any, key: str) -> Any:
        if isinstance(value, dict):
            return {name: visit(each, f"{key}.{name}".lstrip(".")) for name, each in value.items()}
        if isinstance(value, list):
            return [visit(each, f"{key}.{index}") for index, each in enumerate(value)]
        if key == _ENCODER_KEY and isinstance(value, str):
            if not config.get(FINE_TUNE_KEY):  # or else the archive has the encoder
                inputs.add_encoder(value, download)
            return "<encoder>"
        if not (isinstance(value, str) and _is_path(key, value)):
            return value
        role = _ROLES.get(key, key)
        try:
            inputs.paths[role] = _starting_point(value) if key == FINE_TUNE_KEY else _locate(value)
        except UserError as error:
            inputs.faults.append(str(error))
        return f"<{role}>"

    inputs.portable = visit(config, "")
    return inputs


def _is_path(key: str, value: str) -> bool:
    if key.endswith(("annotator.pipeline", "reader.tokenizer")):
        if value.startswith("blank:"):
            return False
        # A package's name means the same on every machine.
        return Path(value).exists() or not value.isidentifier()
    return (key in _ROLES or key.endswith(_PATH_KEYS)) and value != "" and "://" not in value


def _starting_point(value: str) -> Path:
    """An export is known by what it trains from, so that a new model card changes no run's key."""
    path = find_starting_point(value)
    return (path / TRAINING_CONFIG).parent if (path / TRAINING_CONFIG).exists() else path


def _locate(value: str) -> Path:
    if value.startswith(SPACY_PREFIX):
        return pipeline_directory(value.removeprefix(SPACY_PREFIX)) / "vocab"
    return Path(value)


INPUTS_FILE = "inputs.json"
#: What fine-tuning reads from a run folder. Its logs and a user's own files may change.
_MODEL_PARTS = ("best.th", "weights.th", "vocabulary", ASSETS, Path(TRAINING_WEIGHTS).name)


def check_inputs(config: dict[str, Any], run: Path) -> dict[str, str]:
    """Hash each file that the config reads, and refuse to resume `run` if one has changed.

    The result maps each file's role to its hash. Runs of format 1 recorded none, so always pass.
    """
    paths = find_inputs(config).paths
    paths.pop("test_data_path", None)
    if config.get(FINE_TUNE_KEY):
        paths.pop("vectors", None)
        if (source := paths[FINE_TUNE_KEY]).is_dir():
            del paths[FINE_TUNE_KEY]
            paths |= {f"{FINE_TUNE_KEY}/{part}": source / part for part in _MODEL_PARTS}
    hashes = {
        role: content_hash(path)
        for role, path in paths.items()
        # Neither a pipe, which reading would empty, nor a folder that the run itself writes to.
        if (path.is_file() or path.is_dir()) and not _overlap(path, run)
    }
    if any(run.glob("model_state_*.th")):
        before = _recorded(run)
        if changed := [r for r, digest in hashes.items() if before.get(r, digest) != digest]:
            raise SetupError(
                f"{' and '.join(f'{paths[role]} ({role})' for role in changed)} changed after the "
                f"run in {run} began. Put back what it began with, or train in a new folder."
            )
    return hashes


def record_inputs(hashes: dict[str, str], run: Path) -> None:
    """Store the hashes from `check_inputs` in the run's folder."""
    write_text(run / INPUTS_FILE, json.dumps(hashes, indent=2) + "\n")


def _recorded(run: Path) -> dict[str, str]:
    try:
        return json.loads((run / INPUTS_FILE).read_text(encoding="utf-8"))
    except FileNotFoundError:
        return {}
    except ValueError:
        raise SetupError(
            f"{run / INPUTS_FILE} is damaged. Delete it, if the run's files have not changed."
        ) from None


def _overlap(path: Path, run: Path) -> bool:
    path, run = path.resolve(), run.resolve()
    return run.is_relative_to(path) or path == run / "vocabulary"
