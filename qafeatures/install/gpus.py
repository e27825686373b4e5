"""Which build of PyTorch suits this machine's NVIDIA GPUs, and whether the installed one does."""

import re
import shutil
import subprocess
import sys

#: Each build's index, or None for the default; the oldest driver; the compute capabilities.
_BUILDS = [(None, 580, 7.5, 99), ("cu126", 525, 5.0, 9.0), ("cu128", 570, 7.5, 12.1)]
_TRIAL = "from qafeatures.models.hardware import usable_gpus; raise SystemExit(not usable_gpus())"


def has_driver() -> bool:
    return shutil.which("nvidia-smi") is not None


def build_for_gpus() -> str | None:
    """The first that suits every card, or "cpu". The default if the cards cannot be listed."""
    command = ["nvidia-smi", "--query-gpu=driver_version,compute_cap", "--format=csv,noheader"]
    listing = subprocess.run(command, capture_output=True, text=True).stdout
    cards = re.findall(r"^(\d+)[\d.]*, (\d+\.\d+)$", listing, re.MULTILINE)
    for build, oldest, least, most in _BUILDS:
        if all(int(driver) >= oldest and least <= float(card) <= most for driver, card in cards):
            return build
    return "cpu"


def try_gpus() -> None:
    """Say whether training will use a GPU, and if not, what to do. The trial gives the cause."""
    if not has_driver():
        return
    print("Trying the GPU ...", flush=True)
    if not subprocess.run([sys.executable, "-P", "-c", _TRIAL]).returncode:
        print("Training will use it.")
    elif (build := build_for_gpus()) == "cpu":
        print("You can train on the CPU. PyTorch needs driver 525, and a card from 2014 or later.")
    else:
        print(
            f"You can train on the CPU. PyTorch's {build or 'default'} build suits this machine: "
            "if you have another, run `pip uninstall torch torchvision`, then this command again."
        )
