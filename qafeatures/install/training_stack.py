"""Installing the extra `train`, with the build of PyTorch that suits the machine.

The requirements come from the installed package's own metadata. Asking an index for
`qafeatures[train]` could fetch another version, or a stranger's package of that name.
"""

import importlib.metadata
import os
import sys

from packaging.requirements import Requirement

from qafeatures.errors import UserError
from qafeatures.install.gpus import build_for_gpus, has_driver
from qafeatures.install.installer import install, is_offline
from qafeatures.install.packages import installed_version
from qafeatures.install.sources import answers

EXTRA = "train"
TORCH_PACKAGES = ("torch", "torchvision")
TORCH_INDEXES = "https://download.pytorch.org/whl"


def requirements() -> list[Requirement]:
    """The extra's, and the package's own, which installing the extra must not break."""
    try:
        declared = map(Requirement, importlib.metadata.requires("qafeatures") or ())
    except importlib.metadata.PackageNotFoundError:
        raise UserError(
            "qafeatures is not installed in this environment. Run `pip install .` in its clone."
        ) from None
    wanted = [one for one in declared if not one.marker or one.marker.evaluate({"extra": EXTRA})]
    for requirement in wanted:
        requirement.marker = None
    return wanted


def has_training_stack() -> bool:
    return all(map(_is_met, requirements()))


def install_training_stack(gpu: bool = False) -> None:
    """`gpu` asks for PyTorch's default build even on a machine that has no GPU."""
    pytorch = [one for one in requirements() if one.name in TORCH_PACKAGES]
    if not all(map(_is_met, pytorch)):
        _install_from_torch_index(pytorch, gpu)
    if install(*_keeping_pytorch(requirements())):
        return
    if is_offline():
        raise UserError(
            f"the wheels at hand lack part of the extra `{EXTRA}`. On a connected machine, run "
            f'`pip wheel ".[{EXTRA}]" -w wheels` in the clone, and carry that folder over.'
        )
    raise UserError(
        f"could not install the extra `{EXTRA}`. Mend the cause given above, then run this "
        "command again. For a machine with no network, see docs/install.md."
    )


def _install_from_torch_index(pytorch: list[Requirement], gpu: bool) -> None:
    """Where this installs nothing, PyTorch comes with the rest, in its default build."""
    wanted = _keeping_pytorch(pytorch)
    if index := os.environ.get("TORCH_INDEX_URL"):
        if not install("--index-url", index, *wanted):
            raise UserError(
                "could not install PyTorch from TORCH_INDEX_URL. Mend the cause given above, "
                "or unset that variable, then run this command again."
            )
    elif (build := _suited_build(gpu)) and not is_offline():
        index = f"{TORCH_INDEXES}/{build}"
        if answers(f"{index}/torch/") and install("--index-url", index, *wanted):
            print(f"  Took PyTorch's {build} build. For another, see docs/install.md.", flush=True)
        else:
            print(f"  PyTorch's {build} build is out of reach, so taking the default.", flush=True)


def _suited_build(gpu: bool) -> str | None:
    """The name of PyTorch's index for this machine, or None for the default build."""
    if sys.platform != "linux":  # elsewhere the default build has no CUDA libraries
        return None
    if version := installed_version("torch"):
        return version.partition("+")[2] or None
    return build_for_gpus() if has_driver() else None if gpu else "cpu"


def _keeping_pytorch(wanted: list[Requirement]) -> list[str]:
    """Pin a PyTorch that will do, lest the newest torchvision bring another in its place."""
    return [
        f"torch=={installed_version('torch')}" if one.name == "torch" and _is_met(one) else str(one)
        for one in wanted
    ]


def _is_met(requirement: Requirement) -> bool:
    version = installed_version(requirement.name)
    return bool(version) and requirement.specifier.contains(version, prereleases=True)
