"""Installing spaCy's English pipelines, each as an ordinary Python package."""

import subprocess
import sys
import zipfile
from pathlib import Path

from qafeatures.errors import UserError
from qafeatures.install.packages import installed_version, pip_install
from qafeatures.install.sources import conda_forge_package, find_unpacked, use_makers

SMALL = "en_core_web_sm"
LARGE = "en_core_web_lg"
# Tags and vectors change between releases, and scores with them.
VERSION = "3.8.0"


def has_pipeline(name: str) -> bool:
    return installed_version(name) == VERSION


def install_pipeline(name: str, source: str) -> None:
    from spacy import about

    if use_makers(source, about.__download_url__.removesuffix("/download")):
        command = [sys.executable, "-m", "spacy", "download", "--direct", f"{name}-{VERSION}"]
        if subprocess.run([*command, "--no-deps"]).returncode:
            raise UserError(
                f"spaCy could not download {name}. Run this command again, "
                "or add `--source conda-forge`."
            )
        return
    by_hand = f"`pip install` the {name} {VERSION} wheel from https://spacy.io/models/en"
    with conda_forge_package(f"spacy-model-{name}={VERSION}", by_hand) as folder:
        pip_install(name, str(pack_wheel(folder, name)))


def pack_wheel(folder: Path, name: str) -> Path:
    """Zip a pipeline unpacked below `folder` into the wheel that it came from, for pip to own."""
    metadata = find_unpacked(folder, f"{name}-{VERSION}.dist-info")
    wheel = folder / f"{name}-{VERSION}-py3-none-any.whl"
    with zipfile.ZipFile(wheel, "w", strict_timestamps=False) as archive:
        for part in (metadata.with_name(name), metadata):
            for path in sorted(part.rglob("*")):
                archive.write(path, path.relative_to(metadata.parent))
    return wheel
