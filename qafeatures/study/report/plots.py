"""The forest plot and the learning curves, as SVG whose labels are plain text."""

import io
import textwrap
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from math import ceil

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, MaxNLocator

from qafeatures.evaluation.verdicts import Verdict
from qafeatures.study.analysis import MEASURES, Results
from qafeatures.study.learning import Band, band
from qafeatures.study.report.wording import one_line

#: Each plot of curves: its measure, and what it is drawn against.
_CURVES = {
    "f1-by-examples": ("f1", "examples"),
    "f1-by-minutes": ("f1", "minutes"),
    "avna-by-examples": ("avna", "examples"),
}
NAMES = {"forest", *_CURVES}

_INK, _GREY, _BLUE = "#1c2330", "#737b88", "#1f5fbf"
_COLOURS = {
    Verdict.HELPS: "#0b7a55",
    Verdict.HURTS: "#bb3a1e",
    Verdict.NEGLIGIBLE: "#4a5a78",
    Verdict.CANNOT_TELL: "#946200",
    None: _GREY,
}
_STYLE = {
    "text.parse_math": False,  # a name with two dollar signs is no formula
    "svg.fonttype": "none",
    "svg.hashsalt": "qafeatures",  # the same ids, and so the same file, every time
    "font.size": 9,
    "font.sans-serif": ["Helvetica", "Arial", "Liberation Sans", "DejaVu Sans"],
    "text.color": _INK,
    "axes.edgecolor": "#c5cad3",
    "axes.labelcolor": _INK,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "grid.color": "#e9ebef",
    "xtick.color": "#c5cad3",
    "ytick.color": "#c5cad3",
    "xtick.labelcolor": _INK,
    "ytick.labelcolor": _INK,
}
_WIDE, _NARROW = 9.6, 3.6


@dataclass(frozen=True)
class Plot:
    wide: str
    #: Laid out for a phone.
    narrow: str


@dataclass(frozen=True)
class _Panel:
    name: str
    curve: Band
    reference: str | None
    reference_curve: Band | None
    target: float | None


def draw(results: Results) -> dict[str, Plot]:
    """The plots that have something to show, by name."""
    study = results.study
    drawings: dict[str, Callable[[float], Figure]] = {}
    if any(contrast.difference is not None for contrast in results.contrasts):
        drawings["forest"] = partial(_forest, results)
    unanswerable = 0 in study.questions[study.manifest.selection_set.name].answer_lengths
    for name, (measure, cost) in _CURVES.items():
        if (measure != "avna" or unanswerable) and (panels := _panels(results, measure)):
            drawings[name] = partial(_curves, panels, measure, cost)
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        # The viewer's fonts draw the text. Matplotlib's own only measure it.
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not")
        return {
            name: Plot(_svg(drawing(_WIDE)), _svg(drawing(_NARROW)))
            for name, drawing in drawings.items()
        }


def _svg(figure: Figure) -> str:
    output = io.StringIO()
    figure.savefig(output, format="svg", metadata={"Date": None, "Creator": None})
    return output.getvalue()


def _label(name: str, width: int) -> str:
    return textwrap.fill(one_line(name), width, max_lines=2, placeholder="…")


def _forest(results: Results, width: float) -> Figure:
    manifest, contrasts = results.study.manifest, results.contrasts
    letters = 40 if width == _WIDE else 18
    labels = [_label(contrast.variant, letters) for contrast in contrasts]
    if len({contrast.reference for contrast in contrasts}) > 1:
        against = [_label(f"vs {contrast.reference}", letters) for contrast in contrasts]
        pairs = list(zip(labels, against, strict=True))
        # Only a single line stays flush with the axis in a font other than the one measured.
        separator = " " if all(len(" ".join(pair)) <= letters for pair in pairs) else "\n"
        labels = [separator.join(pair) for pair in pairs]
    row_height = 0.2 + 0.14 * max(label.count("\n") + 1 for label in labels)
    figure = Figure(figsize=(width, 0.7 + row_height * len(labels)), layout="constrained")
    axes = figure.subplots()
    axes.use_sticky_edges = False
    axes.axvspan(-manifest.margin, manifest.margin, color="#e6eaf1", linewidth=0, zorder=0)
    axes.axvline(0, color=_GREY, linewidth=0.9)
    for row, contrast in enumerate(contrasts):
        colour = _COLOURS[contrast.verdict]
        if contrast.low is not None and contrast.high is not None:
            axes.plot([contrast.low, contrast.high], [row, row], color=colour, linewidth=2.2)
        if contrast.difference is not None:
            fill = colour if contrast.verdict else "white"
            axes.plot(contrast.difference, row, "o", color=colour, markerfacecolor=fill)
    axes.set_yticks(range(len(labels)), labels)
    axes.set_ylim(len(labels) - 0.4, -0.6)
    axes.set_xlabel("F1 minus the reference's")
    axes.tick_params(axis="y", length=0)
    axes.spines["left"].set_visible(False)
    axes.grid(axis="x")
    return figure


def _panels(results: Results, measure: str) -> list[_Panel]:
    """One for each trained variant, except those that already show as another's reference."""
    study = results.study
    bands = {
        variant.name: found
        for variant in study.manifest.variants
        if not variant.rescores and (found := band(study.records_of(variant.name), measure))
    }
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


def _curves(panels: Sequence[_Panel], measure: str, cost: str, width: float) -> Figure:
    columns = 1 if width == _NARROW else 2 if len(panels) == 4 else min(3, len(panels))
    rows = ceil(len(panels) / columns)
    height = 3.2 if width / columns > 4 else 2.4
    figure = Figure(figsize=(width, height * rows), layout="constrained")
    first: Axes | None = None
    for number, panel in enumerate(panels):
        axes = figure.add_subplot(rows, columns, number + 1, sharex=first, sharey=first)
        first = first or axes
        lines, labels = [], []
        for name, curve, colour, order in (
            (panel.name, panel.curve, _BLUE, 3),
            (panel.reference, panel.reference_curve, _GREY, 2),
        ):
            if name and curve:
                x = getattr(curve, cost)
                axes.fill_between(x, curve.low, curve.high, color=colour, alpha=0.2, linewidth=0)
                lines += axes.plot(x, curve.mean, ".-", color=colour, markersize=4, zorder=order)
                labels.append(_label(name, 26))
        if panel.target is not None:
            axes.axhline(panel.target, color=_INK, linewidth=0.7, linestyle=(0, (4, 3)))
        # Set afterwards, since a legend drops a label that starts with an underscore.
        names = ["name"] * len(lines)
        legend = axes.legend(lines, names, loc=(0, 1.01), ncols=2, frameon=False)
        for text, label in zip(legend.get_texts(), labels, strict=True):
            text.set_text(label)
        axes.set_xlabel(f"Training {cost}")
        axes.set_ylabel(MEASURES[measure] if number % columns == 0 else "")
        axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 2.5, 5, 10]))
        if cost == "examples":
            axes.xaxis.set_major_formatter(EngFormatter(sep=""))
        axes.grid(axis="y")
    if first:
        first.set_xlim(left=0)
    return figure
