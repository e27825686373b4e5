"""The table of results, as Markdown, LaTeX and CSV. Names stay text in each."""

import csv
import io
import string
from collections.abc import Callable, Iterator

from qafeatures.study.analysis import MEASURES, Results
from qafeatures.study.report import wording

HEADINGS = (
    *("Variant", "Seeds", "Parameters", *MEASURES.values()),
    *("Reference", "Difference", "95% interval", "Verdict"),
)
ALIGNMENT = "lrrrrrlrrl"

_MARKDOWN = str.maketrans({mark: f"\\{mark}" for mark in string.punctuation})
_LATEX = str.maketrans(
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


def rows(
    results: Results, name: Callable[[str], str] = str, figure: Callable[[str], str] = str
) -> Iterator[list[str]]:
    """The cells under `HEADINGS`, with the user's names and the figures formatted as given."""
    for variant in results.variants:
        scores = variant.scores.get(results.study.manifest.verdict_set.name)
        contrast = results.contrast_of(variant.name)
        done = len(variant.seeds)
        yield [
            name(wording.one_line(variant.name)),
            str(done) if done == variant.planned else f"{done} of {variant.planned}",
            "" if variant.parameters is None else f"{variant.parameters:,}",
            *(figure(wording.spread(scores[measure])) if scores else "" for measure in MEASURES),
            name(wording.one_line(contrast.reference)) if contrast else "",
            figure(wording.signed(contrast.difference)) if contrast else "",
            figure(wording.interval(contrast)) if contrast else "",
            wording.verdict(contrast) if contrast else "",
        ]


def markdown(results: Results) -> str:
    rule = ["--:" if side == "r" else ":--" for side in ALIGNMENT]
    body = rows(results, name=lambda text: text.translate(_MARKDOWN))
    return "".join(f"| {' | '.join(row)} |\n" for row in (HEADINGS, rule, *body))


def latex(results: Results) -> str:
    body = rows(
        results,
        name=lambda text: text.translate(_LATEX),
        figure=lambda text: "$" + text.replace("±", r"\pm") + "$" if text else "",
    )
    lines = [
        r"% Needs \usepackage{booktabs}.",
        rf"\begin{{tabular}}{{{ALIGNMENT}}}",
        r"\toprule",
        " & ".join(heading.translate(_LATEX) for heading in HEADINGS) + r" \\",
        r"\midrule",
        *(" & ".join(row) + r" \\" for row in body),
        r"\bottomrule",
        r"\end{tabular}",
    ]
    return "\n".join(lines) + "\n"


def comma_separated(results: Results) -> str:
    """One plain number to a cell, for further work."""
    statistics = [(measure, kind) for measure in MEASURES for kind in ("mean", "sd")]
    outcome = ["difference", "low", "high", "verdict", "seeds_needed"]
    output = io.StringIO()
    writer = csv.writer(output, lineterminator="\n")
    writer.writerow(
        ["variant", "seeds", "parameters", *map("_".join, statistics), "reference", *outcome]
    )
    for variant in results.variants:
        scores = variant.scores.get(results.study.manifest.verdict_set.name)
        contrast = results.contrast_of(variant.name)
        cells = [
            variant.name,
            len(variant.seeds),
            variant.parameters,
            *(getattr(scores[measure], kind) if scores else None for measure, kind in statistics),
            variant.reference,
            *(getattr(contrast, key) if contrast else None for key in outcome),
        ]
        writer.writerow(map(_csv_cell, cells))
    return output.getvalue()


def _csv_cell(value: object) -> object:
    if isinstance(value, str):
        text = wording.one_line(value)
        # A spreadsheet would run a name such as "-pos" or "=1+1" as a formula.
        return f"'{text}" if text.startswith(("=", "+", "-", "@")) else text
    return round(value, 4) if isinstance(value, float) else value
