"""Installing PyTorch, the rest of the extra `train` and AllenNLP, without breaking other packages.

The requirements come from the installed package's own metadata. Asking an index for
`qafeatures[train]` could fetch another version, or a stranger's package of that name.
"""

import importlib.metadata
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion

from qafeatures.errors import UserError
from qafeatures.install.installer import (
    install,
    installed_version,
    is_offline,
    is_reachable,
    planned_versions,
)
from qafeatures.install.wheels import build_patched_wheels, read_patches

EXTRA = "train"
TORCH_INDEXES = "https://download.pytorch.org/whl"
#: PyTorch's CUDA builds, in the order of preference: the index's name (None for the default), the
#: oldest driver that runs it, and its lowest and highest compute capability.
_CUDA_BUILDS = [(None, 580, 7.5, 99), ("cu126", 525, 5.0, 9.0), ("cu128", 570, 7.5, 12.1)]
_TRIAL = "from qafeatures.models.hardware import usable_gpus; raise SystemExit(not usable_gpus())"

#: An installed package, as "name version", and one of its requirements.
Need = tuple[str, Requirement]


def has_training_stack() -> bool:
    """Whether the extra's requirements are met, and the patched wheels are installed."""
    return all(map(_is_met, _our_requirements())) and all(p.is_installed() for p in read_patches())


def install_training_stack(gpu: bool = False) -> None:
    """Install what is absent or out of range, and leave the rest as it is.

    Args:
        gpu: Take PyTorch's default build even on a machine that has no GPU.

    Raises:
        UserError: The install failed, or would break another package in the environment.
    """
    wanted = _our_requirements()
    needs = _needs_of_other_packages(wanted)
    patches = [patch for patch in read_patches() if not patch.is_installed()]
    with tempfile.TemporaryDirectory() as scratch:
        wheels = [str(wheel) for wheel in build_patched_wheels(patches, Path(scratch))]
        (torch,) = (each for each in wanted if each.name == "torch")
        if not _is_met(torch):
            _install_from_torch_index(_constrained([torch], needs, Path(scratch)), gpu)
        arguments = [*_constrained(wanted, needs, Path(scratch)), *wheels]
        if install(*arguments):
            return
        if not planned_versions(*arguments):  # no choice of versions suits every package
            _refuse_to_break(needs, planned_versions(*map(str, wanted), *wheels))
    if is_offline():
        raise UserError(
            f"the wheels at hand lack part of the extra `{EXTRA}`. On a connected machine, run "
            f'`pip wheel ".[{EXTRA}]" -w wheels` in the clone, and carry that folder over.'
        )
    raise UserError(
        f"could not install the extra `{EXTRA}`. Mend the cause given above, then run this "
        "command again. For a machine with no network, see docs/tasks/install.md."
    )


def _our_requirements() -> list[Requirement]:
    """The extra's, and the package's own, which installing the extra must not break."""
    try:
        return list(_applicable(importlib.metadata.requires("qafeatures"), EXTRA))
    except importlib.metadata.PackageNotFoundError:
        raise UserError(
            "qafeatures is not installed in this environment. Run `pip install .` in its clone."
        ) from None


def _applicable(declared: Iterable[str] | None, extra: str = "") -> Iterator[Requirement]:
    """The declared requirements that hold on this machine, without their markers."""
    for line in declared or ():
        with suppress(InvalidRequirement):  # which old packages have, and installers pass over
            requirement = Requirement(line)
            if not requirement.marker or requirement.marker.evaluate({"extra": extra}):
                requirement.marker = None
                yield requirement


def _is_met(requirement: Requirement) -> bool:
    version = installed_version(requirement.name)
    with suppress(InvalidVersion):
        return bool(version) and requirement.specifier.contains(version, prereleases=True)
    return False


def _needs_of_other_packages(wanted: list[Requirement]) -> list[Need]:
    """The version ranges that the user's other packages require, and that are met now.

    An installer keeps the packages that it is asked for consistent with each other, but would
    break any other. Those that `wanted` leads to are therefore left out here.
    """
    others = {
        canonicalize_name(each.name or ""): each for each in importlib.metadata.distributions()
    }
    for name in "qafeatures", *(patch.name for patch in read_patches()):
        others.pop(canonicalize_name(name), None)
    pending = list(wanted)
    while pending:
        if ours := others.pop(canonicalize_name(pending.pop().name), None):
            pending += _applicable(ours.requires)
    return [
        (f"{package.name} {package.version}", requirement)
        for package in others.values()
        for requirement in _applicable(package.requires)
        if requirement.specifier and _is_met(requirement)
    ]


