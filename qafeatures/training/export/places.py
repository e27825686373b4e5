"""Where the model that a user names lies on disk. Finding it takes no torch."""

import json
from contextlib import suppress
from pathlib import Path

from qafeatures.errors import MissingPiece, SetupError
from qafeatures.files import looks_like_a_path
from qafeatures.models.encoders.source import CONFIG_FILE, encoder_folder
from qafeatures.runtime.shipped import NAMES


def locate(name: str) -> Path:
    """An archive, a folder, or a hub model's folder, which is downloaded if need be."""
    path = Path(name).expanduser()
    if is_study(path):
        raise SetupError(f"{name} is a study. Choose a row with `qafeatures export --variant`.")
    if path.exists():
        return path
    if not looks_like_a_path(name):
        with suppress(MissingPiece):
            return encoder_folder(name, download=True)
    raise MissingPiece(
        f"{name} is no file or folder, no shipped reader ({', '.join(NAMES)}), and no checkpoint "
        "that the Hugging Face hub gave. Check the name."
    )


def is_study(path: Path) -> bool:
    """Whether the path is a study's folder."""
    return (path / "manifest.json").is_file()


def is_checkpoint(path: Path) -> bool:
    """Whether the path is a Hugging Face checkpoint. A run folder has a config.json too."""
    with suppress(OSError, ValueError):
        return "model_type" in json.loads((path / CONFIG_FILE).read_bytes())
    return False
