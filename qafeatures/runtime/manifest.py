"""An exported reader's folder, and the file that describes it. See docs/tasks/export.md."""

import json
import shutil
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel

from qafeatures import __version__
from qafeatures.archive_format import ASSETS, check_links
from qafeatures.errors import SetupError, refuse_newer

FORMAT_VERSION = 1
MANIFEST_FILE = "reader.json"
#: Each namespace's tokens, in the order of their ids.
VOCABULARY_FILE = "vocabulary.json"
READ_GRAPH, END_GRAPH, FEATURES_GRAPH = "read.onnx", "end_logits.onnx", "features.onnx"
#: An encoder's vector for each piece, and its tokenizer, among the assets.
PIECE_TABLE, PIECE_TOKENIZER = "pieces.npy", "encoder/pieces.json"
#: What only fine-tuning reads, where the export has kept it.
TRAINING_CONFIG, TRAINING_WEIGHTS = "training/config.json", "training/weights.npz"

Config = dict[str, Any]


class LinkedVectors(BaseModel):
    """Word vectors that stay in an installed spaCy pipeline."""

    pipeline: str
    sha256: str


class TextKeys(BaseModel):
    """The dataset reader's keys of the same names."""

    tokenizer: str | None
    annotator: Config
    layers: list[str]
    lowercase: bool
    drop_punctuation: bool
    token_indexers: dict[str, Config]


class OwnCode(BaseModel):
    """The user's classes that run outside the graphs, and so need their modules."""

    modules: list[str] = []
    features: list[str] = []
    annotator: bool = False


class ExportManifest(BaseModel):
    """The contents of an export's reader.json."""

    format_version: int = FORMAT_VERSION
    qafeatures: str = __version__
    #: What the network reads: word vectors, or an encoder's pieces.
    kind: Literal["words", "pieces"]
    int8: bool
    text: TextKeys
    own: OwnCode
    #: Linked, or the namespace of a table among the assets, or None if the graph has its own.
    vectors: LinkedVectors | str | None
    null_token: bool
    conditional_end: bool
    no_answer_threshold: float
    decoder: Config
    window_size: int
    window_overlap: int

    @property
    def abstains(self) -> bool:
        """Whether the network itself may abstain at its default threshold."""
        return self.null_token and self.no_answer_threshold < 1


def is_export(folder: Path) -> bool:
    """Whether the folder holds an exported reader."""
    return (folder / MANIFEST_FILE).is_file()


def read_manifest(folder: Path) -> ExportManifest:
    """An export's manifest. Raises SetupError if it is damaged, or of a newer format."""
    try:
        stored = json.loads((folder / MANIFEST_FILE).read_bytes())
        refuse_newer(f"The reader in {folder}", stored, FORMAT_VERSION)
        return ExportManifest.model_validate(stored)
    except (ValueError, KeyError, TypeError) as error:
        raise damaged(folder / MANIFEST_FILE, error) from None


def read_namespaces(folder: Path) -> dict[str, list[str]]:
    """An export's vocabulary: each namespace's tokens, in the order of their ids."""
    try:
        return json.loads((folder / VOCABULARY_FILE).read_bytes())
    except (OSError, ValueError) as error:
        raise damaged(folder / VOCABULARY_FILE, error) from None


def copy_export(export: Path, target: Path) -> None:
    """Copy an export, without its calibration, its card, or anything else in its folder."""
    names = MANIFEST_FILE, VOCABULARY_FILE, "*.onnx*", TRAINING_CONFIG, TRAINING_WEIGHTS
    parts = [x for name in (*names, f"{ASSETS}/**/*") for x in export.glob(name) if x.is_file()]
    check_links(export, MANIFEST_FILE, parts)
    for part in parts:
        (copy := target / part.relative_to(export)).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(part, copy)


def damaged(path: Path, error: Exception) -> SetupError:
    """The error to raise for a file of an export that could not be read."""
    cause = str(error).strip().partition("\n")[0][:200]
    return SetupError(
        f"{path} is missing or damaged ({cause}). Copy the reader's whole folder again, "
        "or export it again."
    )
