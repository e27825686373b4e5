"""Finding a spaCy pipeline by name or path."""

import importlib.util
from pathlib import Path

import spacy

from qafeatures.errors import MissingPiece

_COMMANDS = {"en_core_web_sm": "qafeatures setup", "en_core_web_lg": "qafeatures setup --vectors"}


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
    command = _COMMANDS.get(name, f"python -m spacy download {name}")
    raise MissingPiece(f"The spaCy pipeline {name} is not installed. Run `{command}`.")


def pipeline_version(name: str) -> str:
    meta = spacy.util.load_meta(pipeline_directory(name) / "meta.json")
    return f"{meta['lang']}_{meta['name']} {meta['version']}"
