"""LaTeX for a paper: escaped text, signed figures, intervals, and booktabs tables."""

from collections.abc import Iterable, Sequence

from qafeatures.pages import wording

_ESCAPES = str.maketrans(
    {mark: f"\\{mark}" for mark in "&%$#_{}"}
    # Braces keep these from joining a ligature, or the line break before them.
    | {mark: f"{{{mark}}}" for mark in "[]*-`'"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
    }
)

#: A line of a table: a row's cells, or a string that is written as it is, such as `RULE`.
Line = Sequence[str] | str
RULE = r"\midrule"


def table(
    layout: str, lines: Iterable[Line], caption: str, *, wide: bool = False, label: str = ""
) -> str:
    r"""A booktabs table for a two-column paper.

    Args:
        layout: The `tabular` column specification, such as `"lrr"`.
        lines: The heading rows, a `RULE`, and the body. Cells are LaTeX, so `escape` any user text.
        caption: The caption, as LaTeX.
        wide: Whether the table spans both columns of the page.
        label: A key for `\ref`, if the table should have one.

    Example:
        table("lr", [["Model", "F1"], RULE, [escape(name), "79.9"]], "Scores on dev.")
    """
    environment = "table*" if wide else "table"
    written = [
        r"% Needs \usepackage{booktabs}.",
        rf"\begin{{{environment}}}[t]",
        r"\centering\footnotesize\setlength{\tabcolsep}{3pt}",
        rf"\begin{{tabular}}{{@{{}}{layout}@{{}}}}",
        r"\toprule",
        *(line if isinstance(line, str) else rf"{' & '.join(line)} \\" for line in lines),
        r"\bottomrule",
        r"\end{tabular}",
        rf"\caption{{{caption.strip()}}}" + (rf"\label{{{label}}}" if label else ""),
        rf"\end{{{environment}}}",
    ]
    return "\n".join(written) + "\n"


def spanning(columns: int, text: str, align: str = "c") -> str:
    """One cell that spans several columns."""
    return rf"\multicolumn{{{columns}}}{{{align}}}{{{text}}}"


def escape(text: str) -> str:
    """The text on one line, with every character that means something to LaTeX made literal."""
    return wording.one_line(text).translate(_ESCAPES)


def signed(value: float | None) -> str:
    """A difference with its sign and one decimal, or nothing for None."""
    return "" if value is None else f"${wording.signed(value, 1)}$"


def interval(low: float | None, high: float | None) -> str:
    """An interval in small type, or nothing if it has no ends."""
    ends = wording.interval(low, high, 1).replace("+", "")
    return rf"{{\scriptsize ${ends}$}}" if ends else ""
