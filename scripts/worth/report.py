"""The study's tables and plot in the manual, from its records."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from statistics import fmean

import numpy as np
from matplotlib.figure import Figure

from qafeatures.corpus.example import content_id
from qafeatures.evaluation.intervals import ALPHA, ArticleScores, Estimate, lead_over
from qafeatures.pages import figures
from qafeatures.pages.wording import counted, interval, signed
from scripts.worth.plan import (
    ADAPTED,
    COMPARED,
    DOMAINS,
    DRAWS,
    RIVAL,
    RIVAL_LABELS,
    SIZES,
    UNTOUCHED,
    WITH_FEATURES,
)
from scripts.worth.records import Record

ROOT = Path(__file__).resolve().parents[2]
PAGE, PLOT = ROOT / "docs/results/worth.md", ROOT / "docs/images/worth.svg"
_BLOCK = re.compile(r"(?P<mark><!-- worth/(?P<name>\w+) -->\n).*?(?=<!-- end -->)", re.DOTALL)


class Results:
    """The records, grouped into cells. A cell holds the draws of one method at one size."""

    def __init__(self, records: Iterable[Record]) -> None:
        self._cells: dict[tuple, dict[int, Record]] = defaultdict(dict)
        held_out: dict[str, str] = {}
        for record in records:
            run = record.run
            self._cells[run.domain, run.model, run.method, run.labels][run.draw] = record
            if held_out.setdefault(run.domain, record.held_out) != record.held_out:
                raise ValueError(f"{run.name} was scored on other questions than the rest.")

    def cell(self, domain: str, model: str, method: str, labels: int) -> dict[int, Record]:
        """The records by draw. An untouched model's one record stands for every size and draw."""
        if method == UNTOUCHED:
            return dict.fromkeys(DRAWS, self._cells[domain, model, method, 0][0])
        return self._cells[domain, model, method, labels]


def mean_f1(cell: dict[int, Record]) -> Estimate:
    """A cell's mean F1, with an interval over held-out documents and draws."""
    scores = _by_document([cell[draw] for draw in sorted(cell)])
    zero = ArticleScores(np.zeros_like(scores.means), scores.weights)
    return lead_over(scores, zero).with_interval(ALPHA)


def gain(after: dict[int, Record], before: dict[int, Record]) -> Estimate:
    """The difference between two cells, paired by document and by the draws that both have."""
    draws = sorted(after.keys() & before.keys())
    sides = (_by_document([cell[draw] for draw in draws]) for cell in (after, before))
    return lead_over(*sides).with_interval(ALPHA)


def _by_document(records: Sequence[Record]) -> ArticleScores:
    counts = np.array(records[0].questions)
    means = np.array([record.f1_sums for record in records]) / counts
    return ArticleScores(means, counts / counts.sum(), counts.sum())


def scores_table(results: Results) -> str:
    """Every method's F1 at every size."""
    rows = []
    for domain in DOMAINS:
        for model, method in _curves():
            cells = [results.cell(domain, model, method, labels) for labels in SIZES]
            rows.append([domain.capitalize(), _name(model, method), *map(_f1_text, cells)])
    return _markdown(["Domain", "Reader"], [f"{labels} labels" for labels in SIZES], rows)


def features_table(results: Results) -> str:
    """What the features add to each method."""
    rows = []
    for domain in DOMAINS:
        for model, method in COMPARED:
            gains = [
                _gain_text(
                    results.cell(domain, model, method + WITH_FEATURES, labels),
                    results.cell(domain, model, method, labels),
                )
                for labels in SIZES
            ]
            rows.append([domain.capitalize(), _name(model, method), *gains])
    return _markdown(["Domain", "Reader"], [f"{labels} labels" for labels in SIZES], rows)


def rival_table(results: Results) -> str:
    """The rival beside each method with features, on the draws that the rival has."""
    rows = []
    for domain in DOMAINS:
        rival = results.cell(domain, "tinyroberta", RIVAL, RIVAL_LABELS)
        readers = {_name("tinyroberta", RIVAL): rival}
        for model, method in COMPARED:
            cell = results.cell(domain, model, method + WITH_FEATURES, RIVAL_LABELS)
            readers[_name(model, method + WITH_FEATURES)] = {draw: cell[draw] for draw in rival}
        for name, cell in readers.items():
            seconds = fmean(record.cpu_seconds for record in cell.values())
            lead = "" if cell is rival else _gain_text(cell, rival, len(rival))
            f1 = f"{mean_f1(cell).value:.1f}"
            rows.append([domain.capitalize(), name, f1, lead, f"{seconds:.0f}"])
    return _markdown(["Domain", "Reader"], ["F1", "Against the loop", "CPU seconds"], rows)


