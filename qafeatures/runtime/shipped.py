"""The readers that come with the package. Every command imports this, so it imports little."""

from pathlib import Path

READERS = Path(__file__).parents[1] / "readers"
#: Each of these is another shipped reader with a second stage, and gives that reader's name.
FIRST_STAGES = {"squad1-plus": "squad1", "squad2-plus": "squad2"}
NAMES = (*FIRST_STAGES, *FIRST_STAGES.values())
DEFAULT = "squad1-plus"


def reader_path(name: str | Path) -> Path:
    """A shipped reader's folder, or else the path. Write ./squad1 for a folder of that name."""
    return READERS / name if name in NAMES else Path(name).expanduser()


def check_vectors() -> None:
    """Raise MissingPiece unless squad1's and squad2's word vectors are installed, unchanged."""
    from qafeatures.runtime.manifest import LinkedVectors, read_manifest
    from qafeatures.runtime.word_network import check_link

    for name in FIRST_STAGES.values():
        if isinstance(vectors := read_manifest(reader_path(name)).vectors, LinkedVectors):
            check_link(vectors)
