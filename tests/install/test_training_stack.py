import importlib.metadata
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from qafeatures.errors import UserError
from qafeatures.install import training_stack
from tests.install.wheels import write_package, write_wheel

DECLARED = [
    "numpy<3,>=2",
    'torch>=2.11; extra == "train"',
    'setuptools<80.9; extra == "train"',
    'ruff; extra == "test"',
]
PYTORCH = ("torch>=2.11",)
EVERYTHING = ("numpy<3,>=2", *PYTORCH, "setuptools<80.9")


@pytest.fixture
def machine(monkeypatch, tmp_path, server):
    """Linux with no GPU and no PyTorch, where the CPU index answers. Installs are only recorded."""
    state = SimpleNamespace(versions={"numpy": "2.1"}, installs=[], offline=False, broken=None)

    def install(*arguments):
        *options, _, file = arguments
        arguments = (*options, *Path(file).read_text().splitlines()[1:])  # after the constraints
        state.installs.append(arguments)
        if state.broken in arguments:
            return False
        if f"{server}/cpu" in arguments:
            state.versions["torch"] = "2.12.0+cpu"
        return True

    for build in "cpu", "cu126", "cu128":
        (tmp_path / build / "torch").mkdir(parents=True)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("TORCH_INDEX_URL", raising=False)
    monkeypatch.setattr(sys, "platform", "linux")
    monkeypatch.setattr(importlib.metadata, "requires", lambda _: DECLARED)
    monkeypatch.setattr(training_stack, "TORCH_INDEXES", server)
    monkeypatch.setattr(training_stack, "install", install)
    monkeypatch.setattr(training_stack, "planned_versions", lambda *_: {})
    monkeypatch.setattr(training_stack, "read_patches", list)
    monkeypatch.setattr(importlib.metadata, "distributions", list)
    monkeypatch.setattr(training_stack, "is_offline", lambda: state.offline)
    monkeypatch.setattr(training_stack, "installed_version", lambda n: state.versions.get(n, ""))
    return state


def give_gpus(folder, drivers, capabilities):
    """A stand-in for `nvidia-smi`. Given no capabilities, it rejects them as driver 470 does."""
    refusal = """echo 'Field "compute_cap" is not a valid field to query.'; exit 2"""
    (folder / "nvidia-smi").write_text(
        "#!/bin/sh\n"
        'case "$1" in\n'
        f"*compute_cap*) {f'printf {capabilities!r}' if capabilities else refusal} ;;\n"
        f"*) printf {drivers!r} ;;\n"
        "esac\n"
    )
    (folder / "nvidia-smi").chmod(0o755)


@pytest.mark.parametrize(
    ("drivers", "capabilities", "build"),
    [
        ("550.54.15", "8.0", "cu126"),
        ("580.65.06\n580.65.06", "8.6\n7.0", "cu126"),
        ("570.86.10", "12.0", "cu128"),
        ("580.65.06", "12.0", None),
        ("510.47.03", "8.0", "cpu"),
        ("580.65.06", "3.7", "cpu"),
        ("470.256.02", None, "cpu"),
        ("550.54.15", "[N/A]", "cu126"),
        ("No devices were found", "No devices were found", None),
    ],
)
def test_the_build_suits_the_driver_and_every_card(
    machine, server, tmp_path, drivers, capabilities, build
):
    give_gpus(tmp_path, drivers, capabilities)
    training_stack.install_training_stack()
    first = ("--index-url", f"{server}/{build}", *PYTORCH) if build else EVERYTHING
    assert machine.installs[0] == first


def test_a_gpu_that_fails_its_trial_gets_the_build_that_suits(tmp_path, monkeypatch, capsys):
    give_gpus(tmp_path, "550.54.15", "8.0")
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(training_stack, "_TRIAL", "raise SystemExit(1)")
    training_stack.try_gpus()
    assert "train on the CPU. PyTorch's cu126 build suits" in capsys.readouterr().out


def test_the_stack_is_lacking_while_a_package_is_absent_or_out_of_range(machine):
    assert not training_stack.has_training_stack()
    machine.versions |= {"torch": "2.15.0.dev1+cu130", "setuptools": "81"}
    assert not training_stack.has_training_stack()
    machine.versions["setuptools"] = "80.8"
    assert training_stack.has_training_stack()


