import hashlib
import sys
import zipfile
from types import SimpleNamespace

import pytest

from qafeatures.errors import UserError
from qafeatures.install import packages, spacy_pipelines


def write_package(folder, name, version, requirement=""):
    info = folder / f"{name}-{version}.dist-info"
    info.mkdir(parents=True)
    (info / "METADATA").write_text(
        f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n{requirement}"
    )
    (info / "WHEEL").write_text("Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
    (info / "RECORD").write_text("")
    (folder / name / "model").mkdir(parents=True)
    (folder / name / "model" / "weights").write_text("0.5")


@pytest.fixture
def site(tmp_path, monkeypatch):
    """Where pip installs to. It sees no index, only the wheels in `tmp_path`."""
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_DISABLE_PIP_VERSION_CHECK", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(tmp_path))
    monkeypatch.setenv("PIP_TARGET", str(tmp_path / "site"))
    return tmp_path / "site"


@pytest.fixture
def archived_digest(tmp_path):
    source = tmp_path / "source"
    write_package(source, "archived", "1.0", "Requires-Dist: torch (<0.1)\n")
    wheel = tmp_path / "archived-1.0-py3-none-any.whl"
    with zipfile.ZipFile(wheel, "w") as archive:
        for path in source.rglob("*"):
            archive.write(path, path.relative_to(source))
    return hashlib.sha256(wheel.read_bytes()).hexdigest()


def test_a_wheel_installs_without_its_stale_pins(site, archived_digest):
    packages.install_by_hash({"archived": archived_digest}, "1.0")
    assert {path.name for path in site.iterdir()} == {"archived", "archived-1.0.dist-info"}


def test_a_wheel_with_another_hash_is_refused(site, archived_digest):
    with pytest.raises(UserError, match="could not install archived"):
        packages.install_by_hash({"archived": archived_digest[::-1]}, "1.0")
    assert not (site / "archived").exists()


def test_an_unpacked_pipeline_becomes_a_wheel_that_pip_installs(site, tmp_path):
    write_package(tmp_path / "cache" / "build" / "site-packages", "en_toy", spacy_pipelines.VERSION)
    packages.pip_install("en_toy", str(spacy_pipelines.pack_wheel(tmp_path / "cache", "en_toy")))
    assert (site / "en_toy" / "model" / "weights").read_text() == "0.5"


def test_a_pipeline_comes_from_its_makers_release(site, tmp_path, server, monkeypatch):
    release = tmp_path / f"en_toy-{spacy_pipelines.VERSION}"
    write_package(release, "en_toy", spacy_pipelines.VERSION)
    spacy_pipelines.pack_wheel(release, "en_toy")
    about = SimpleNamespace(__download_url__=server.rstrip("/"))
    monkeypatch.setitem(sys.modules, "spacy", SimpleNamespace(about=about))
    spacy_pipelines.install_pipeline("en_toy", "auto")
    assert (site / "en_toy" / "model" / "weights").read_text() == "0.5"


def test_an_absent_package_has_no_version():
    assert packages.installed_version("pytest") == pytest.__version__
    assert packages.installed_version("en_toy") == ""


def test_a_torchvision_from_another_build_is_named_if_it_does_not_load(tmp_path, monkeypatch):
    versions = {"torch": "2.13.0+cpu", "torchvision": "0.28.0"}
    monkeypatch.setattr(packages, "installed_version", versions.get)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    (tmp_path / "torchvision.py").write_text("")
    packages.check_torchvision()
    (tmp_path / "torchvision.py").write_text("raise RuntimeError('no such operator')")
    with pytest.raises(UserError, match=r"0\.28\.0 does not load with torch 2\.13\.0\+cpu"):
        packages.check_torchvision()
