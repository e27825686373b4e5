import os
import pickle
import socket
import sys
from fractions import Fraction
from types import SimpleNamespace

import nltk
import pytest
from nltk.tag import PerceptronTagger

from qafeatures.errors import UserError
from qafeatures.install import installer, language_data
from tests.install.wheels import write_package, write_wheel

TAGGER = ({"i suffix ran": {"VBD": 1.0}}, {"Ann": "NNP"}, {"NNP", "VBD", "XX"})


@pytest.fixture(params=[0o022, 0o002])
def target(tmp_path, monkeypatch, request):
    monkeypatch.setattr(nltk.data, "path", [str(tmp_path / "nltk_data")])
    umask = os.umask(request.param)
    yield tmp_path / "nltk_data"
    os.umask(umask)


def write_nltk_package(folder, tagger):
    (folder / "corpora" / "wordnet").mkdir(parents=True)
    (folder / "corpora" / "wordnet" / "verb.exc").write_text("ran run\n")
    (folder / "averaged_perceptron_tagger.pickle").write_bytes(pickle.dumps(tagger, protocol=2))
    return folder


def test_nltk_tags_with_the_converted_pickle(tmp_path, target):
    package = write_nltk_package(tmp_path / "package", TAGGER)
    assert not language_data.has_tagger_and_wordnet()
    language_data.install_unpacked(package, target)
    language_data.install_unpacked(package, target)
    assert language_data.has_tagger_and_wordnet()
    assert PerceptronTagger().tag(["Ann", "ran"]) == [("Ann", "NNP"), ("ran", "VBD")]
    assert {path.name for path in target.iterdir()} == {"taggers", "corpora"}


def test_a_pickle_of_more_than_plain_data_installs_nothing(tmp_path, target):
    with pytest.raises(UserError, match=r"fractions\.Fraction"):
        language_data.install_unpacked(
            write_nltk_package(tmp_path / "package", Fraction(1, 2)), target
        )
    assert list(target.iterdir()) == []


def test_auto_prefers_makers_that_answer(server):
    assert language_data.use_makers("auto", server)
    assert not language_data.use_makers("auto", server + "blocked")


def test_a_named_source_is_obeyed(server):
    assert not language_data.use_makers("conda-forge", server)
    assert language_data.use_makers("makers", server + "blocked")


def test_auto_gives_up_on_makers_that_never_reply(monkeypatch, capsys):
    monkeypatch.setattr(installer, "PROBE_SECONDS", 0.05)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        assert not language_data.use_makers("auto", f"http://127.0.0.1:{silent.getsockname()[1]}/")
    assert "trying conda-forge" in capsys.readouterr().out


def put_on_path(folder, monkeypatch, name, script):
    (folder / name).write_text(f"#!/bin/sh\nPATH=/usr/bin:/bin\n{script}\n")
    (folder / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(folder))


@pytest.mark.parametrize("program", ["micromamba", "conda"])
def test_a_package_comes_from_conda_forge_alone_and_is_cleared_up(tmp_path, monkeypatch, program):
    script = 'mkdir -p "$CONDA_PKGS_DIRS/toy" && echo "$@" > "$CONDA_PKGS_DIRS/toy/arguments"'
    put_on_path(tmp_path, monkeypatch, program, script)
    with language_data.conda_forge_package("toy=1", "copy it") as folder:
        arguments = language_data.find_unpacked(folder, "arguments").read_text()
        with pytest.raises(UserError, match="holds no weights"):
            language_data.find_unpacked(folder, "weights")
    assert "--override-channels --channel conda-forge toy=1" in arguments
    assert not folder.exists()


def test_a_failed_fetch_says_what_else_to_do(tmp_path, monkeypatch):
    put_on_path(tmp_path, monkeypatch, "micromamba", "exit 1")
    with (
        pytest.raises(UserError, match=r"could not fetch toy=1.*or copy it"),
        language_data.conda_forge_package("toy=1", "copy it"),
    ):
        pass


def test_without_micromamba_or_conda_the_error_says_so(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with (
        pytest.raises(UserError, match=r"needs micromamba or conda.*or copy it"),
        language_data.conda_forge_package("toy=1", "copy it"),
    ):
        pass


@pytest.fixture
def makers(server, monkeypatch):
    about = SimpleNamespace(__download_url__=server.rstrip("/"))
    monkeypatch.setitem(sys.modules, "spacy", SimpleNamespace(about=about))


def test_a_pipeline_comes_from_its_makers_release(site, makers, tmp_path):
    write_wheel(tmp_path / "en_toy-3.8.0", "en_toy", "3.8.0")
    assert not language_data.has_pipeline("en_toy")
    language_data.install_pipeline("en_toy", "auto")
    assert language_data.has_pipeline("en_toy")


def test_a_pipeline_from_conda_forge_is_installed_as_a_wheel(site, makers, tmp_path, monkeypatch):
    write_package(tmp_path / "unpacked", "en_toy", "3.8.0")
    script = f'mkdir "$CONDA_PKGS_DIRS" && cp -r {tmp_path}/unpacked "$CONDA_PKGS_DIRS"'
    put_on_path(tmp_path, monkeypatch, "micromamba", script)
    language_data.install_pipeline("en_toy", "conda-forge")
    assert language_data.has_pipeline("en_toy") and (site / "en_toy" / "scripts.py").exists()
