"""The commands that need no model must start at once, so they may load no heavy library."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
HEAVY = {"torch", "spacy", "allennlp", "allennlp_models", "nltk", "pyarrow"}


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


@pytest.mark.parametrize("arguments", [["--help"], ["check", "GOLD"], ["score", "GOLD", "ANSWERS"]])
def test_commands(tmp_path, arguments):
    files = {"GOLD": tmp_path / "gold.csv", "ANSWERS": tmp_path / "answers.json"}
    files["GOLD"].write_text("id,context,question,answer\na,Ivo sold figs.,Who?,Ivo\n")
    files["ANSWERS"].write_text(json.dumps({"a": "Ivo"}))
    arguments = [files.get(argument, argument) for argument in arguments]
    assert not imported_packages("-m", "qafeatures", *arguments) & HEAVY