def test_without_a_gpu_the_cpu_build_is_taken_first(machine, server):
    training_stack.install_training_stack()
    assert machine.installs == [
        ("--index-url", f"{server}/cpu", *PYTORCH),
        EVERYTHING,
    ]


@pytest.mark.parametrize("reason", ["a GPU", "--gpu", "no answer", "macOS"])
def test_the_default_build_is_taken_otherwise(machine, tmp_path, monkeypatch, reason):
    if reason == "a GPU":
        give_gpus(tmp_path, "580.65.06", "9.0")
    if reason == "no answer":
        (tmp_path / "cpu" / "torch").rmdir()
    if reason == "macOS":
        monkeypatch.setattr(sys, "platform", "darwin")
    training_stack.install_training_stack(gpu=reason == "--gpu")
    assert machine.installs == [EVERYTHING]


def test_a_cpu_index_that_answers_but_fails_gives_way_to_the_default(machine, server):
    machine.broken = f"{server}/cpu"
    training_stack.install_training_stack()
    assert machine.installs[1:] == [EVERYTHING]


@pytest.mark.parametrize("version", ["2.11.0", "2.11.0+cpu"])
def test_an_installed_torch_is_kept(machine, version):
    machine.versions["torch"] = version
    training_stack.install_training_stack()
    assert machine.installs == [EVERYTHING]


def test_a_named_index_is_obeyed_and_never_replaced(machine, monkeypatch):
    monkeypatch.setenv("TORCH_INDEX_URL", "file:///rocm")
    machine.broken = "file:///rocm"
    with pytest.raises(UserError, match="TORCH_INDEX_URL"):
        training_stack.install_training_stack()
    assert machine.installs == [("--index-url", "file:///rocm", *PYTORCH)]


def test_offline_no_index_is_asked_and_missing_wheels_name_the_extra(machine, monkeypatch):
    monkeypatch.setattr(training_stack, "is_reachable", pytest.fail)
    machine.offline, machine.broken = True, PYTORCH[0]
    with pytest.raises(UserError, match=r'pip wheel "\.\[train\]"'):
        training_stack.install_training_stack()
    assert machine.installs == [EVERYTHING]


@pytest.fixture
def shared_site(site, tmp_path, monkeypatch):
    """Training needs version 5 of `toy_models`, and the installed version 4 pins `toy_pieces`."""
    torch_version = importlib.metadata.version("torch")
    write_package(site, "toy_models", "4.0", "toy_pieces<2")
    write_package(site, "toy_pieces", "1.0")
    write_wheel(tmp_path, "toy_pieces", "2.0")
    for version in "5.0", "5.9":
        write_wheel(tmp_path, "toy_models", version, "toy_pieces>=2")
    write_wheel(tmp_path, "torch", torch_version)
    write_package(site, "torch", torch_version)
    monkeypatch.setattr(importlib.metadata, "requires", lambda _: ["torch", "toy_models>=5"])
    monkeypatch.setattr(training_stack, "read_patches", list)
    return site


def test_an_upgrade_stays_within_what_the_users_packages_need(shared_site):
    needs = "toy_models<5.5", "toy_pieces<1", "absent<1", 'toy_pieces<2; extra == "old"', "bad>=1.*"
    write_package(shared_site, "toy_search", "3.0", *needs)
    training_stack.install_training_stack()
    assert (shared_site / "toy_models-5.0.dist-info").exists()
    assert (shared_site / "toy_pieces-2.0.dist-info").exists()


@pytest.mark.parametrize(("need", "brought"), [("toy_models<5", "5.9"), ("toy_pieces==1.0", "2.0")])
def test_it_stops_before_breaking_a_package_of_the_users(shared_site, need, brought):
    write_package(shared_site, "toy_search", "3.0", need)
    before = sorted(shared_site.glob("toy*"))
    with pytest.raises(UserError, match=f"toy_search 3.0 needs {need}, but .* bring {brought}"):
        training_stack.install_training_stack()
    assert sorted(shared_site.glob("toy*")) == before
