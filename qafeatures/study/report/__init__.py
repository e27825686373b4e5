"""Everything that `qafeatures report` writes, from a study's manifest and records."""

import json
import os
from pathlib import Path

from qafeatures.files import atomic_path, write_text
from qafeatures.pages import figures, latex
from qafeatures.study.report import export, methods, page, paper, plots, samples, tables
from qafeatures.study.report.terminal import terminal_summary
from qafeatures.study.statistics.analysis import Results, analyse
from qafeatures.study.statistics.breakdowns import break_down
from qafeatures.study.storage.folder import StudyFolder

__all__ = ["FILES", "terminal_summary", "write_changes", "write_report"]

#: What a report puts in the study's folder.
FILES = (
    *("report.html", "results.json", "table.md", "table.tex", "table.csv", "sets.tex"),
    *("methods.txt", "methods.tex", "plots"),
)


def write_report(folder: str | os.PathLike[str], data: Path | None = None) -> Results:
    """`data` is the verdict set's file, if it no longer lies where the manifest says."""
    results = analyse(StudyFolder(folder).read())
    changes = samples.find_changes(results, data)
    breakdowns = break_down(results.study, results.standing)
    drawings, paragraph = plots.drawings(results), methods.paragraph(results)
    # The page has a forest plot of its own, in HTML.
    shown = {name: figures.plot(each) for name, each in drawings.items() if name != "forest"}
    files = {
        "results.json": json.dumps(export.as_json(results, breakdowns), indent=2) + "\n",
        "table.md": tables.markdown(results),
        "table.tex": paper.scores(results),
        "table.csv": tables.comma_separated(results),
        "sets.tex": paper.by_set(results),
        "methods.txt": f"{paragraph}\n",
        "methods.tex": f"{latex.escape(paragraph)}\n",
        "report.html": page.render(results, breakdowns, shown, changes),
    }
    for name, text in files.items():
        write_text(Path(folder, name), text)
    for name, drawing in drawings.items():
        svg = shown[name].wide if name in shown else figures.svg(drawing)
        write_text(Path(folder, "plots", f"{name}.svg"), svg)
        with atomic_path(Path(folder, "plots", f"{name}.pdf")) as partial:
            partial.write_bytes(figures.pdf(drawing))
    for name in plots.NAMES - drawings.keys():  # drawn from runs that no longer count
        for suffix in ("svg", "pdf"):
            Path(folder, "plots", f"{name}.{suffix}").unlink(missing_ok=True)
    return results


def write_changes(results: Results, target: Path, data: Path | None = None) -> int:
    """Write every fixed and broken question as JSON lines, and return how many there are."""
    lines = [json.dumps(line) + "\n" for line in samples.every_change(results, data)]
    write_text(target, "".join(lines))
    return len(lines)
