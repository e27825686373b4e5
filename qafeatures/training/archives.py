"""Opening an archive or a run folder that anyone may have made. Every command does it here."""

import gzip
import json
import pickle
import shutil
import tarfile
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from allennlp.common.params import Params, remove_keys_from_params
from allennlp.data import DataLoader, DatasetReader, Vocabulary
from allennlp.evaluation import Evaluator
from allennlp.models import Model
from allennlp.models.archival import CONFIG_NAME, get_weights_path

from qafeatures.archive_format import check_format, check_links
from qafeatures.data.reader import SHARED_KEYS
from qafeatures.data.trust import check_classes
from qafeatures.errors import SetupError
from qafeatures.packages import plugins
from qafeatures.runtime.trust import check_keys
from qafeatures.training.checkpointer import check_weights

Config = dict[str, Any]

_VOCABULARY = "vocabulary"
_DAMAGE = (tarfile.TarError, EOFError, KeyError, ValueError, zlib.error, gzip.BadGzipFile)


@dataclass(frozen=True)
class StoredModel:
    """A run folder, or an unpacked archive, with the config that it was trained by."""

    folder: Path
    config: Config

    def check_code(
        self,
        config: Config,
        included: Sequence[str],
        scoring: bool = False,
        working_folder: bool = True,
    ) -> None:
        """Raise SetupError if loading the model would run code that the user has not allowed.

        Args:
            config: What it will be loaded with: its own config, with the user's changes.
            included: The packages that the user has named for it.
            scoring: Whether it is for `evaluate`, which also builds a data loader and an evaluator.
            working_folder: Whether the working folder's plugin file counts.
        """
        if not isinstance(stored := self.config.get("dataset_reader"), dict):
            raise SetupError(f"This model's {CONFIG_NAME} has no dataset_reader object.")
        named = [*plugins(self.folder, working_folder), *included]
        check_keys([keys for keys, _ in _built(self.config, scoring)], self.folder, named, included)
        for keys, base in _built(config, scoring):
            check_classes(keys, base, named)
        # An evaluation reader takes these from the stored config, whatever the user changed.
        reader = config.get("validation_dataset_reader")
        if isinstance(reader, dict) and reader.get("evaluation"):
            inherited = {key: stored[key] for key in SHARED_KEYS if key in stored}
            check_classes(inherited | reader, DatasetReader, named)


def _built(config: Config, scoring: bool) -> list[tuple[Any, type]]:
    """The keys that AllenNLP builds something from, in its order."""
    model = Params({"model": config.get("model")}).duplicate()
    remove_keys_from_params(model)
    vocabulary = config.get(_VOCABULARY)
    parts: list[tuple[Any, type]] = [
        (config.get("dataset_reader"), DatasetReader),
        (config.get("validation_dataset_reader"), DatasetReader),
        (vocabulary.get("type") if isinstance(vocabulary, dict) else None, Vocabulary),
        (model.as_dict(quiet=True)["model"], Model),
    ]
    if scoring:
        loader = config.get("validation_data_loader")
        parts.append((config.get("evaluation"), Evaluator))
        parts.append((config.get("data_loader") if loader is None else loader, DataLoader))
    return parts


def open_model(place: Path, scratch: Path, weights: str | None = None) -> StoredModel:
    """Check that a stored model is whole, and holds no pickled code and no link to outside it.

    Args:
        place: An archive or a run folder.
        scratch: An empty folder, into which an archive is unpacked.
        weights: A file of weights to use in place of the model's own.
    """
    folder = place if place.is_dir() else _unpack(place, scratch)
    weights = weights or get_weights_path(folder)
    needed = Path(weights).is_file(), (folder / CONFIG_NAME).is_file()
    if not (all(needed) and (folder / _VOCABULARY).is_dir()):
        raise SetupError(f"{place} holds no trained model. Name a model.tar.gz or its run folder.")
    check_links(folder, CONFIG_NAME)
    check_format(folder)
    check_weights(weights)
    try:
        torch.load(weights, map_location="meta", weights_only=True)
    except pickle.UnpicklingError:
        raise SetupError(f"The weights of {place} hold pickled code, which is not run.") from None
    try:  # AllenNLP would read it as jsonnet, which can take in any file or environment variable
        config = json.loads((folder / CONFIG_NAME).read_text(encoding="utf-8"))
        if not isinstance(config["model"], dict):
            raise TypeError("its model must be an object")
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise SetupError(
            f"The {CONFIG_NAME} of {place} is not the plain JSON that training writes ({error})."
        ) from None
    return StoredModel(folder, config)


def _unpack(archive: Path, folder: Path) -> Path:
    """Only files, and only inside `folder`. Python before 3.11.4 has no filter that does that."""
    try:
        with tarfile.open(archive) as packed:
            for member in packed:
                target = (folder / member.name).resolve()
                plain = member.isdir() or member.isfile() or member.islnk()
                if not (plain and target.is_relative_to(folder.resolve())):
                    raise SetupError(f"{archive} is not a model archive: it holds {member.name!r}.")
                if member.size > shutil.disk_usage(folder).free:
                    raise SetupError(f"{archive} does not fit in {folder.parent}. Set TMPDIR.")
                if content := packed.extractfile(member):
                    target.parent.mkdir(parents=True, exist_ok=True)
                    with target.open("wb") as file:
                        shutil.copyfileobj(content, file)
    except _DAMAGE as error:
        raise SetupError(
            f"{archive} is not a whole model archive ({' '.join(str(error).split())}). Copy it "
            "again, or have its run write it again with `allennlp train --recover`."
        ) from None
    return folder
