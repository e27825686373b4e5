"""Installing Python packages into the running environment, without their dependencies."""

import importlib.metadata
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path

from qafeatures.errors import UserError
from qafeatures.install.installer import install

ALLENNLP_VERSION = "2.10.1"
ALLENNLP_WHEELS = {
    "allennlp": "d840f2cb285ded77f48fbe5c8f52fe955dc48d4462cae2baf4668eca10dd42fb",
    "allennlp-models": "2bd0f7f80e9b26182314e2b6534e6e8a414b2894db11065673aa7aca15554785",
}


def installed_version(name: str) -> str:
    """The version of an installed package, or "" without it. Nothing is imported."""
    try:
        return importlib.metadata.version(name)
    except importlib.metadata.PackageNotFoundError:
        return ""


def pip_install(what: str, *arguments: str) -> None:
    """Install with `--no-deps`. `what` names the package in an error."""
    if not install("--no-deps", "--quiet", *arguments):
        raise UserError(
            f"could not install {what}. Mend the cause given above, then run this command again."
        )


def install_by_hash(wheels: Mapping[str, str], version: str) -> None:
    """Install each named wheel at `version`, or none if one differs from its SHA-256."""
    lines = [f"{name}=={version} --hash=sha256:{digest}\n" for name, digest in wheels.items()]
    with tempfile.TemporaryDirectory() as folder:
        requirements = Path(folder, "requirements.txt")
        requirements.write_text("".join(lines), encoding="utf-8")
        pip_install(
            " and ".join(wheels), "--require-hashes", "--only-binary=:all:", "-r", str(requirements)
        )


def has_allennlp() -> bool:
    return all(installed_version(name) == ALLENNLP_VERSION for name in ALLENNLP_WHEELS)


def install_allennlp() -> None:
    install_by_hash(ALLENNLP_WHEELS, ALLENNLP_VERSION)


def check_torchvision() -> None:
    """pip pairs a CPU-only torch with the default torchvision, and AllenNLP then cannot start."""
    torch, vision = installed_version("torch"), installed_version("torchvision")
    if torch.partition("+")[2] == vision.partition("+")[2]:
        return
    if subprocess.run([sys.executable, "-c", "import torchvision"], capture_output=True).returncode:
        raise UserError(
            f"torchvision {vision} does not load with torch {torch}, and AllenNLP needs it. "
            "Reinstall both from the same index, as on https://pytorch.org/get-started/locally/"
        )
