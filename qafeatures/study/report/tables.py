"""The table of results, for the page and as Markdown and CSV. Names stay text in each."""

import csv
import io
import string
from collections.abc import Callable, Iterator

from qafeatures.study.report import phrases
from qafeatures.study.report.paper import latex
from qafeatures.study.statistics.analysis import Results, VariantResult
from qafeatures.study.statistics.scores import MEASURES

__all__ = ["ALIGNMENT", "HEADINGS", "columns", "comma_separated", "latex", "markdown", "rows"]

#: The columns that every study can fill.
HEADINGS = (
    *("Variant", "Seeds", "Parameters", *MEASURES.values()),
    *("Reference", "Difference", "95% interval", "Verdict"),
)
ALIGNMENT = "lrrrrrlrrl"

#: The page gives these a table of their own, so that the verdicts stay in view.
COSTS = ("Parameters", "Trained on", "Prediction")

_MARKDOWN = str.maketrans({mark: f"\\{mark}" for mark in string.punctuation})

Format = Callable[[str], str]


def rows(results: Results, name: Format = str, figure: Format = str) -> Iterator[list[str]]:
    """The cells under `HEADINGS`, with the user's names and the figures formatted as given."""
    for variant in results.variants:
        cells = _cells(results, variant, name, figure)
        yield [cells[heading] for heading in HEADINGS]


def columns(results: Results, name: Format = str) -> dict[str, list[str]]:
    """Every row at every size, by heading, less the columns that say nothing in this study."""
    cells = [_cells(results, variant, name, str) for variant in results.all_variants]
    table = {heading: [row[heading] for row in cells] for heading in cells[0]}
    if not results.has_unanswerable:
        del table["AvNA"]
    if len(set(table["Trained on"]) - {""}) < 2:  # the caption says it
        del table["Trained on"]
    return {heading: column for heading, column in table.items() if any(column)}


def side(heading: str) -> str:
    return "l" if heading in ("Variant", "Reference", "Verdict") else "r"


def caption(results: Results, name: Format = str) -> str:
    trained = set(map(phrases.trained_on, results.all_variants)) - {""}
    budget = f", after training on {trained.pop()}" if len(trained) == 1 else ""
    on = name(phrases.one_line(results.study.manifest.verdict_set.name))
    closed = ", from the seeds compared when their rows stopped" * results.study.manifest.ladder
    chosen = phrases.thresholds(*results.all_variants)
    return (
        f"Mean ± standard deviation over the seeds, on {on}{budget}. Differences are in F1{closed}."
        + f" The selection set chose each run's no-answer threshold: {chosen}." * bool(chosen)
    )


def _cells(
    results: Results, variant: VariantResult, name: Format, figure: Format
) -> dict[str, str]:
    manifest = results.study.manifest
    scores = variant.scores.get(manifest.verdict_set.name)
    contrast, done = results.contrast_of(*variant.row), len(variant.seeds)
    return {
        "Variant": name(phrases.one_line(variant.name)),
        "Size": f"{variant.size:,}" if variant.size else "",
        "Seeds": str(done) if done == variant.planned else f"{done} of {variant.planned}",
        "Parameters": "" if variant.parameters is None else f"{variant.parameters:,}",
        "Trained on": phrases.trained_on(variant),
        "Prediction": phrases.cost(variant),
        **{
            heading: figure(phrases.spread(scores[measure])) if scores else ""
            for measure, heading in MEASURES.items()
        },
        "Reference": name(phrases.one_line(contrast.reference)) if contrast else "",
        "Compared": "{} and {}".format(*contrast.seeds) if contrast and manifest.ladder else "",
        "Difference": figure(phrases.signed(contrast.difference)) if contrast else "",
        "95% interval": figure(phrases.interval(contrast)) if contrast else "",
        "Verdict": phrases.verdict(contrast) if contrast else "",
    }


def _in_markdown(text: str) -> str:
    return text.translate(_MARKDOWN)


def markdown(results: Results) -> str:
    table = columns(results, _in_markdown)
    rule = ["--:" if side(heading) == "r" else ":--" for heading in table]
    lines = (
        f"| {' | '.join(row)} |\n" for row in (table, rule, *zip(*table.values(), strict=True))
    )
    return f"{''.join(lines)}\n{caption(results, _in_markdown)}\n"


def comma_separated(results: Results) -> str:
    """One plain number to a cell, for further work."""
    judged = results.study.manifest.verdict_set.name
    statistics = [(measure, kind) for measure in MEASURES for kind in ("mean", "sd")]
    outcome = ["difference", "low", "high", "verdict", "seeds_needed", "stopped"]
    costs = ["size", "training_questions", "training_examples", "prediction_ms", "prediction_ratio"]
    output = io.StringIO()
    writer = csv.writer(output, lineterminator="\n")
    scored = ["variant", "seeds", "parameters", *map("_".join, statistics)]
    writer.writerow([*scored, "reference", *outcome, *costs, "set"])
    for variant in results.all_variants:
        scores, contrast = variant.scores.get(judged), results.contrast_of(*variant.row)
        cells = [
            variant.name,
            len(variant.seeds),
            variant.parameters,
            *(getattr(scores[measure], kind) if scores else None for measure, kind in statistics),
            variant.reference,
            *(getattr(contrast, key) if contrast else None for key in outcome),
            *(getattr(variant, key) for key in costs),
            judged,
        ]
        writer.writerow(map(_csv_cell, cells))
    return output.getvalue()


def _csv_cell(value: object) -> object:
    if isinstance(value, str):
        text = phrases.one_line(value)
        # A spreadsheet would run a name such as "-pos" or "=1+1" as a formula.
        return f"'{text}" if text.startswith(("=", "+", "-", "@")) else text
    return round(value, 4) if isinstance(value, float) else value
