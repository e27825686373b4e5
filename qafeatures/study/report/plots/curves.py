"""Learning curves: each variant beside its reference, or all together for a paper."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, MaxNLocator

from qafeatures.pages.figures import (
    BLUE,
    COLUMN,
    GREY,
    INK,
    NARROW,
    legend,
    legend_height,
    series,
    wrap,
)
from qafeatures.study.report.plots.names import at_largest_size, display
from qafeatures.study.statistics.analysis import Results
from qafeatures.study.statistics.learning import Band, band
from qafeatures.study.statistics.scores import NAMES


@dataclass(frozen=True)
class Panel:
    name: str
    curve: Band
    reference: str | None
    reference_curve: Band | None
    target: float | None


def curves(results: Results, measure: str, cost: str, width: float) -> Figure:
    if width == COLUMN:
        figure = _together(results, measure, cost)
    else:
        figure = _side_by_side(panels_of(results, measure), measure, cost, width)
    label = f"Training {cost}{at_largest_size(results.study.manifest)}"
    for axes in figure.axes:
        axes.set_xlabel(label)
    return figure


def _bands(results: Results, measure: str) -> dict[str, Band]:
    found = {v.name: band(results.standing.records(v.row), measure) for v in results.variants}
    return {name: curve for name, curve in found.items() if curve}


def panels_of(results: Results, measure: str) -> list[Panel]:
    """One for each variant with a curve, except those that already show as another's reference."""
    bands = _bands(results, measure)
    references = {found.reference for found in results.contrasts if found.variant in bands}
    panels = []
    for name, curve in bands.items():
        if contrast := results.contrast_of(name):
            target = contrast.learning.target if contrast.learning and measure == "f1" else None
            panels.append(
                Panel(name, curve, contrast.reference, bands.get(contrast.reference), target)
            )
        elif name not in references:
            panels.append(Panel(name, curve, None, None, None))
    return panels


def _side_by_side(panels: Sequence[Panel], measure: str, cost: str, width: float) -> Figure:
    columns = 1 if width == NARROW else 2 if len(panels) == 4 else min(3, len(panels))
    rows = ceil(len(panels) / columns)
    # A legend that is wider than its panel would squeeze the panel, so names wrap to fit.
    letters = int(9.5 * width / columns)
    names = [[wrap(each or "", letters) for each in (p.name, p.reference)] for p in panels]
    lines_of_names = max("\n".join(pair).count("\n") + 1 for pair in names)
    height = (3 if width / columns > 4 else 2.2) + 0.16 * lines_of_names
    figure = Figure(figsize=(width, height * rows), layout="constrained")
    first: Axes | None = None
    for number, panel in enumerate(panels):
        axes = figure.add_subplot(rows, columns, number + 1, sharex=first, sharey=first)
        first = first or axes
        lines, labels = [], []
        sides = (panel.curve, BLUE, 3), (panel.reference_curve, GREY, 2)
        for name, (curve, colour, order) in zip(names[number], sides, strict=True):
            if curve:
                x = getattr(curve, cost)
                axes.fill_between(x, curve.low, curve.high, color=colour, alpha=0.2, linewidth=0)
                lines += axes.plot(x, curve.median, ".-", color=colour, markersize=4, zorder=order)
                labels.append(name)
        if panel.target is not None:
            axes.axhline(panel.target, color=INK, linewidth=0.7, linestyle=(0, (4, 3)))
        legend(axes, lines, labels, loc=(0, 1.01), handlelength=1.2, borderpad=0, labelspacing=0.2)
        _dress(axes, NAMES[measure] if number % columns == 0 else "", cost)
    if first:
        first.set_xlim(left=0)
    return figure


def _together(results: Results, measure: str, cost: str) -> Figure:
    bands = _bands(results, measure)
    names = [wrap(display(results.study.manifest, name, COLUMN), 20) for name in bands]
    figure = Figure(figsize=(COLUMN, 2.1 + legend_height(names, 2)), layout="constrained")
    axes, lines = figure.subplots(), []
    for number, curve in enumerate(bands.values()):
        x, look = getattr(curve, cost), series(number)
        axes.fill_between(x, curve.low, curve.high, color=look["color"], alpha=0.15, linewidth=0)
        lines += axes.plot(x, curve.median, linewidth=1, markersize=2.5, **look)
    legend(figure, lines, names, loc="outside upper center", ncols=2)
    _dress(axes, NAMES[measure], cost)
    axes.set_xlim(left=0)
    return figure


def _dress(axes: Axes, measure: str, cost: str) -> None:
    axes.set_ylabel(measure)
    axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 2.5, 5, 10]))
    if cost == "examples":
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.grid(axis="y")
