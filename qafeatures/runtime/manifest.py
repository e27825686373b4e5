"""An exported reader's folder, and the file that describes it. See docs/tasks/trained-models.md."""

import json
import shutil
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, Field

from qafeatures import __version__
from qafeatures.archive_format import ASSETS, check_links
from qafeatures.errors import SetupError, refuse_newer
from qafeatures.files import write_text
from qafeatures.runtime.shipped import READERS

FORMAT_VERSION = 2
MANIFEST_FILE = "reader.json"
#: Each namespace's tokens, in the order of their ids.
VOCABULARY_FILE = "vocabulary.json"
READ_GRAPH, END_GRAPH, FEATURES_GRAPH = "read.onnx", "end_logits.onnx", "features.onnx"
#: An encoder's vector for each piece, and its tokenizer, among the assets.
PIECE_TABLE, PIECE_TOKENIZER = "pieces.npy", "encoder/pieces.json"
#: Where those vectors are int8, what each row is multiplied by.
PIECE_SCALES = "piece_scales.npy"
#: What only fine-tuning reads, where the export has kept it.
TRAINING_CONFIG, TRAINING_WEIGHTS = "training/config.json", "training/weights.npz"
#: The two large parts that an export may have: see `part_path`.
SECOND_STAGE, COMPACT_VECTORS = "second_stage", "compact_vectors.npz"

Config = dict[str, Any]


class LinkedVectors(BaseModel):
    """Word vectors that come from an installed spaCy pipeline."""

    pipeline: str
    sha256: str
    #: Whether the export answers from a compact copy, so that only fine-tuning needs the pipeline.
    compact: bool = False


class SecondStage(BaseModel):
    """What the encoder behind a word-level reader reads, and how much its vote counts."""

    #: The rest of the vote is the first stage's.
    weight: float = Field(default=0.65, gt=0, le=1)
    #: It reads the likeliest sentences, until they hold this share of the start's probability.
    coverage: float = Field(default=0.99, gt=0, le=1)
    #: It reads no more words than this.
    most_words: int = Field(default=120, ge=1)
    #: It reads nothing if the first stage gives one span more than this probability.
    skip_above: float = Field(default=1, gt=0, le=1)
    #: Whether the answer is the span with the best expected F1, in place of the likeliest span.
    by_overlap: bool = False


class TextKeys(BaseModel):
    """The dataset reader's keys of the same names."""

    tokenizer: str | None
    annotator: Config
    layers: list[str]
    lowercase: bool
    drop_punctuation: bool
    token_indexers: dict[str, Config]

    @property
    def precomputed(self) -> list[str]:
        """The names of the features whose values must come with each question."""
        indexers = (keys.get("indexer", keys) for keys in self.token_indexers.values())
        return [keys["name"] for keys in indexers if keys.get("type") == "precomputed"]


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
    second_stage: SecondStage | None = None

    @property
    def abstains(self) -> bool:
        """Whether the network itself may abstain at its default threshold."""
        return self.null_token and self.no_answer_threshold < 1

    def write(self, folder: Path, **changes: object) -> None:
        """Store it in an export's folder, in today's format, with some keys changed."""
        changes |= {"format_version": FORMAT_VERSION, "qafeatures": __version__}
        text = self.model_copy(update=changes).model_dump_json(indent=2)
        write_text(folder / MANIFEST_FILE, text + "\n")


def is_export(folder: Path) -> bool:
    """Whether the folder holds an exported reader."""
    return (folder / MANIFEST_FILE).is_file()


def read_manifest(folder: Path) -> ExportManifest:
    """An export's manifest. Raises SetupError if it is damaged, or of a newer format."""
    try:
        stored = json.loads((folder / MANIFEST_FILE).read_bytes())
        refuse_newer(f"The reader in {folder}", stored, FORMAT_VERSION)
        return ExportManifest.model_validate(stored)
    except (FileNotFoundError, ValueError, KeyError, TypeError) as error:
        raise damaged(folder / MANIFEST_FILE, error) from None


def read_namespaces(folder: Path) -> dict[str, list[str]]:
    """An export's vocabulary: each namespace's tokens, in the order of their ids."""
    try:
        return json.loads((folder / VOCABULARY_FILE).read_bytes())
    except (OSError, ValueError) as error:
        raise damaged(folder / VOCABULARY_FILE, error) from None


def part_path(export: Path, name: str) -> Path:
    """Where an export's `SECOND_STAGE` or `COMPACT_VECTORS` lies. Shipped readers share them."""
    is_shipped = export.resolve().parent == READERS.resolve()
    return (READERS / "shared" if is_shipped else export) / name


def stages_of(export: Path) -> list[tuple[Path, ExportManifest]]:
    """The folder and the manifest of an export, and then those of its second stage, if any."""
    stages = [(export, manifest := read_manifest(export))]
    if manifest.second_stage:
        stages.append((inner := part_path(export, SECOND_STAGE), read_manifest(inner)))
    return stages


def copy_export(export: Path, target: Path) -> None:
    """Copy an export, without its calibration, its card, or anything else in its folder.

    The copy of a shipped reader has the shared parts too, so no later release can change it.
    """
    names = MANIFEST_FILE, VOCABULARY_FILE, "*.onnx*", TRAINING_CONFIG, TRAINING_WEIGHTS
    parts = [x for name in (*names, f"{ASSETS}/**/*") for x in export.glob(name) if x.is_file()]
    check_links(export, MANIFEST_FILE, [*parts, export / SECOND_STAGE, export / COMPACT_VECTORS])
    for part in parts:
        (copy := target / part.relative_to(export)).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(part, copy)
    manifest = read_manifest(export)
    if isinstance(manifest.vectors, LinkedVectors) and manifest.vectors.compact:
        shutil.copyfile(part_path(export, COMPACT_VECTORS), target / COMPACT_VECTORS)
    if manifest.second_stage:
        copy_export(part_path(export, SECOND_STAGE), target / SECOND_STAGE)


def damaged(path: Path, error: Exception) -> SetupError:
    """The error to raise for a file of an export that could not be read."""
    cause = str(error).strip().partition("\n")[0][:200]
    return SetupError(
        f"{path} is missing or damaged ({cause}). Copy the reader's whole folder again, "
        "or export it again."
    )
