"""A study's report: the page, and the tables, plots and JSON that lie beside it."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path

from qafeatures import pages
from qafeatures.files import OutputInUse, atomic_path, write_outputs, write_text
from qafeatures.pages import figures, latex
from qafeatures.pages.forest import Effect
from qafeatures.study.report import notes, paper, phrases, plots, samples, tables
from qafeatures.study.statistics.analysis import StudyAnalysis
from qafeatures.study.statistics.comparisons import Breakdown, Contrast, break_down
from qafeatures.study.statistics.ladder import RUNGS
from qafeatures.study.statistics.scores import NAMES
from qafeatures.study.statistics.standing import describe_setting
from qafeatures.study.storage.folder import StudyFolder

#: The files that people edit for a paper.
_EDITABLE = ("table.md", "table.tex", "table.csv", "sets.tex", "methods.txt", "methods.tex")
#: All that a report puts in its folder.
FILES = ("report.html", "results.json", "plots", *_EDITABLE)


def write_report(results: StudyAnalysis, folder: Path, data: Path | None = None) -> list[Path]:
    """Write the report's files.

    Args:
        results: What to report.
        folder: The study's own folder, or one where nothing of the user's is in the way.
        data: The verdict set's file, if it no longer lies where the manifest says.

    Returns:
        The edited files in the study's folder. Each was kept, with the current one beside it.
    """
    files = {folder / name: content for name, content in _contents(results, data).items()}
    every_plot = (f"{name}.{suffix}" for name in plots.TITLES for suffix in ("svg", "pdf"))
    outdated = [path for name in every_plot if (path := folder / "plots" / name) not in files]
    if not StudyFolder(folder).manifest_path.exists():
        write_outputs(files, "report", remove=outdated)
        return []
    for path in outdated:
        path.unlink(missing_ok=True)
    kept = []
    for path, content in files.items():
        if path.name not in _EDITABLE:
            with atomic_path(path) as partial:
                partial.write_bytes(content)
            continue
        beside = path.with_suffix(f".new{path.suffix}")
        try:
            write_outputs({path: content}, "report")
            beside.unlink(missing_ok=True)
        except OutputInUse:
            write_text(beside, content.decode())
            kept.append(path)
    return kept


def _contents(results: StudyAnalysis, data: Path | None) -> dict[str, bytes]:
    """The content of each file, by its path within the report's folder."""
    changes, breakdowns = samples.find_changes(results, data), break_down(results.standing)
    drawings, methods = plots.drawings(results), paper.methods(results)
    # The page has a forest plot of its own, in HTML.
    shown = {name: figures.plot(each) for name, each in drawings.items() if name != "forest"}
    texts = {
        "results.json": json.dumps(tables.as_json(results, breakdowns), indent=2) + "\n",
        "table.md": tables.markdown(results),
        "table.tex": paper.scores(results),
        "table.csv": tables.comma_separated(results),
        "sets.tex": paper.by_set(results),
        "methods.txt": f"{methods}\n",
        "methods.tex": f"{latex.escape(methods)}\n",
        "report.html": page(results, breakdowns, shown, changes),
    }
    for name, drawing in drawings.items():
        texts[f"plots/{name}.svg"] = shown[name].wide if name in shown else figures.svg(drawing)
    pdfs = {f"plots/{name}.pdf": figures.pdf(drawing) for name, drawing in drawings.items()}
    return {name: text.encode() for name, text in texts.items()} | pdfs


def page(
    results: StudyAnalysis,
    breakdowns: Sequence[Breakdown],
    shown_plots: Mapping[str, figures.Plot],
    changes: samples.ChangesSection,
) -> str:
    """Render `report.html`."""
    ranked = _ranked(results.all_contrasts)
    return pages.render(
        __package__,
        "report.html.jinja",
        results=results,
        manifest=results.study.manifest,
        ranked=ranked,
        effects=[_effect(found, number) for number, found in enumerate(ranked, 1)],
        breakdowns=breakdowns,
        plots=shown_plots,
        plot_titles={name: plots.TITLES[name] for name in plots.drawings(results)},
        changes=changes,
        measure_names=NAMES,
        rungs=RUNGS,
        phrases=phrases,
        notes=notes.caveats(results),
        methods=paper.methods(results),
        describe_setting=describe_setting,
        **tables.provenance(results.standing),
    )


def notebook_html(results: StudyAnalysis, caveats: Sequence[str]) -> str:
    """Render what Jupyter shows: the table of scores, the most telling plot, and the notes."""
    drawings = plots.drawings(results)
    name = next((each for each in ("sizes", "forest", "f1-by-examples") if each in drawings), None)
    return pages.render(
        __package__,
        "notebook.html.jinja",
        title=results.study.manifest.name,
        rows=tables.shown_rows(results),
        caption=phrases.caption(results),
        plot=name and {"title": plots.TITLES[name], "svg": figures.svg(drawings[name])},
        notes=caveats,
    )


def _ranked(contrasts: Sequence[Contrast]) -> list[Contrast]:
    """Sort from the largest gain, among the rows that share a size and a reference."""
    references = [found.reference for found in contrasts]
    return sorted(
        contrasts,
        key=lambda found: (
            -(found.size or 0),
            references.index(found.reference),
            found.difference is None,
            -(found.difference or 0),
        ),
    )


def _effect(found: Contrast, number: int) -> Effect:
    note = f"vs {found.reference}" + (f", at {found.size:,}" if found.size else "")
    amounts = found.difference, found.low, found.high
    return Effect(found.variant, *amounts, phrases.verdict(found), note, link=f"verdict-{number}")
