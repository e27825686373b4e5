"""The commands that need no model must start at once, so they may load no heavy library."""

import configparser
import json
import re
import shutil
import subprocess
import sys
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from qafeatures.commands import TRAINING_MODULES, main, show

ROOT = Path(__file__).resolve().parents[1]
HEAVY = TRAINING_MODULES | {"spacy", "pyarrow", "onnxruntime", "starlette"}


def imported_packages(*arguments):
    command = [sys.executable, "-X", "importtime", *arguments]
    log = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=True).stderr
    packages = {line.rpartition("|")[2].strip().partition(".")[0] for line in log.splitlines()}
    assert "qafeatures" in packages
    return packages


def test_corpus_and_evaluation():
    modules = [
        f"qafeatures.{package}.{path.stem}"
        for package in ("corpus", "evaluation")
        for path in (ROOT / "qafeatures" / package).glob("[!_]*.py")
    ]
    assert not imported_packages("-c", f"import {', '.join(modules)}") & HEAVY


@pytest.mark.parametrize(
    "line",
    ["--help", "check GOLD", "score GOLD ANSWERS", "compare GOLD ANSWERS ANSWERS", "report STUDY"],
)
def test_commands(tmp_path, line):
    files = {"GOLD": tmp_path / "gold.csv", "ANSWERS": tmp_path / "answers.json"}
    files["STUDY"] = shutil.copytree(ROOT / "fixtures" / "study-v1", tmp_path / "study")
    files["GOLD"].write_text(
        "id,context,question,answer\na,Ivo sold figs.,Who?,Ivo\nb,Ivo sold figs.,What?,figs\n"
    )
    files["ANSWERS"].write_text(json.dumps({"a": "Ivo"}))
    arguments = [files.get(argument, argument) for argument in line.split()]
    assert not imported_packages("-m", "qafeatures", *arguments) & HEAVY


def test_the_installer_runs_before_any_dependency_is_there():
    command = [sys.executable, "-S", "-c", "import qafeatures.install.installer"]
    assert subprocess.run(command, cwd=ROOT).returncode == 0


def test_a_command_that_lacks_the_training_stack_names_setup(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "allennlp.common", None)
    assert main(["show", "config.jsonnet", "data.json"]) == 1
    assert capsys.readouterr().err == (
        "error: this needs the training stack, and allennlp is missing. Run `qafeatures setup`.\n"
    )


def test_another_missing_module_is_not_blamed_on_setup(monkeypatch):
    monkeypatch.setattr(show, "run", lambda _: __import__("someones_features"))
    with pytest.raises(ModuleNotFoundError):
        main(["show", "config.jsonnet", "data.json"])


def test_every_module_taken_from_the_extra_is_known_as_such():
    config = configparser.ConfigParser()
    config.read(ROOT / "setup.cfg")
    extra = config["options.extras_require"]["train"].split()
    names = {Requirement(line).name for line in extra} | {"allennlp", "allennlp-models"}
    brought = {module for module, owners in packages_distributions().items() if names & {*owners}}
    source = "".join(path.read_text("utf-8") for path in (ROOT / "qafeatures").rglob("*.py"))
    imported = set(re.findall(r"^ *(?:import|from) (\w+)", source, re.MULTILINE))
    assert {"torch"} <= imported & brought <= TRAINING_MODULES
