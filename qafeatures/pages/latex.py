"""Text and figures for a paper."""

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


def escape(text: str) -> str:
    return wording.one_line(text).translate(_ESCAPES)


def signed(value: float | None) -> str:
    return "" if value is None else f"${wording.signed(value, 1)}$"


def interval(low: float | None, high: float | None) -> str:
    ends = wording.interval(low, high, 1).replace("+", "")
    return rf"{{\scriptsize ${ends}$}}" if ends else ""
