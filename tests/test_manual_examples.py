"""Follows the README and the tutorials that download nothing, from top to bottom.

A block of code after "Save this as `NAME`" is written to that file. Any other block of Python or of
shell is run, except the commands that install something.
"""

import json
import re
import shlex
import subprocess
import sys
from contextlib import redirect_stdout
from pathlib import Path

import pytest
import spacy
from allennlp.commands import main as allennlp

from qafeatures.commands import main
from tests.tiny import ROOT, contained

PAGES = ["README.md", "docs/tutorials/first-study.md", "docs/tutorials/better-reader.md"]
BLOCK = re.compile(r"(?P<before>(?:.+\n)*)\n```(?P<language>\w+)\n(?P<code>(?s:.*?))```")
SAVE_AS = re.compile(r"[Ss]ave\s[^.]*\sas\s`([^`]+)`")
INSTALLS = re.compile(r"scripts/|source |pip |qafeatures (setup|download)")

pytestmark = pytest.mark.skipif(
    not spacy.util.is_package("en_core_web_lg"), reason="needs setup --vectors"
)


@pytest.fixture
def follow(tmp_path, monkeypatch, capfd):
    """Does what a page says in a new folder, and yields what each step shows and really prints."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr("allennlp.commands.import_plugins", lambda: None)
    assert main(["init", "."]) == 0

    def run(command):
        program, *arguments = shlex.split(command, comments=True)
        if arguments[-2:-1] == [">"]:
            with open(arguments[-1], "w", encoding="utf-8") as file, redirect_stdout(file):
                run(command.rpartition(">")[0])
        elif program == "qafeatures":
            assert main(arguments) == 0, command
        elif program == "allennlp":
            monkeypatch.setattr(sys, "argv", [program, *arguments])
            with contained():
                allennlp()
        else:
            subprocess.run([program, *arguments], check=True)

    def steps(page, study_options=""):
        variables = {}
        for block in BLOCK.finditer((ROOT / page).read_text("utf-8")):
            code = block["code"].replace("\\\n", "")
            capfd.readouterr()
            if name := SAVE_AS.search(block["before"]):
                Path(name[1]).write_text(block["code"], "utf-8")
            elif block["language"] == "python":
                exec(code, variables)
                printed = capfd.readouterr().out
            elif block["language"] == "text":  # what the Python above it prints
                yield code, printed
            elif block["language"] in ("sh", "console"):
                prompt = r"^\$ " if block["language"] == "console" else r"^(?=\S)"
                for step in re.split(prompt, code, flags=re.MULTILINE)[1:]:
                    command, _, shown = step.partition("\n")
                    if command.startswith("qafeatures study"):
                        command += study_options
                    if not INSTALLS.match(command):
                        run(command)
                        yield shown, "".join(capfd.readouterr())

    yield steps
    sys.modules.pop("my_features", None)


def cut_the_training_sample():
    """Keep two passages from each of five articles."""
    for part in ("train", "dev", "test"):
        file = Path(f"sample_data/{part}.json")
        articles = json.loads(file.read_text("utf-8"))["data"][:5]
        kept = [article | {"paragraphs": article["paragraphs"][:2]} for article in articles]
        file.write_text(json.dumps({"data": kept}), "utf-8")


@pytest.mark.parametrize("page", PAGES)
def test_every_step_runs_on_a_few_questions_and_makes_the_files_that_the_page_names(page, follow):
    cut_the_training_sample()
    assert list(follow(page, study_options=""" -o '{"seeds": 1}'"""))
    named = re.findall(r"`(runs/[^`]+)`", (ROOT / page).read_text("utf-8"))
    assert not [name for name in named if not Path(name).exists()]


def words(text):
    """Without the numbers, which differ between processors, and without the spacing."""
    return " ".join(re.sub(r"[-+]?\d[\d.,]*(e-\d+)?", "0", text).split())


@pytest.mark.slow
@pytest.mark.parametrize("page", PAGES)
def test_every_step_prints_what_the_page_shows(page, follow):
    for shown, printed in follow(page):
        for part in re.split(r"\.\.\.|\n", shown):
            assert words(part) in words(printed), printed
