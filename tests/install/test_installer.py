import os
import sys
from types import SimpleNamespace

import pytest

from qafeatures.errors import UserError
from qafeatures.install import installer


@pytest.fixture
def machine(monkeypatch):
    """An environment with pip and uv, whose commands are recorded and not run."""
    monkeypatch.setattr(sys, "dont_write_bytecode", False)
    state = SimpleNamespace(modules={"pip", "uv"}, settings={}, failing=set(), ran=[], env=None)

    def run(command, env):
        program = command[2] if command[1] == "-m" else command[0]
        state.ran.append(program)
        state.env, state.command = env, command
        return SimpleNamespace(returncode=int(program in state.failing))

    monkeypatch.setattr(installer, "find_spec", lambda name: name in state.modules)
    monkeypatch.setattr(installer, "pip_settings", lambda: state.settings)
    monkeypatch.setattr(installer, "subprocess", SimpleNamespace(run=run))
    return state


def test_pips_settings_are_read_with_its_precedence(tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.startswith("PIP_")]:
        monkeypatch.delenv(name)
    (tmp_path / "pip.conf").write_text(
        "[install]\nindex-url = file:///b?k=v\ntimeout = 2\n"
        "[global]\nindex-url = file:///a\nfind-links =\n  one\n  two\n"
        "[download]\nplatform = other\n"
    )
    monkeypatch.setenv("PIP_CONFIG_FILE", str(tmp_path / "pip.conf"))
    monkeypatch.setenv("PIP_TIMEOUT", "3")
    settings = installer.pip_settings()
    assert (settings["index-url"], settings["timeout"]) == ("file:///b?k=v", "3")
    assert settings["find-links"].split() == ["one", "two"]
    assert "platform" not in settings


def test_uv_is_told_pips_settings(machine):
    machine.settings = {
        "index-url": "file:///mirror",
        "extra-index-url": "\nfile:///a\nfile:///b",
        "find-links": "one two",
        "progress-bar": "off",
    }
    assert installer.install("toy")
    assert machine.ran == ["uv"]
    assert machine.env["UV_INDEX_URL"] == "file:///mirror"
    assert machine.env["UV_EXTRA_INDEX_URL"] == "file:///a file:///b"
    assert machine.env["UV_FIND_LINKS"] == "one,two"


@pytest.mark.parametrize("setting", ["no-index", "proxy", "only-binary", "target"])
def test_a_setting_that_uv_would_miss_leaves_the_work_to_pip(machine, setting):
    machine.settings = {setting: "1"}
    assert installer.install("toy")
    assert machine.ran == ["pip"]


def test_a_lone_wheel_is_left_to_pip(machine):
    """Under `--require-hashes`, uv refuses a constraints file that pip accepts."""
    assert installer.install("--no-deps", "toy")
    assert machine.ran == ["pip"]


def test_uv_compiles_where_python_would_keep_no_bytecode(machine, monkeypatch):
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    assert installer.install("toy") and "--compile-bytecode" in machine.command


def test_pip_tries_what_uv_could_not_do(machine):
    machine.failing = {"uv"}
    assert installer.install("toy")
    assert machine.ran == ["uv", "pip"]
    machine.failing = {"uv", "pip"}
    assert not installer.install("toy")


def test_without_pip_the_uv_on_path_installs_into_this_environment(machine, tmp_path, monkeypatch):
    machine.modules = set()
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(UserError, match="ensurepip"):
        installer.install("toy")
    (tmp_path / "uv").touch(0o755)
    assert installer.install("toy")
    uv = str(tmp_path / "uv")
    assert machine.command == [uv, "pip", "install", "--python", sys.executable, "toy"]


@pytest.mark.parametrize(("value", "offline"), [("1", True), ("True", True), ("no", False)])
def test_offline_means_no_index(machine, value, offline):
    assert not installer.is_offline()
    machine.settings = {"no-index": value}
    assert installer.is_offline() == offline
