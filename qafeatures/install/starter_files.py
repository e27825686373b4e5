"""Copying the configs, the sample data and the plugin file into a user's folder.

They live once, at the repository's root, where a checkout finds them. `setup.py` copies them into
a wheel as `starter/`.
"""

from dataclasses import dataclass
from pathlib import Path

from qafeatures.errors import UserError
from qafeatures.files import atomic_path
from qafeatures.packages import PLUGIN_FILE

_IN_A_WHEEL = Path(__file__).with_name("starter")
STARTER = _IN_A_WHEEL if (_IN_A_WHEEL / PLUGIN_FILE).exists() else Path(__file__).parents[2]
FOLDERS = ("training_config", "sample_data")


@dataclass(frozen=True)
class CopyReport:
    """Paths relative to the user's folder, by what became of them."""

    written: list[Path]
    identical: list[Path]
    kept: list[Path]
    replaced: list[Path]


def copy_starter_files(target: Path, force: bool = False) -> CopyReport:
    """Copy the starter files that a folder lacks.

    Args:
        target: The user's folder, which is made if need be.
        force: Also replace the files that differ from the bundled ones.
    """
    if target.exists() and not target.is_dir():
        raise UserError(f"{target} is a file. Name a folder, new or existing.")
    contents = _bundled_files()
    contents[Path(PLUGIN_FILE)] = _with_our_plugin(target / PLUGIN_FILE)
    report = CopyReport([], [], [], [])
    for name, content in contents.items():
        path = target / name
        if path.exists() and path.read_bytes() == content:
            report.identical.append(name)
            continue
        # The plugin file is only ever added to, so writing it loses nothing.
        differs = path.exists() and name != Path(PLUGIN_FILE)
        if differs and not force:
            report.kept.append(name)
            continue
        with atomic_path(path) as partial:
            partial.write_bytes(content)
        (report.replaced if differs else report.written).append(name)
    return report


def _bundled_files() -> dict[Path, bytes]:
    contents = {}
    for folder in FOLDERS:
        if not (STARTER / folder).is_dir():
            raise UserError(f"this copy of qafeatures has no {folder}. Install it again.")
        for path in sorted((STARTER / folder).rglob("*")):
            if path.is_file() and path.suffix != ".pyc":
                contents[path.relative_to(STARTER)] = path.read_bytes()
    return contents


def _with_our_plugin(plugin_file: Path) -> bytes:
    """The user's list of plugins, if there is one, with ours in it."""
    ours = (STARTER / PLUGIN_FILE).read_bytes()
    theirs = plugin_file.read_bytes() if plugin_file.exists() else b""
    if ours.strip() in theirs.split():
        return theirs
    return b"".join(line + b"\n" for line in theirs.splitlines()) + ours
