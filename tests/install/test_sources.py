import socket

import pytest

from qafeatures.errors import UserError
from qafeatures.install import sources


def test_auto_prefers_makers_that_answer(server):
    assert sources.use_makers("auto", server)
    assert not sources.use_makers("auto", server + "blocked")


def test_a_named_source_is_obeyed(server):
    assert not sources.use_makers("conda-forge", server)
    assert sources.use_makers("makers", server + "blocked")


def test_auto_gives_up_on_makers_that_never_reply(monkeypatch, capsys):
    monkeypatch.setattr(sources, "PROBE_SECONDS", 0.05)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        assert not sources.use_makers("auto", f"http://127.0.0.1:{silent.getsockname()[1]}/")
    assert "trying conda-forge" in capsys.readouterr().out


def put_on_path(folder, monkeypatch, name, script):
    (folder / name).write_text(f"#!/bin/sh\nPATH=/usr/bin:/bin\n{script}\n")
    (folder / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(folder))


@pytest.mark.parametrize("program", ["micromamba", "conda"])
def test_a_package_comes_from_conda_forge_alone_and_is_cleared_up(tmp_path, monkeypatch, program):
    script = 'mkdir -p "$CONDA_PKGS_DIRS/toy" && echo "$@" > "$CONDA_PKGS_DIRS/toy/arguments"'
    put_on_path(tmp_path, monkeypatch, program, script)
    with sources.conda_forge_package("toy=1", "copy it") as folder:
        arguments = sources.find_unpacked(folder, "arguments").read_text()
        with pytest.raises(UserError, match="holds no weights"):
            sources.find_unpacked(folder, "weights")
    assert "--override-channels --channel conda-forge toy=1" in arguments
    assert not folder.exists()


def test_a_failed_fetch_says_what_else_to_do(tmp_path, monkeypatch):
    put_on_path(tmp_path, monkeypatch, "micromamba", "exit 1")
    with (
        pytest.raises(UserError, match=r"could not fetch toy=1.*or copy it"),
        sources.conda_forge_package("toy=1", "copy it"),
    ):
        pass


def test_without_micromamba_or_conda_the_error_says_so(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with (
        pytest.raises(UserError, match=r"needs micromamba or conda.*or copy it"),
        sources.conda_forge_package("toy=1", "copy it"),
    ):
        pass
