"""Where language data comes from: its makers, or conda-forge where only mirrors answer."""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from qafeatures.errors import UserError

SOURCES = ("auto", "makers", "conda-forge")
PROBE_SECONDS = 5


def answers(url: str) -> bool:
    """Ask first, since behind a firewall that drops packets a downloader waits for minutes."""
    import requests

    try:
        return requests.head(url, timeout=PROBE_SECONDS).ok
    except requests.RequestException:
        return False


def use_makers(source: str, url: str) -> bool:
    """Whether to download from the makers, whose site has `url`."""
    if source != "auto":
        return source == "makers"
    if not answers(url):
        print("  The makers' site does not answer, so trying conda-forge.", flush=True)
        return False
    return True


@contextmanager
def conda_forge_package(spec: str, by_hand: str) -> Iterator[Path]:
    """Yield a temporary folder somewhere below which the package `spec` lies unpacked.

    `by_hand` tells a user who has neither micromamba nor conda what else to do.
    """
    program = shutil.which("micromamba") or shutil.which("conda")
    if program is None:
        raise UserError(
            f"fetching {spec} from conda-forge needs micromamba or conda on PATH. "
            f"Install one and run this command again, or {by_hand}."
        )
    print(f"  Fetching {spec} with {Path(program).name} ...", flush=True)
    with tempfile.TemporaryDirectory(prefix="qafeatures-") as folder:
        cache = Path(folder, "packages")
        command = [program, "create", "--yes", "--quiet", "--download-only", "--no-deps"]
        command += ["--prefix", str(Path(folder, "unused"))]
        command += ["--override-channels", "--channel", "conda-forge", spec]
        if subprocess.run(command, env={**os.environ, "CONDA_PKGS_DIRS": str(cache)}).returncode:
            raise UserError(
                f"{Path(program).name} could not fetch {spec} from conda-forge. Check the "
                f"connection and the free disk space and run this command again, or {by_hand}."
            )
        yield cache


def find_unpacked(folder: Path, pattern: str) -> Path:
    """The first path below `folder` that matches `pattern`."""
    for path in folder.rglob(pattern):
        return path
    raise UserError(f"conda-forge's package holds no {pattern}. Try `--source makers`.")
