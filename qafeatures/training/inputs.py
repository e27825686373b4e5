"""The files that a config reads, known by their content so that a run's key holds anywhere."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from qafeatures.errors import UserError
from qafeatures.models.encoders.source import encoder_files
from qafeatures.models.vectors.files import SPACY_PREFIX
from qafeatures.runtime.manifest import TRAINING_CONFIG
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
class Inputs:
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


def find_inputs(config: Config, download: bool = False) -> Inputs:
    """Find every file that a config names.

    Args:
        config: The whole config.
        download: Fetch an encoder that is named on the hub, if it is not here yet.
    """
    inputs = Inputs()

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
