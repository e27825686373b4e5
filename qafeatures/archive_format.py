"""What qafeatures adds to a run folder and its archive, and the version of that format."""

import hashlib
import json
import os
from collections.abc import Iterable
from pathlib import Path

from qafeatures import __version__
from qafeatures.errors import SetupError, refuse_newer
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


def check_links(folder: Path, description: str, others: Iterable[Path] = ()) -> None:
    """A model's files are copied into exports and new runs, so none may be a link to the user's.

    In the Hugging Face cache every file is a link, to where its `description` lies too.
    """
    tops = folder / ASSETS, folder / "vocabulary"
    for path in (*tops, *(each for top in tops for each in top.rglob("*")), *others):
        target = path.resolve()
        beside = target.is_file() and target.parent == (folder / description).resolve().parent
        if not (beside or target.is_relative_to(folder.resolve())):
            raise SetupError(
                f"{path} is a link to {target}, outside the model. If that is meant, put the file "
                "itself there."
            )
