import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from qafeatures.commands import main
from qafeatures.install import starter_files

ROOT = Path(__file__).parents[2]


def files_below(folder, *names):
    paths = (path for name in names for path in [folder / name, *(folder / name).rglob("*")])
    files = (path for path in paths if path.is_file() and path.suffix != ".pyc")
    return {path.relative_to(folder): path.read_bytes() for path in files}


def starter_set(folder):
    return files_below(folder, "training_config", "sample_data", ".allennlp_plugins")


def test_a_new_folder_gets_the_repositorys_files(tmp_path):
    assert main(["init", str(tmp_path / "my study")]) == 0
    assert files_below(tmp_path / "my study", ".") == starter_set(ROOT)


def test_an_edited_file_is_kept_and_named_unless_forced(tmp_path, capsys):
    main(["init", str(tmp_path)])
    edited, lost = tmp_path / "sample_data" / "sheet.csv", tmp_path / "sample_data" / "dev.json"
    edited.write_text("mine")
    lost.unlink()

    assert main(["init", str(tmp_path)]) == 0
    assert edited.read_text() == "mine"
    assert lost.exists()
    assert f"Kept {edited}" in capsys.readouterr().out

    assert main(["init", str(tmp_path), "--force"]) == 0
    assert starter_set(tmp_path) == starter_set(ROOT)
    assert f"Replaced {edited}" in capsys.readouterr().out


@pytest.mark.parametrize("flags", [[], ["--force"]])
def test_other_plugins_stay_in_the_plugin_file(tmp_path, flags):
    (tmp_path / ".allennlp_plugins").write_text("my_plugin")
    main(["init", str(tmp_path), *flags])
    main(["init", str(tmp_path), *flags])
    assert (tmp_path / ".allennlp_plugins").read_text() == "my_plugin\nqafeatures.plugin\n"


def test_a_file_in_the_folders_place_is_refused(tmp_path, capsys):
    (tmp_path / "notes").write_text("mine")
    assert main(["init", str(tmp_path / "notes")]) == 1
    assert "is a file" in capsys.readouterr().err
    assert (tmp_path / "notes").read_text() == "mine"


def test_a_copy_without_its_files_says_so(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(starter_files, "STARTER", tmp_path)
    assert main(["init", str(tmp_path / "new")]) == 1
    assert "Install it again" in capsys.readouterr().err


def test_a_wheel_holds_every_file_and_init_works_from_it(tmp_path):
    source, site = tmp_path / "source", tmp_path / "site"
    for name in ("qafeatures", "training_config", "sample_data"):
        skipped = shutil.ignore_patterns("__pycache__")
        shutil.copytree(ROOT / name, source / name, ignore=skipped)
    for name in ("setup.cfg", "setup.py", "pyproject.toml", "LICENSE", ".allennlp_plugins"):
        shutil.copy(ROOT / name, source)
    package = files_below(source, "qafeatures")
    build = "from setuptools.build_meta import build_wheel; build_wheel('dist')"
    subprocess.run([sys.executable, "-c", build], cwd=source, check=True, capture_output=True)
    with zipfile.ZipFile(next(source.glob("dist/*.whl"))) as wheel:
        wheel.extractall(site)
    shutil.rmtree(source)

    assert package.keys() <= files_below(site, "qafeatures").keys()
    subprocess.run([sys.executable, "-m", "qafeatures", "init", "../new"], cwd=site, check=True)
    assert starter_set(tmp_path / "new") == starter_set(ROOT)
