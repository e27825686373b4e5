"""The common style of matplotlib's plots, and saving them as SVG or PDF."""

import io
import logging
import textwrap
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import matplotlib.style
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from more_itertools import divide

from qafeatures.pages.wording import one_line

#: Draws a figure at the width that it is given.
Drawing = Callable[[float], Figure]

#: Widths in inches: of the page, of a phone, and of one column of a two-column paper.
WIDE, NARROW, COLUMN = 9.6, 3.6, 3.03

INK, GREY, BLUE = "#1c2330", "#737b88", "#1f5fbf"
_STYLE = {
    "text.parse_math": False,  # a name with two dollar signs is no formula
    "svg.fonttype": "none",
    "svg.hashsalt": "qafeatures",  # the same ids, and so the same file, every time
    "pdf.fonttype": 42,  # publishers refuse Type 3 fonts
    "font.sans-serif": ["Helvetica", "Arial", "Liberation Sans", "DejaVu Sans"],
    "text.color": INK,
    "axes.edgecolor": "#c5cad3",
    "axes.labelcolor": INK,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "grid.color": "#e9ebef",
    "xtick.color": "#c5cad3",
    "ytick.color": "#c5cad3",
    "xtick.labelcolor": INK,
    "ytick.labelcolor": INK,
}
#: Okabe and Ito's colours, which colour-blind readers can tell apart, and then Tol's.
_PALETTE = (
    *("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000"),
    *("#882255", "#999933", "#332288", "#44aa99"),
)
_MARKERS, _DASHES = "os^Dv", ("-", "--", ":", "-.")


@dataclass(frozen=True)
class Plot:
    """What `parts.figure` shows: one SVG for the page, and one laid out for a phone."""

    wide: str
    narrow: str


def plot(drawing: Drawing) -> Plot:
    """Draw a plot for a page, at both of its widths."""
    return Plot(svg(drawing), svg(drawing, NARROW))


def svg(drawing: Drawing, width: float = WIDE) -> str:
    """Draw a plot as SVG text, at a width in inches."""
    output = io.StringIO()
    with _styled(9):
        drawing(width).savefig(output, format="svg", metadata={"Date": None, "Creator": None})
    return output.getvalue()


def pdf(drawing: Drawing) -> bytes:
    """Draw a plot as a PDF that fits one column of a paper."""
    output = io.BytesIO()
    logging.getLogger("fontTools").setLevel(logging.ERROR)  # it logs each font that it embeds
    with _styled(7.5):
        drawing(COLUMN).savefig(output, format="pdf", metadata={"CreationDate": None})
    return output.getvalue()


@contextmanager
def _styled(font_size: float) -> Iterator[None]:
    style: list[Any] = ["default", _STYLE, {"font.size": font_size}]
    with matplotlib.style.context(style), warnings.catch_warnings():
        # The viewer's fonts draw an SVG's text. Matplotlib's own only measure it.
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not")
        yield


def series(number: int) -> dict[str, Any]:
    """The colour, marker and dashes of one of several lines. Number 0 is the grey baseline."""
    turn, place = divmod(max(0, number - 1), len(_PALETTE))
    return {
        "color": _PALETTE[place] if number else GREY,
        "marker": _MARKERS[number % len(_MARKERS)],
        "linestyle": _DASHES[turn % len(_DASHES)],
    }


def wrap(name: str, letters: int) -> str:
    """Wrap a name to three lines. A longer one loses its middle, since names differ at the end."""
    lines = textwrap.wrap(one_line(name), letters)
    return "\n".join(lines if len(lines) <= 3 else [lines[0], f"…{lines[-2][1:]}", lines[-1]])


def legend_height(labels: Sequence[str], columns: int) -> float:
    """A legend's height in inches. Add it to the figure's, so that the plot keeps its size."""
    parts = divide(columns, labels)
    return max(sum(0.2 + 0.14 * label.count("\n") for label in part) for part in parts)


def legend(
    owner: Axes | Figure, handles: Sequence[Artist], labels: Sequence[str], **options: Any
) -> None:
    """Add a legend that shows every label as it is. `options` are matplotlib's."""
    # Set afterwards, since a legend drops a label that starts with an underscore.
    made = owner.legend(handles, ["name"] * len(handles), frameon=False, **options)
    for text, label in zip(made.get_texts(), labels, strict=True):
        text.set_text(label)
