"""From whatever names a reader to one that is ready to answer."""

import hashlib
import importlib.util
import os
import sys
import uuid
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from qafeatures import __version__
from qafeatures.errors import MissingPiece
from qafeatures.files import content_hash, looks_like_a_path
from qafeatures.runtime.manifest import ExportManifest, is_export, stages_of
from qafeatures.runtime.shipped import NAMES, reader_path

if TYPE_CHECKING:
    from qafeatures.runtime.reader import Reader


def load_for_command(model: str, threads: int | None, packages: Sequence[str] = ()) -> "Reader":
    """`load_reader` for a command, which also keeps spaCy from importing PyTorch if it can."""
    if needs_no_torch(model):
        import_spacy_alone()
    return load_reader(model, threads, packages)


def import_spacy_alone() -> None:
    """Import spaCy with PyTorch hidden. It would otherwise import that too, which takes longer than
    all the rest of a command's start."""
    if "torch" not in sys.modules:
        sys.modules["torch"] = None  # type: ignore[assignment]
        try:
            importlib.import_module("spacy")
        finally:
            del sys.modules["torch"]


def load_reader(
    model: str | os.PathLike[str],
    threads: int | None = None,
    packages: Sequence[str] = (),
    device: object = None,
) -> "Reader":
    """Open a reader, and export it first if it is not an export yet.

    Args:
        model: A shipped reader's name, an export, an archive, a run folder or a checkpoint.
        threads: How many threads answer.
        packages: The packages and the files of features whose code it may run. It may also run
            that of the home folder's plugins, and what this user trained or exported here.
        device: For calls written for transformers' pipeline. It can only be the CPU.
    """
    from qafeatures.runtime.calls import check_device
    from qafeatures.runtime.reader import Reader

    check_device(device)
    folder = reader_path(model if isinstance(model, str) else Path(model))
    if is_export(folder):
        return Reader(folder, threads, packages)
    if not folder.exists() and os.fspath(model) in NAMES:
        raise MissingPiece(
            f"{model} is no file or folder. For the shipped reader, give its name as a string."
        )
    if not folder.exists() and looks_like_a_path(os.fspath(model)):
        raise MissingPiece(f"{model} is no file or folder. Check the path.")
    if not all(map(importlib.util.find_spec, ("allennlp", "onnxscript"))):
        raise MissingPiece(
            f"{model} is neither a shipped reader ({', '.join(NAMES)}) nor a folder from "
            "`qafeatures export`. An archive, a run folder or a Hugging Face checkpoint needs the "
            "training stack: run `qafeatures setup`."
        )
    from qafeatures.training.export.cache import exported

    return Reader(exported(os.fspath(model), packages), threads, packages)


def reader_key(reader: "Reader") -> str:
    """A hash that changes whenever the reader's answers may: of its folder, and of any code and
    data files that it takes from elsewhere. If the folder has gone, no key is given twice."""
    files = content_hash(reader.folder) if reader.folder.exists() else uuid.uuid4().hex
    parts = __version__, files, reader.provenance
    return hashlib.sha256(repr(parts).encode()).hexdigest()


def needs_no_torch(model: str) -> bool:
    """Whether the model is sure to answer without PyTorch. A user's own spaCy pipeline may not."""
    if not is_export(folder := reader_path(model)):
        return False
    return all(_is_light(manifest) for _, manifest in stages_of(folder))


def _is_light(manifest: ExportManifest) -> bool:
    text = manifest.text
    pipelines = {text.tokenizer or "", text.annotator.get("pipeline", "")} - {"", "en_core_web_sm"}
    return not manifest.own.modules and all(name.startswith("blank:") for name in pipelines)
