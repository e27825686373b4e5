"""The table of results as Markdown and CSV. Names stay text in each."""

import csv
import io
import string

from qafeatures.pages.wording import one_line, signed
from qafeatures.study.report import phrases
from qafeatures.study.statistics.analysis import Results, VariantResult
from qafeatures.study.statistics.scores import MEASURES

_MARKDOWN = str.maketrans({mark: f"\\{mark}" for mark in string.punctuation})
#: Within a sentence, the marks that can start no markup are left readable.
_PROSE = {mark: escaped for mark, escaped in _MARKDOWN.items() if chr(mark) not in ".,'-"}


def markdown(results: Results) -> str:
    """Every row at every size, less the columns that say nothing in this study."""
    rows = [_cells(results, variant) for variant in results.all_variants]
    headings = [heading for heading in rows[0] if any(row[heading] for row in rows)]
    if len({row["Trained on"] for row in rows} - {""}) == 1:  # the caption says it
        headings.remove("Trained on")
    rule = [":--" if each in ("Variant", "Reference", "Verdict") else "--:" for each in headings]
    lines = [headings, rule, *([row[heading] for heading in headings] for row in rows)]
    table = "".join(f"| {' | '.join(line)} |\n" for line in lines)
    return f"{table}\n{phrases.caption(results).translate(_PROSE)}\n"


def _cells(results: Results, variant: VariantResult) -> dict[str, str]:
    judged = results.study.manifest.verdict_set.name
    scores = variant.scores.get(judged)
    contrast, done = results.contrast_of(*variant.row), len(variant.seeds)
    return {
        "Variant": one_line(variant.name).translate(_MARKDOWN),
        "Size": f"{variant.size:,}" if variant.size else "",
        "Seeds": str(done) if done == variant.planned else f"{done} of {variant.planned}",
        "Parameters": "" if variant.parameters is None else f"{variant.parameters:,}",
        "Trained on": phrases.trained_on(variant),
        "Prediction": phrases.cost(results, variant),
        **{
            MEASURES[measure]: phrases.spread(scores[measure]) if scores else ""
            for measure in phrases.measures(results, judged)
        },
        "Reference": one_line(variant.reference or "").translate(_MARKDOWN),
        "Difference": signed(contrast.difference) if contrast else "",
        "95% interval": phrases.interval(contrast) if contrast else "",
        "Verdict": phrases.verdict(contrast) if contrast else "",
    }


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
        text = one_line(value)
        # A spreadsheet would run a name such as "-pos" or "=1+1" as a formula.
        return f"'{text}" if text.startswith(("=", "+", "-", "@")) else text
    return round(value, 4) if isinstance(value, float) else value
