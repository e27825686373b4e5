"""What `fine_tune_from` may name, each brought into the form of a run folder."""

import shutil
from pathlib import Path

import numpy as np
import torch
from allennlp.models.archival import CONFIG_NAME

from qafeatures.archive_format import ASSETS, check_links
from qafeatures.data.own_code import restore_vocabulary
from qafeatures.errors import SetupError
from qafeatures.models.vectors.files import SPACY_PREFIX
from qafeatures.runtime.confidence.calibration import export_fingerprint
from qafeatures.runtime.manifest import (
    MANIFEST_FILE,
    TRAINING_CONFIG,
    TRAINING_WEIGHTS,
    VOCABULARY_FILE,
    LinkedVectors,
    damaged,
    is_export,
    read_manifest,
    read_namespaces,
)
from qafeatures.runtime.shipped import reader_path
from qafeatures.runtime.vector_tables import DAMAGE
from qafeatures.runtime.vectors import check_link
from qafeatures.training.archives import open_run


def find_starting_point(name: str) -> Path:
    """A run folder in the working folder comes before a shipped reader of the same name."""
    return Path(name) if (Path(name) / CONFIG_NAME).exists() else reader_path(name)


def as_run_folder(name: str, scratch: Path) -> Path:
    """`name` is a shipped reader, an export, an archive or a run folder."""
    path = find_starting_point(name)
    return open_run(_unpack_export(path, scratch) if is_export(path) else path, scratch).folder


def linked_vectors(name: str) -> str | None:
    """The `pretrained_file` of an export that holds no word vectors itself."""
    path = find_starting_point(name)
    if not (is_export(path) and isinstance(link := read_manifest(path).vectors, LinkedVectors)):
        return None
    check_link(link)
    return SPACY_PREFIX + link.pipeline


def _unpack_export(export: Path, folder: Path) -> Path:
    read_manifest(export)
    if not (export / TRAINING_CONFIG).exists():
        raise SetupError(
            f"{export} has no weights to train. Name the archive that it came from, or export "
            "that again with --trainable."
        )
    check_links(export, MANIFEST_FILE)
    namespaces = read_namespaces(export)
    if any(Path(name).name != name for name in namespaces):  # each becomes a file's name
        raise damaged(export / VOCABULARY_FILE, ValueError("a namespace is a path"))
    shutil.copyfile(export / TRAINING_CONFIG, folder / CONFIG_NAME)
    if (export / ASSETS).exists():
        shutil.copytree(export / ASSETS, folder / ASSETS)
    export_fingerprint(export).write(folder)
    restore_vocabulary(namespaces).save_to_files(str(folder / "vocabulary"))
    try:
        with np.load(export / TRAINING_WEIGHTS) as saved:
            weights = {name: torch.from_numpy(values) for name, values in saved.items()}
    except DAMAGE as error:
        raise damaged(export / TRAINING_WEIGHTS, error) from None
    widened = {name: w.float() if w.is_floating_point() else w for name, w in weights.items()}
    torch.save(widened, folder / "weights.th")
    return folder
