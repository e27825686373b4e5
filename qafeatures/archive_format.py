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
#: The folder of an export that holds its corrections, each with assets of its own.
CORRECTIONS = "corrections"


def asset_path(run: str | os.PathLike[str], name: str) -> Path:
    """Where a run folder or an export keeps the asset of this name."""
    return Path(run) / ASSETS / name


def gazetteer_path(run: str | os.PathLike[str], entries_file: str) -> Path:
    """Where a model keeps its copy of that list."""
    name = hashlib.sha256(entries_file.encode()).hexdigest()[:16]
    return asset_path(run, f"gazetteer-{name}.json")


def write_format(run: str | os.PathLike[str]) -> None:
    """Stamp a run folder with this format and this release."""
    stamp = {"format_version": FORMAT_VERSION, "qafeatures": __version__}
    write_text(asset_path(run, "format.json"), json.dumps(stamp) + "\n")


def check_format(run: str | os.PathLike[str]) -> None:
    """Refuse a model of a newer format. A folder with no stamp is a run that is just starting."""
    if (path := asset_path(run, "format.json")).exists():
        refuse_newer("This model", json.loads(path.read_bytes()), FORMAT_VERSION)


def check_links(folder: Path, description: str, others: Iterable[Path] = ()) -> None:
    """Refuse a model that holds a link to a file outside it, since its files are copied into
    exports and new runs, which would then hold one of the user's.

    Args:
        folder: The model's folder.
        description: The name of its config or manifest. In the Hugging Face cache every file is a
            link, so links into the folder where this one really lies are allowed.
        others: Files to check beside the assets and the vocabulary.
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
