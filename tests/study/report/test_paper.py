"""What a paper takes from a report: its tables, its plots and its methods."""

import json
import re
import shutil
import subprocess

import pytest

from qafeatures.commands import main
from qafeatures.study.reading import StudyResult
from qafeatures.study.report import paper, tables
from qafeatures.study.statistics.analysis import analyse
from tests.study.invented import LADDER, Invented
from tests.study.running import ROOT
from tests.study.synthetic import PASSAGE, make_study

DOCUMENT = r"""\documentclass[11pt,twocolumn]{article}
\usepackage{booktabs,graphicx}
\setlength{\textwidth}{16cm}\setlength{\columnsep}{0.6cm}
\begin{document}\sloppy \input{methods} \input{table} \input{sets}
\par\noindent\includegraphics{plots/sizes.pdf}\end{document}"""


@pytest.fixture(scope="module")
def results():
    design = {"sizes": [128, 2048], "min_updates": 300, "tune": {"lr": [1, 2]}, "primary": "b"}
    labels = {"v1": "+ match & tags", "b": "SQuAD"}
    world = Invented(
        lambda run, _: 9 * int(run.variant[1]), sets="ab", labels=labels, **design, **LADDER
    )
    return analyse(world.finished())


def test_the_table_has_display_names_its_set_its_method_and_no_idle_column(results):
    table = paper.scores(results)
    assert table.count(r"+ match \& tags & ") == 2
    assert r"\textbf{2,048} training questions" in table
    (caption,) = re.findall(r"\\caption.*", table)
    assert "SQuAD (25 questions from 25 articles)" in caption
    assert "Bonferroni-corrected over 2 comparisons" in caption
    assert "AvNA" not in table + tables.markdown(results)


def test_the_methods_and_the_summary_come_from_the_study(results):
    text = paper.methods(results)
    for fact in ("128 and 2,048 questions", "300 updates", "lr in {1, 2}", "held-out set SQuAD"):
        assert fact in text
    summary = repr(StudyResult(results))
    for fact in ("v1 at 128: ", ": decided; uncorrected [", "tuned to lr = ", "grid's edge"):
        assert fact in summary


def test_every_change_is_exported_with_its_text_or_without(tmp_path):
    folder, target = make_study(tmp_path), tmp_path / "changes.jsonl"

    def exported():
        assert main(["report", str(folder.path), "--changes", str(target)]) == 0
        return [json.loads(line) for line in target.read_text().splitlines()]

    lines = exported()
    fixed = [line for line in lines if line["change"] == "fixed"]
    assert (
        f"fixed {len(fixed)} and broke {len(lines) - len(fixed)},"
        in (folder.path / "report.html").read_text()
    )
    assert {line["passage"] for line in lines} == {PASSAGE}
    assert all(line["variant_prediction"]["answer"] in (line["gold"] or [""]) for line in fixed)
    (tmp_path / "test.jsonl").unlink()
    assert [(line["id"], "passage" in line) for line in exported()] == [
        (line["id"], False) for line in lines
    ]


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_it_all_fits_a_column_in_latex(tmp_path):
    folder = shutil.copytree(ROOT / "fixtures/study-v2", tmp_path / "study")
    assert main(["report", str(folder)]) == 0
    (folder / "paper.tex").write_text(DOCUMENT)
    command = ["pdflatex", "-interaction=nonstopmode", "paper.tex"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
    assert (done.returncode, re.findall("Overfull .*", done.stdout)) == (0, [])
