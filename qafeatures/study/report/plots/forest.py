"""Forest plots: each contrast's difference and interval, on the primary set or on every set."""

from collections.abc import Sequence
from math import ceil

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from qafeatures.evaluation.verdicts import Verdict
from qafeatures.pages.figures import COLUMN, GREY, INK, WIDE, legend, wrap
from qafeatures.study.report.plots.names import at_largest_size, display
from qafeatures.study.statistics.analysis import Contrast, Results
from qafeatures.study.statistics.comparisons import Comparison

#: Each metric's place within a row, and the strength of its bar.
_METRICS = {"f1": (-0.18, 0.65), "em": (0.18, 0.25)}
_COLOURS = {
    Verdict.HELPS: "#0b7a55",
    Verdict.HURTS: "#bb3a1e",
    Verdict.NEGLIGIBLE: "#4a5a78",
    Verdict.CANNOT_TELL: "#946200",
    None: GREY,
}


def forest(results: Results, width: float) -> Figure:
    labels = _labels(results, width)
    figure = Figure(figsize=(width, 0.7 + _height(labels, width)), layout="constrained")
    axes = figure.subplots()
    _frame(axes, labels, results.study.manifest.margin)
    for row, contrast in enumerate(results.contrasts):
        _mark(axes, contrast, row, _METRICS["f1"][1])
    axes.set_xlabel(f"F1 minus the reference's{at_largest_size(results.study.manifest)}")
    return figure


def forest_by_set(results: Results, width: float) -> Figure:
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
        title = wrap(display(manifest, name, width), 24) + " (primary)" * (number == 0)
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
    figure.supxlabel(f"Score minus the reference's{at_largest_size(manifest)}", fontsize="medium")
    return figure


def _labels(results: Results, width: float) -> list[str]:
    manifest, contrasts = results.study.manifest, results.contrasts
    letters = 40 if width == WIDE else 22 if width == COLUMN else 18
    labels = [wrap(display(manifest, each.variant, width), letters) for each in contrasts]
    if len({contrast.reference for contrast in contrasts}) == 1:
        return labels
    against = [
        wrap(f"vs {display(manifest, each.reference, width)}", letters) for each in contrasts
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


def _mark(axes: Axes, found: Contrast | Comparison, place: float, strength: float) -> None:
    """A bar ends just where its interval does, and the estimate is too thin to hide an end."""
    colour = _COLOURS[found.verdict]
    if found.low is not None and found.high is not None:
        axes.hlines(
            place, found.low, found.high, colour, linewidth=4, alpha=strength, capstyle="butt"
        )
    if found.difference is not None:
        axes.plot(found.difference, place, "|", color=colour, markersize=8, markeredgewidth=0.8)
