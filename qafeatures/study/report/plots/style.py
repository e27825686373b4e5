"""What the plots share. A drawing is a function of its width, which also tells its medium."""

import textwrap
from collections.abc import Sequence
from typing import Any

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from qafeatures.evaluation.verdicts import Verdict
from qafeatures.study.report import phrases
from qafeatures.study.storage.manifest import Design

#: In inches: the page, a phone, and one column of a two-column paper.
WIDE, NARROW, COLUMN = 9.6, 3.6, 3.03

INK, GREY, BLUE = "#1c2330", "#737b88", "#1f5fbf"
COLOURS = {
    Verdict.HELPS: "#0b7a55",
    Verdict.HURTS: "#bb3a1e",
    Verdict.NEGLIGIBLE: "#4a5a78",
    Verdict.CANNOT_TELL: "#946200",
    None: GREY,
}
STYLE = {
    "text.parse_math": False,  # a name with two dollar signs is no formula
    "svg.fonttype": "none",
    "svg.hashsalt": "qafeatures",  # the same ids, and so the same file, every time
    "pdf.fonttype": 42,  # publishers refuse Type 3 fonts
    "font.size": 9,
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
#: Okabe and Ito's colours, which colour-blind readers can tell apart, and markers for print.
_PALETTE = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
_MARKERS = "os^Dv"


def series(number: int) -> dict[str, Any]:
    """The look of a variant's line, where all share one plot. The baseline is number 0."""
    colour = _PALETTE[(number - 1) % len(_PALETTE)] if number else GREY
    return {"color": colour, "marker": _MARKERS[number % len(_MARKERS)]}


def display(design: Design, name: str, width: float) -> str:
    return phrases.label(design, name) if width == COLUMN else name


def wrap(name: str, letters: int) -> str:
    return textwrap.fill(phrases.one_line(name), letters, max_lines=2, placeholder="…")


def legend(
    owner: Axes | Figure, handles: Sequence[Artist], labels: Sequence[str], **options: Any
) -> None:
    # Set afterwards, since a legend drops a label that starts with an underscore.
    made = owner.legend(handles, ["name"] * len(handles), frameon=False, **options)
    for text, label in zip(made.get_texts(), labels, strict=True):
        text.set_text(label)
