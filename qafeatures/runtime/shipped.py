"""The readers that come with the package."""

from pathlib import Path

from qafeatures.runtime.manifest import READERS, LinkedVectors, read_manifest

NAMES = ("squad1", "squad2")
DEFAULT = NAMES[0]


def reader_path(name: str | Path) -> Path:
    """A shipped reader's folder, or else the path. Write ./squad1 for a folder of that name."""
    return READERS / name if name in NAMES else Path(name).expanduser()


def check_vectors() -> None:
    """Raise MissingPiece unless the readers' word vectors are installed, and are the right ones."""
    from qafeatures.runtime.word_network import check_link

    for name in NAMES:
        if isinstance(vectors := read_manifest(reader_path(name)).vectors, LinkedVectors):
            check_link(vectors)
