"""A study's plots, as SVG whose labels are plain text, and as PDF at the width of a column."""

import io
import logging
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import matplotlib.style
from matplotlib.figure import Figure

from qafeatures.study.report.plots.curves import curves, panels_of
from qafeatures.study.report.plots.forest import forest, forest_by_set
from qafeatures.study.report.plots.sizes import by_size
from qafeatures.study.report.plots.style import COLUMN, NARROW, STYLE, WIDE
from qafeatures.study.statistics.analysis import Results
from qafeatures.study.statistics.scores import ANSWERABLE

#: Each plot of curves: its measure, and what it is drawn against.
_CURVES = {
    "f1-by-examples": ("f1", "examples"),
    "f1-by-minutes": ("f1", "minutes"),
    "avna-by-examples": ("avna", "examples"),
    "answerable-f1-by-examples": (ANSWERABLE, "examples"),
}
NAMES = {"forest", "sets", "sizes", *_CURVES}


@dataclass(frozen=True)
class Plot:
    wide: str
    #: Laid out for a phone.
    narrow: str
    #: For a paper, with the study's display names.
    pdf: bytes = b""


def draw(results: Results) -> dict[str, Plot]:
    """The plots that have something to show, by name."""
    study, manifest = results.study, results.study.manifest
    drawings: dict[str, Callable[[float], Figure]] = {}
    if any(contrast.difference is not None for contrast in results.contrasts):
        drawings["forest"] = partial(forest, results)
        if len(manifest.test_sets) > 1:
            drawings["sets"] = partial(forest_by_set, results)
    if manifest.sizes and any(variant.scores for variant in results.all_variants):
        drawings["sizes"] = partial(by_size, results)
    unanswerable = 0 in study.questions[manifest.selection_set.name].answer_lengths
    for name, (measure, cost) in _CURVES.items():
        if (measure != "avna" or unanswerable) and panels_of(results, measure):
            drawings[name] = partial(curves, results, measure, cost)
    logging.getLogger("fontTools").setLevel(logging.ERROR)  # it logs each font that it embeds
    with matplotlib.style.context(["default", STYLE]), warnings.catch_warnings():
        # The viewer's fonts draw an SVG's text. Matplotlib's own only measure it.
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not")
        return {
            name: Plot(_svg(drawing(WIDE)), _svg(drawing(NARROW)), _pdf(drawing))
            for name, drawing in drawings.items()
        }


def _svg(figure: Figure) -> str:
    output = io.StringIO()
    figure.savefig(output, format="svg", metadata={"Date": None, "Creator": None})
    return output.getvalue()


def _pdf(drawing: Callable[[float], Figure]) -> bytes:
    output = io.BytesIO()
    with matplotlib.rc_context({"font.size": 7.5}):
        drawing(COLUMN).savefig(output, format="pdf", metadata={"CreationDate": None})
    return output.getvalue()
