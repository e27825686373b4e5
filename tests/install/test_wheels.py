import configparser
import importlib.metadata
from dataclasses import replace
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from qafeatures.errors import UserError
from qafeatures.install import wheels
from qafeatures.install.installer import install
from qafeatures.install.wheels import WheelPatch, build_patched_wheels
from tests.install.wheels import write_wheel


@pytest.fixture
def patch(tmp_path):
    pins = "torch (<1.13,>=1.10)", "termcolor (==1.1)", 'h5py (<3) ; os_name != "nt"', "wandb"
    edit = {"files": ["archived/__init__.py"], "old": "import gone\n", "new": ""}
    digest = write_wheel(tmp_path, "archived", "1.0", *pins)
    (tmp_path / "scratch").mkdir()
    return WheelPatch("archived", "1.0", digest, ["wandb"], ["archived/scripts.py"], [edit])


def test_a_patched_wheel_has_our_edits_and_no_upper_bounds(site, patch, tmp_path):
    assert not patch.is_installed()
    (wheel,) = build_patched_wheels([patch], tmp_path / "scratch")
    assert install("--no-deps", str(wheel))
    assert patch.is_installed()
    assert [path.name for path in (site / "archived").glob("*.py")] == ["__init__.py"]
    assert (site / "archived" / "__init__.py").read_text() == "ANSWER = 41\n"
    assert importlib.metadata.requires("archived") == [
        "torch>=1.10",
        "termcolor>=1.1",
        'h5py; os_name != "nt"',
    ]
    assert not replace(patch, omitted=[]).is_installed()


def test_a_wheel_with_another_hash_is_refused(site, patch, tmp_path):
    with pytest.raises(UserError, match="could not fetch"):
        build_patched_wheels([replace(patch, sha256=patch.sha256[::-1])], tmp_path / "scratch")
    assert not list((tmp_path / "scratch").rglob("*.whl"))


def test_the_real_patched_wheels_need_only_what_is_installed_and_what_the_extra_collects():
    config = configparser.ConfigParser()
    config.read(Path(__file__).parents[2] / "setup.cfg")
    lines = config["options"]["install_requires"] + config["options.extras_require"]["train"]
    patches = wheels.read_patches()
    collected = [Requirement(line).name for line in lines.split()] + [p.name for p in patches]
    for patch in patches:
        assert patch.is_installed()
        for needed in map(Requirement, importlib.metadata.requires(patch.name)):
            if not needed.marker or needed.marker.evaluate({"extra": ""}):
                assert canonicalize_name(needed.name) in map(canonicalize_name, collected)
                assert needed.specifier.contains(importlib.metadata.version(needed.name))