def adapt_table(results: Results) -> str:
    """Whole calls of `adapt`: the F1 that each promised, and what its reader then scored."""
    rows = []
    for domain in DOMAINS:
        untouched = results.cell(domain, "squad1", UNTOUCHED, 0)
        for method, labels in ADAPTED:
            cell = results.cell(domain, "squad1", method, labels)
            rows.append(
                [
                    domain.capitalize(),
                    f"`{method.removeprefix('adapt-')}`",
                    str(labels),
                    _f1_text(cell),
                    _gain_text(cell, untouched, len(cell)),
                    signed(fmean(record.details["promised_gain"] for record in cell.values()), 1),
                    f"{fmean(record.cpu_seconds for record in cell.values()):.0f}",
                ]
            )
    numbers = ["Labels", "F1", "Gain", "Promised gain", "CPU seconds"]
    return _markdown(["Domain", "Method"], numbers, rows)


TABLES = {
    "scores": scores_table,
    "features": features_table,
    "rival": rival_table,
    "adapt": adapt_table,
}


def with_current_tables(page: str, results: Results) -> str:
    """The page, with each table between its marks made anew."""
    return _BLOCK.sub(lambda block: block["mark"] + TABLES[block["name"]](results), page)


def plot(results: Results) -> str:
    """F1 against labels, as SVG, with one panel for each domain."""

    def draw(width: float) -> Figure:
        figure = Figure((width, 4.4), layout="constrained")
        for axes, domain in zip(figure.subplots(1, len(DOMAINS)), DOMAINS, strict=True):
            for (model, method), f1s in _points(results, domain).items():
                label = _name(model, method).replace("`", "")
                axes.plot(list(f1s), list(f1s.values()), label=label, **_look(model, method))
            axes.set(title=domain.capitalize(), xlabel="Labels", xscale="log")
            axes.set_xticks(SIZES, map(str, SIZES))
            axes.minorticks_off()
            axes.grid(axis="y")
        figure.axes[0].set_ylabel("F1 on held-out documents")
        lines = figure.axes[0].get_legend_handles_labels()
        figures.legend(figure, *lines, loc="outside lower center", ncols=3)
        return figure

    return figures.svg(draw) + plot_stamp(results)


def plot_stamp(results: Results) -> str:
    """The plot's last line, which identifies its points. The rest varies with the fonts at hand."""
    points = repr([_points(results, domain) for domain in DOMAINS])
    return f"<!-- {content_id('points', points)} -->\n"


def _points(results: Results, domain: str) -> dict[tuple[str, str], dict[int, float]]:
    """Each line's F1 by number of labels."""
    points = {}
    for model, method in [*_curves(), ("tinyroberta", RIVAL)]:
        cells = {labels: results.cell(domain, model, method, labels) for labels in SIZES}
        points[model, method] = {n: round(mean_f1(x).value, 2) for n, x in cells.items() if x}
    return points


def _curves() -> list[tuple[str, str]]:
    """Each model untouched, and then under each of its methods without and with the features."""
    curves = []
    for model, method in COMPARED:
        curves += [(model, UNTOUCHED), (model, method), (model, method + WITH_FEATURES)]
    return list(dict.fromkeys(curves))


def _look(model: str, method: str) -> dict:
    """One colour for each model and method. Its line is solid with features, and dashed without."""
    if method == RIVAL:
        return {"color": figures.INK, "marker": "*", "markersize": 11, "linestyle": ""}
    if method == UNTOUCHED:
        return {"color": figures.GREY if model == "squad1" else figures.INK, "linestyle": ":"}
    look = figures.series(1 + COMPARED.index((model, method.removesuffix(WITH_FEATURES))))
    if method.endswith(WITH_FEATURES):
        return look
    return look | {"linestyle": "--", "markerfacecolor": "white"}


def _name(model: str, method: str) -> str:
    shown = "`squad1`" if model == "squad1" else model
    how = "in a plain transformers loop" if method == RIVAL else method
    return f"{shown}, {how.replace(WITH_FEATURES, ' with features')}"


def _f1_text(cell: dict[int, Record]) -> str:
    f1 = mean_f1(cell)
    return f"{f1.value:.1f} ± {f1.high - f1.value:.1f}{_shortfall(len(cell), len(DRAWS))}"


def _gain_text(after: dict[int, Record], before: dict[int, Record], draws: int = len(DRAWS)) -> str:
    """The gain and its interval, in bold if that leaves out zero."""
    found, shared = gain(after, before), len(after.keys() & before.keys())
    text = f"{signed(found.value, 1)} {interval(found.low, found.high, 1)}"
    return (text if found.low <= 0 <= found.high else f"**{text}**") + _shortfall(shared, draws)


def _shortfall(draws: int, expected: int) -> str:
    return f" ({counted(draws, 'draw')})" if draws < expected else ""


def _markdown(words: list[str], numbers: list[str], rows: list[list[str]]) -> str:
    """A table whose first column names each domain once, on its first row."""
    lines = [[*words, *numbers], ["---"] * len(words) + ["--:"] * len(numbers)]
    for above, row in zip([[""], *rows], rows, strict=False):
        lines.append(["" if row[0] == above[0] else row[0], *row[1:]])
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)