def _constrained(wanted: list[Requirement], needs: list[Need], folder: Path) -> list[str]:
    """The installer's arguments for `wanted` within `needs`. They name files in `folder`."""
    limits = {f"{requirement.name}{requirement.specifier}" for _, requirement in needs}
    (folder / "constraints.txt").write_text("\n".join(sorted(limits)), encoding="utf-8")
    # On uv's command line, these constraints would replace the user's own.
    lines = ["--constraint constraints.txt", *map(str, wanted)]
    (folder / "requirements.txt").write_text("\n".join(lines), encoding="utf-8")
    return ["-r", str(folder / "requirements.txt")]


def _refuse_to_break(needs: list[Need], planned: dict[str, str]) -> None:
    """Name the packages that the `planned` versions would break, if there are any."""
    versions = {canonicalize_name(name): version for name, version in planned.items()}
    conflicts = [
        f"{package} needs {requirement}, but training would bring {version}"
        for package, requirement in needs
        if (version := versions.get(canonicalize_name(requirement.name)))
        and not requirement.specifier.contains(version, prereleases=True)
    ]
    if conflicts:
        raise UserError(
            f"stopped before breaking other packages in this environment: {'; '.join(conflicts)}. "
            "Upgrade or uninstall them and run this command again, or train in a new environment."
        )


def _install_from_torch_index(arguments: list[str], gpu: bool) -> None:
    """Where this installs nothing, PyTorch comes with the rest, in its default build."""
    if index := os.environ.get("TORCH_INDEX_URL"):
        if not install("--index-url", index, *arguments):
            raise UserError(
                "could not install PyTorch from TORCH_INDEX_URL. Mend the cause given above, "
                "or unset that variable, then run this command again."
            )
    elif (build := _suited_build(gpu)) and not is_offline():
        index = f"{TORCH_INDEXES}/{build}"
        if is_reachable(f"{index}/torch/") and install("--index-url", index, *arguments):
            print(
                f"  Took PyTorch's {build} build. For another, see docs/tasks/install.md.",
                flush=True,
            )
        else:
            print(f"  PyTorch's {build} build is out of reach, so taking the default.", flush=True)


def _suited_build(gpu: bool) -> str | None:
    """The name of PyTorch's index for this machine, or None for the default build."""
    if sys.platform != "linux":  # elsewhere the default build has no CUDA libraries
        return None
    if shutil.which("nvidia-smi"):
        return _build_for_gpus()
    return None if gpu else "cpu"


def _build_for_gpus() -> str | None:
    """The first build that suits every card, or "cpu". If no card is listed, it is the default."""
    # Each field is asked for alone, since an old driver rejects a query that has `compute_cap`.
    drivers, capabilities = _ask_nvidia_smi("driver_version"), _ask_nvidia_smi("compute_cap")
    for build, oldest, lowest, highest in _CUDA_BUILDS:
        runs = all(driver >= oldest for driver in drivers)
        if runs and all(lowest <= capability <= highest for capability in capabilities):
            return build
    return "cpu"


def _ask_nvidia_smi(field: str) -> list[float]:
    """Each card's value of `field`, a version number, as far as its second part."""
    command = ["nvidia-smi", f"--query-gpu={field}", "--format=csv,noheader"]
    listing = subprocess.run(command, capture_output=True, text=True).stdout
    return [float(value) for value in re.findall(r"^\d+\.\d+", listing, re.MULTILINE)]


def try_gpus() -> None:
    """Say whether training will use a GPU, and if not, what to do. The trial prints the cause."""
    if not shutil.which("nvidia-smi"):
        return
    print("Trying the GPU ...", flush=True)
    if not subprocess.run([sys.executable, "-P", "-c", _TRIAL]).returncode:
        print("Training will use it.")
    elif (build := _build_for_gpus()) == "cpu":
        print("You can train on the CPU. PyTorch needs driver 525, and a card from 2014 or later.")
    else:
        print(
            f"You can train on the CPU. PyTorch's {build or 'default'} build suits this machine: "
            "if you have another, run `pip uninstall torch torchvision`, then this command again."
        )
