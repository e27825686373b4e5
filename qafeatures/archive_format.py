"""What qafeatures adds to a run folder and its archive, and the version of that format."""

import hashlib
import json
import os
from pathlib import Path

from qafeatures import __version__
from qafeatures.errors import refuse_newer
from qafeatures.files import write_text

FORMAT_VERSION = 2
#: The folder that a config names in `include_in_archive`.
ASSETS = "assets"


def asset_path(run: str | os.PathLike[str], name: str) -> Path:
    return Path(run) / ASSETS / name


def gazetteer_path(run: str | os.PathLike[str], entries_file: str) -> Path:
    """Where a model keeps its copy of that list."""
    name = hashlib.sha256(entries_file.encode()).hexdigest()[:16]
    return asset_path(run, f"gazetteer-{name}.json")


def write_format(run: str | os.PathLike[str]) -> None:
    stamp = {"format_version": FORMAT_VERSION, "qafeatures": __version__}
    write_text(asset_path(run, "format.json"), json.dumps(stamp) + "\n")


def check_format(run: str | os.PathLike[str]) -> None:
    """A folder with no stamp is a run that is just starting."""
    if (path := asset_path(run, "format.json")).exists():
        refuse_newer("This model", json.loads(path.read_bytes()), FORMAT_VERSION)
