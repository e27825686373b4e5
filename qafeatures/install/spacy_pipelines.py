"""Installing spaCy's English pipelines, each as an ordinary Python package."""

import zipfile
from pathlib import Path

from qafeatures.errors import UserError
from qafeatures.install.installer import install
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
        if not install("--no-deps", f"{about.__download_url__}/{name}-{VERSION}/{_wheel(name)}"):
            raise UserError(
                f"could not download {name} from its makers. Run this command again, "
                "or add `--source conda-forge`."
            )
        return
    by_hand = f"`pip install` the {name} {VERSION} wheel from https://spacy.io/models/en"
    with conda_forge_package(f"spacy-model-{name}={VERSION}", by_hand) as folder:
        pip_install(name, "--no-cache-dir", str(pack_wheel(folder, name)))


def pack_wheel(folder: Path, name: str) -> Path:
    """Zip a pipeline unpacked below `folder` into the wheel that it came from, for pip to own."""
    metadata = find_unpacked(folder, f"{name}-{VERSION}.dist-info")
    wheel = folder / _wheel(name)
    with zipfile.ZipFile(wheel, "w", strict_timestamps=False) as archive:
        for part in (metadata.with_name(name), metadata):
            for path in sorted(part.rglob("*")):
                archive.write(path, path.relative_to(metadata.parent))
    return wheel


def _wheel(name: str) -> str:
    return f"{name}-{VERSION}-py3-none-any.whl"
