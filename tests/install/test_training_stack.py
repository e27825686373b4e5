import importlib.metadata
import sys
from types import SimpleNamespace

import pytest

from qafeatures.errors import UserError
from qafeatures.install import training_stack

DECLARED = [
    "numpy<3,>=2",
    'torch>=2.11; extra == "train"',
    'torchvision>=0.26; extra == "train"',
    'setuptools<80.9; extra == "train"',
    'ruff; extra == "test"',
]
PYTORCH = ("torch>=2.11", "torchvision>=0.26")
EVERYTHING = ("numpy<3,>=2", *PYTORCH, "setuptools<80.9")


@pytest.fixture
def machine(monkeypatch, tmp_path, server):
    """Linux with no GPU and no PyTorch, where the CPU index answers. Installs are only recorded."""
    state = SimpleNamespace(versions={"numpy": "2.1"}, installs=[], offline=False, broken=None)

    def install(*arguments):
        state.installs.append(arguments)
        if state.broken in arguments:
            return False
        if server in arguments:
            state.versions |= {"torch": "2.12.0+cpu", "torchvision": "0.27.0+cpu"}
        return True

    (tmp_path / "torch").mkdir()
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("TORCH_INDEX_URL", raising=False)
    monkeypatch.setattr(sys, "platform", "linux")
    monkeypatch.setattr(importlib.metadata, "requires", lambda _: DECLARED)
    monkeypatch.setattr(training_stack, "CPU_INDEX", server)
    monkeypatch.setattr(training_stack, "install", install)
    monkeypatch.setattr(training_stack, "is_offline", lambda: state.offline)
    monkeypatch.setattr(training_stack, "installed_version", lambda n: state.versions.get(n, ""))
    return state


def test_the_stack_is_lacking_while_a_package_is_absent_or_out_of_range(machine):
    assert not training_stack.has_training_stack()
    machine.versions |= {"torch": "2.15.0.dev1+cu130", "torchvision": "0.30", "setuptools": "81"}
    assert not training_stack.has_training_stack()
    machine.versions["setuptools"] = "80.8"
    assert training_stack.has_training_stack()


def test_without_a_gpu_the_cpu_build_is_taken_and_kept(machine, server):
    training_stack.install_training_stack()
    assert machine.installs == [
        ("--index-url", server, *PYTORCH),
        ("numpy<3,>=2", "torch==2.12.0+cpu", "torchvision>=0.26", "setuptools<80.9"),
    ]


@pytest.mark.parametrize("reason", ["a GPU", "--gpu", "no answer", "macOS"])
def test_the_default_build_is_taken_otherwise(machine, tmp_path, monkeypatch, reason):
    if reason == "a GPU":
        (tmp_path / "nvidia-smi").touch(0o755)
    if reason == "no answer":
        (tmp_path / "torch").rmdir()
    if reason == "macOS":
        monkeypatch.setattr(sys, "platform", "darwin")
    training_stack.install_training_stack(gpu=reason == "--gpu")
    assert machine.installs == [EVERYTHING]


def test_a_cpu_index_that_answers_but_fails_gives_way_to_the_default(machine, server):
    machine.broken = server
    training_stack.install_training_stack()
    assert machine.installs[1:] == [EVERYTHING]


@pytest.mark.parametrize("version", ["2.11.0", "2.11.0+cpu"])
def test_an_installed_torch_is_kept_and_gets_its_own_torchvision(machine, server, version):
    machine.versions["torch"] = version
    training_stack.install_training_stack()
    assert f"torch=={version}" in machine.installs[0]
    assert (server in machine.installs[0]) == version.endswith("+cpu")


def test_a_named_index_is_obeyed_and_never_replaced(machine, monkeypatch):
    monkeypatch.setenv("TORCH_INDEX_URL", "file:///rocm")
    machine.broken = "file:///rocm"
    with pytest.raises(UserError, match="TORCH_INDEX_URL"):
        training_stack.install_training_stack()
    assert machine.installs == [("--index-url", "file:///rocm", *PYTORCH)]


def test_offline_no_index_is_asked_and_missing_wheels_name_the_extra(machine, monkeypatch):
    monkeypatch.setattr(training_stack, "answers", pytest.fail)
    machine.offline, machine.broken = True, PYTORCH[0]
    with pytest.raises(UserError, match=r'pip wheel "\.\[train\]"'):
        training_stack.install_training_stack()
    assert machine.installs == [EVERYTHING]
