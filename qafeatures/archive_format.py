"""What qafeatures adds to a run folder and its archive, and the version of that format."""

import json
import os
from pathlib import Path

from qafeatures import __version__
from qafeatures.errors import SetupError
from qafeatures.files import write_text

FORMAT_VERSION = 2
#: The folder that a config names in `include_in_archive`.
ASSETS = "assets"


def asset_path(run: str | os.PathLike[str], name: str) -> Path:
    return Path(run) / ASSETS / name


def write_format(run: str | os.PathLike[str]) -> None:
    stamp = {"format_version": FORMAT_VERSION, "qafeatures": __version__}
    write_text(asset_path(run, "format.json"), json.dumps(stamp) + "\n")


def check_format(run: str | os.PathLike[str]) -> None:
    """Refuse a later format. A folder with no stamp is a run that is just starting."""
    path = asset_path(run, "format.json")
    if not path.exists():
        return
    stamp = json.loads(path.read_text(encoding="utf-8"))
    if stamp["format_version"] > FORMAT_VERSION:
        raise SetupError(
            f"This model has format {stamp['format_version']}, from qafeatures "
            f"{stamp['qafeatures']}, and qafeatures {__version__} reads formats up to "
            f"{FORMAT_VERSION}. Upgrade qafeatures."
        )
