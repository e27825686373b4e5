"""Everything that `qafeatures report` writes, from a study's manifest and records."""

import json
import os
from pathlib import Path

from qafeatures.files import write_text
from qafeatures.study.analysis import Results, analyse
from qafeatures.study.breakdowns import break_down
from qafeatures.study.folder import StudyFolder
from qafeatures.study.report import export, page, plots, samples, tables
from qafeatures.study.report.wording import terminal_summary

__all__ = ["terminal_summary", "write_report"]


def write_report(folder: str | os.PathLike[str], data: Path | None = None) -> Results:
    """Write report.html, results.json, table.{md,tex,csv} and plots/*.svg into the folder.

    `data` is the verdict set's file, if it no longer lies where the manifest says.
    """
    results = analyse(StudyFolder(folder).read())
    changes = samples.find_changes(results, data)
    breakdowns = break_down(results.study)
    figures = plots.draw(results)
    files = {
        "results.json": json.dumps(export.as_json(results, breakdowns), indent=2) + "\n",
        "table.md": tables.markdown(results),
        "table.tex": tables.latex(results),
        "table.csv": tables.comma_separated(results),
        **{f"plots/{name}.svg": figure.wide for name, figure in figures.items()},
        "report.html": page.render(results, breakdowns, figures, changes),
    }
    for name, text in files.items():
        write_text(Path(folder, name), text)
    for name in plots.NAMES - figures.keys():  # drawn from runs that no longer count
        Path(folder, "plots", f"{name}.svg").unlink(missing_ok=True)
    return results
