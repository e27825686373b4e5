"""A study's plots: forest plots of the differences, learning curves, and scores by training size.

Each is a function of its width, since it is drawn for the page, for a phone and for a paper.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from math import ceil

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter, MaxNLocator

from qafeatures.evaluation.intervals import Verdict
from qafeatures.pages.figures import (
    BLUE,
    COLUMN,
    GREY,
    INK,
    NARROW,
    WIDE,
    Drawing,
    legend,
    legend_height,
    series,
    wrap,
)
from qafeatures.study.report import phrases
from qafeatures.study.statistics.analysis import StudyAnalysis
from qafeatures.study.statistics.comparisons import JudgedDifference
from qafeatures.study.statistics.learning import CurveBand, band
from qafeatures.study.statistics.scores import ANSWERABLE, NAMES
from qafeatures.study.storage.manifest import Design, Variant

#: Each plot of curves: its measure, and what it is drawn against.
_CURVES = {
    "f1-by-examples": ("f1", "examples"),
    "f1-by-minutes": ("f1", "minutes"),
    "avna-by-examples": ("avna", "examples"),
    "answerable-f1-by-examples": (ANSWERABLE, "examples"),
}
#: Every plot's title, by the name of its files.
TITLES = {
    "forest": "Differences in F1",
    "sets": "Differences on each test set",
    "sizes": "F1 and each gain, by training size",
    **{name: f"{NAMES[measure]} against {cost}" for name, (measure, cost) in _CURVES.items()},
}

#: Each metric's place within a row, and the strength of its bar.
_METRICS = {"f1": (-0.18, 0.65), "em": (0.18, 0.25)}
_COLOURS = {
    Verdict.HELPS: "#0b7a55",
    Verdict.HURTS: "#bb3a1e",
    Verdict.NEGLIGIBLE: "#4a5a78",
    Verdict.CANNOT_TELL: "#946200",
    None: GREY,
}

#: A size, the value there, and the two ends of its band.
_Point = tuple[int | None, float | None, float | None, float | None]


def drawings(results: StudyAnalysis) -> dict[str, Drawing]:
    """The plots that have something to show, by the name of their files."""
    manifest = results.study.manifest
    found: dict[str, Drawing] = {}
    if any(contrast.difference is not None for contrast in results.contrasts):
        found["forest"] = partial(_forest, results)
        if len(manifest.test_sets) > 1:
            found["sets"] = partial(_forest_by_set, results)
    if manifest.sizes and any(variant.scores for variant in results.all_variants):
        found["sizes"] = partial(_by_size, results)
    unanswerable = manifest.selection_set.name in results.always_abstaining
    for name, (measure, cost) in _CURVES.items():
        if cost == "minutes" and not results.times_compare:
            continue
        if (measure != "avna" or unanswerable) and _panels(results, measure):
            found[name] = partial(_curves, results, measure, cost)
    return found


def _forest(results: StudyAnalysis, width: float) -> Figure:
    labels = _labels(results, width)
    figure = Figure(figsize=(width, 0.7 + _height(labels, width)), layout="constrained")
    axes = figure.subplots()
    _frame(axes, labels, results.study.manifest.margin)
    for row, contrast in enumerate(results.contrasts):
        _mark(axes, contrast, row, _METRICS["f1"][1])
    axes.set_xlabel(f"F1 minus the reference's{_at_largest_size(results.study.manifest)}")
    return figure


def _forest_by_set(results: StudyAnalysis, width: float) -> Figure:
    manifest, labels = results.study.manifest, _labels(results, width)
    sets = [each.name for each in manifest.test_sets]
    columns = 1 if width != WIDE else 2 if len(sets) == 4 else min(3, len(sets))
    rows = ceil(len(sets) / columns)
    height = 0.55 + rows * (0.5 + 1.25 * _height(labels, width))
    figure = Figure(figsize=(width, height), layout="constrained")
    first: Axes | None = None
    for number, name in enumerate(sets):
        axes = figure.add_subplot(rows, columns, number + 1, sharex=first)
        first = first or axes
        _frame(axes, labels if number % columns == 0 else [""] * len(labels), manifest.margin)
        title = wrap(_display(manifest, name, width), 24) + " (primary)" * (number == 0)
        axes.set_title(title, fontsize="medium", fontweight="bold")
        for row, contrast in enumerate(results.contrasts):
            for found in results.comparisons_of(contrast.row):
                if found.set == name and found.metric in _METRICS:
                    shift, strength = _METRICS[found.metric]
                    _mark(axes, found, row + shift, strength)
    keys = [
        Line2D([], [], color=INK, linewidth=4, alpha=strength) for _, strength in _METRICS.values()
    ]
    legend(figure, keys, [name.upper() for name in _METRICS], loc="outside upper right", ncols=2)
    figure.supxlabel(f"Score minus the reference's{_at_largest_size(manifest)}", fontsize="medium")
    return figure


def _labels(results: StudyAnalysis, width: float) -> list[str]:
    manifest, contrasts = results.study.manifest, results.contrasts
    letters = 40 if width == WIDE else 22 if width == COLUMN else 18
    labels = [wrap(_display(manifest, each.variant, width), letters) for each in contrasts]
    if len({contrast.reference for contrast in contrasts}) == 1:
        return labels
    against = [
        wrap(f"vs {_display(manifest, each.reference, width)}", letters) for each in contrasts
    ]
    pairs = list(zip(labels, against, strict=True))
    # Only a single line stays flush with the axis in a font other than the one measured.
    separator = " " if all(len(" ".join(pair)) <= letters for pair in pairs) else "\n"
    return [separator.join(pair) for pair in pairs]


def _height(labels: Sequence[str], width: float) -> float:
    lines = max(label.count("\n") + 1 for label in labels)
    return len(labels) * ((0.08 if width == COLUMN else 0.2) + 0.14 * lines)


def _frame(axes: Axes, labels: Sequence[str], margin: float) -> None:
    axes.use_sticky_edges = False
    axes.axvspan(-margin, margin, color="#e6eaf1", linewidth=0, zorder=0)
    axes.axvline(0, color=GREY, linewidth=0.5)
    axes.set_yticks(range(len(labels)), labels)
    axes.set_ylim(len(labels) - 0.4, -0.6)
    axes.tick_params(axis="y", length=0)
    axes.spines["left"].set_visible(False)
    axes.grid(axis="x")


def _mark(axes: Axes, found: JudgedDifference, place: float, strength: float) -> None:
    """Draw an interval as a bar that ends exactly at its ends, and the estimate as a thin line."""
    colour = _COLOURS[found.verdict]
    if found.low is not None and found.high is not None:
        axes.hlines(
            place, found.low, found.high, colour, linewidth=4, alpha=strength, capstyle="butt"
        )
    if found.difference is not None:
        axes.plot(found.difference, place, "|", color=colour, markersize=8, markeredgewidth=0.8)


@dataclass(frozen=True)
class _Panel:
    """One variant's learning curve beside its reference's."""

    name: str
    curve: CurveBand
    reference: str | None
    reference_curve: CurveBand | None
    target: float | None


def _curves(results: StudyAnalysis, measure: str, cost: str, width: float) -> Figure:
    if width == COLUMN:
        figure = _together(results, measure, cost)
    else:
        figure = _side_by_side(_panels(results, measure), measure, cost, width)
    label = f"Training {cost}{_at_largest_size(results.study.manifest)}"
    for axes in figure.axes:
        axes.set_xlabel(label)
    return figure


def _bands(results: StudyAnalysis, measure: str) -> dict[str, CurveBand]:
    found = {v.name: band(results.standing.records(v.row), measure) for v in results.variants}
    return {name: curve for name, curve in found.items() if curve}


def _panels(results: StudyAnalysis, measure: str) -> list[_Panel]:
    """A panel for each variant with a curve, unless it already shows as another's reference."""
    bands = _bands(results, measure)
    references = {found.reference for found in results.contrasts if found.variant in bands}
    panels = []
    for name, curve in bands.items():
        if contrast := results.contrast_of(name):
            target = contrast.learning.target if contrast.learning and measure == "f1" else None
            panels.append(
                _Panel(name, curve, contrast.reference, bands.get(contrast.reference), target)
            )
        elif name not in references:
            panels.append(_Panel(name, curve, None, None, None))
    return panels


