"""F1, and each variant's gain, against the number of training questions."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from qafeatures.pages.figures import GREY, WIDE, legend, legend_height, series, wrap
from qafeatures.study.report.plots.names import display
from qafeatures.study.statistics.analysis import Results
from qafeatures.study.storage.manifest import Design, Variant

#: A size, the value there, and the two ends of its band.
_Point = tuple[int | None, float | None, float | None, float | None]


def by_size(results: Results, width: float) -> Figure:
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
    lines = [display(design, variant.name, width)]
    if variant.reference:
        lines.append(f"vs {display(design, variant.reference, width)}")
    return "\n".join(wrap(line, 28 if width == WIDE else 20) for line in lines)


def _line(axes: Axes, points: Sequence[_Point], number: int) -> list[Line2D]:
    sizes, values, lows, highs = np.array(points, dtype=float).reshape(-1, 4).T
    look = series(number)
    axes.fill_between(sizes, lows, highs, color=look["color"], alpha=0.15, linewidth=0)
    axes.vlines(sizes, lows, highs, color=look["color"], alpha=0.5, linewidth=1)
    return axes.plot(sizes, values, linewidth=1.4, markersize=4, **look)
