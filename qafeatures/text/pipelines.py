"""Finding a spaCy pipeline by name or path, and knowing it by its content."""

import functools
import importlib.util
from dataclasses import dataclass
from pathlib import Path

import spacy
from spacy.language import Language

from qafeatures.errors import MissingPiece
from qafeatures.files import content_hash

#: As in "blank:de": a language's rules for tokens, which come with spaCy, and no components.
BLANK_PREFIX = "blank:"
_COMMANDS = {"en_core_web_sm": "qafeatures setup", "en_core_web_lg": "qafeatures setup --reader"}


@dataclass(frozen=True)
class Pipeline:
    """A spaCy pipeline's folder, and a hash of its files.

    The hash identifies it in caches, since a retrained pipeline may keep its name and version.
    """

    directory: Path
    digest: str

    @classmethod
    def find(cls, name: str) -> "Pipeline":
        """The installed pipeline of that name, or the one in that folder."""
        directory = pipeline_directory(name).resolve()
        files = sorted(path for path in directory.rglob("*") if path.is_file())
        stamps = tuple((path, path.stat().st_size, path.stat().st_ctime_ns) for path in files)
        return cls(directory, _digest(directory, stamps))

    def load(self, parser: bool = False) -> Language:
        """Loads it, with or without its parser, once for the whole process."""
        return _load(self, parser)


@functools.cache
def _load(pipeline: Pipeline, parser: bool) -> Language:
    return spacy.load(pipeline.directory, exclude=["senter"] if parser else ["parser", "senter"])


@functools.cache
def _digest(directory: Path, stamps: tuple[tuple[Path, int, int], ...]) -> str:
    return content_hash(directory)


def pipeline_directory(name: str) -> Path:
    """The folder that holds the pipeline's `config.cfg`, without loading it."""
    folder = Path(name)
    if name.isidentifier() and not (folder / "meta.json").exists():
        spec = importlib.util.find_spec(name)
        folder = Path(spec.origin).parent if spec and spec.origin else folder
    # A package keeps its data one level down.
    for config in (folder / "config.cfg", *sorted(folder.glob("*/config.cfg"))):
        if config.exists() and (folder / "meta.json").exists():
            return config.parent
    if not name.isidentifier():
        raise MissingPiece(f"There is no spaCy pipeline in the folder {name}. Check the path.")
    raise MissingPiece(
        f"The spaCy pipeline {name} is not installed. Run `{install_command(name)}`."
    )


def install_command(name: str) -> str:
    """The shell command that installs the pipeline."""
    return _COMMANDS.get(name, f"python -m spacy download {name}")