def _side_by_side(panels: Sequence[_Panel], measure: str, cost: str, width: float) -> Figure:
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


def _together(results: StudyAnalysis, measure: str, cost: str) -> Figure:
    bands = _bands(results, measure)
    names = [wrap(_display(results.study.manifest, name, COLUMN), 20) for name in bands]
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


def _by_size(results: StudyAnalysis, width: float) -> Figure:
    manifest = results.study.manifest
    columns = 4 if width == WIDE else 2
    names = [_name(manifest, variant, width) for variant in manifest.variants]
    height = (3.2 if width == WIDE else 3.6) + legend_height(names, columns)
    figure = Figure(figsize=(width, height), layout="constrained")
    scores, gains = figure.subplots(*((1, 2) if width == WIDE else (2, 1)), sharex=True)
    gains.axhline(0, color=GREY, linewidth=0.9)
    lines = []
    for number, variant in enumerate(manifest.variants):
        rows = (each for each in results.all_variants if each.name == variant.name and each.scores)
        spreads = [(each.size, each.scores[manifest.verdict_set.name]["f1"]) for each in rows]
        lines += _line(
            scores, [(n, f1.mean, min(f1.runs), max(f1.runs)) for n, f1 in spreads], number
        )
        contrasts = (each for each in results.all_contrasts if each.variant == variant.name)
        _line(
            gains, [(each.size, each.difference, each.low, each.high) for each in contrasts], number
        )
    for axes, title in ((scores, "F1"), (gains, "F1 minus the reference's")):
        axes.set_xscale("log")
        axes.set_xticks(manifest.sizes, [f"{size:,}" for size in manifest.sizes])
        axes.minorticks_off()
        axes.set_ylabel(title)
        axes.set_xlabel("Training questions" if width == WIDE or axes is gains else "")
        axes.grid(axis="y")
    legend(figure, lines, names, loc="outside upper center", ncols=columns)
    return figure


def _name(design: Design, variant: Variant, width: float) -> str:
    lines = [_display(design, variant.name, width)]
    if variant.reference:
        lines.append(f"vs {_display(design, variant.reference, width)}")
    return "\n".join(wrap(line, 28 if width == WIDE else 20) for line in lines)


def _line(axes: Axes, points: Sequence[_Point], number: int) -> list[Line2D]:
    sizes, values, lows, highs = np.array(points, dtype=float).reshape(-1, 4).T
    look = series(number)
    axes.fill_between(sizes, lows, highs, color=look["color"], alpha=0.15, linewidth=0)
    axes.vlines(sizes, lows, highs, color=look["color"], alpha=0.5, linewidth=1)
    return axes.plot(sizes, values, linewidth=1.4, markersize=4, **look)


def _display(design: Design, name: str, width: float) -> str:
    """What a plot calls a variant or a set. One for a paper uses the study's `labels`."""
    return phrases.label(design, name) if width == COLUMN else name


def _at_largest_size(design: Design) -> str:
    """A second line for the label of an axis that shows one size of several."""
    return f"\nwith {design.largest_size:,} training questions" if design.sizes else ""
