"""The rows and the axis of `parts.forest`, a forest plot in plain HTML."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil, floor, log10


@dataclass(frozen=True)
class Effect:
    """One row of the plot: an estimate, its interval and its verdict. A figure may be missing."""

    label: str
    estimate: float | None
    low: float | None
    high: float | None
    #: The badge's text. The stylesheet colours the studies' verdicts and the screen's.
    verdict: str
    #: Small print after the label, such as what the row is compared with.
    note: str = ""
    #: The id of the place on the page that says more.
    link: str = ""


@dataclass(frozen=True)
class Axis:
    """The plot's horizontal axis."""

    start: float
    end: float
    ticks: list[float]

    def at(self, value: float) -> str:
        """Where a value lies along the axis, as a CSS percentage."""
        return f"{100 * (value - self.start) / (self.end - self.start):.2f}%"


def axis(effects: Sequence[Effect], margin: float = 0) -> Axis:
    """Make an axis that holds every row, the margin and zero, with round ticks that fit a phone."""
    ends = (value for each in effects for value in (each.estimate, each.low, each.high))
    values = [-margin, margin, *(value for value in ends if value is not None)]
    room = (max(values) - min(values)) / 25 or 1
    start, end = min(values) - room, max(values) + room
    unit = 10 ** floor(log10((end - start) / 6))
    step = next(unit * each for each in (1, 2, 5, 10) if (end - start) / (unit * each) <= 6)
    return Axis(start, end, [n * step for n in range(ceil(start / step), floor(end / step) + 1)])
