"""A study's results as text: for the terminal, and as rows, Markdown, CSV and JSON.

A variant's name may look like markup or a formula, and stays plain text in each of them.
"""

import csv
import io
import string
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict
from enum import Enum
from itertools import product
from operator import itemgetter
from statistics import fmean
from typing import Any

from more_itertools import flatten, map_reduce

from qafeatures.evaluation.intervals import ALPHA
from qafeatures.pages.wording import one_line, signed
from qafeatures.study.report import notes, phrases
from qafeatures.study.statistics.analysis import StudyAnalysis
from qafeatures.study.statistics.comparisons import Breakdown
from qafeatures.study.statistics.scores import ANSWERABLE, MEASURES
from qafeatures.study.statistics.standing import Standing, describe_setting
from qafeatures.study.statistics.variants import VariantResult
from qafeatures.study.storage.folder import Study
from qafeatures.study.storage.manifest import FORMAT_VERSION, StudyRun

_MARKDOWN = str.maketrans({mark: f"\\{mark}" for mark in string.punctuation})
#: Within a sentence, the marks that can start no markup are left readable.
_PROSE = {mark: escaped for mark, escaped in _MARKDOWN.items() if chr(mark) not in ".,'-"}
_COSTS = ("size", "training_questions", "training_examples", "prediction_ms", "prediction_ratio")


def terminal_summary(results: StudyAnalysis) -> str:
    """The scores and verdicts that end `qafeatures study` and `qafeatures report`."""
    manifest = results.study.manifest
    lines = [one_line(f"{manifest.name}: F1 on {manifest.verdict_set.name}")]
    if start := results.starting_model:
        lines.append(f"  {one_line(start.name)}, before fine-tuning: {start.f1:.2f}")
    for variant in results.all_variants:
        first, *details = map(one_line, _describe(results, variant))
        lines += [f"  {first}", *(f"      {line}" for line in details)]
    if floor := results.always_abstaining.get(manifest.verdict_set.name):
        lines.append(f"  Always abstaining scores {floor:.2f}.")
    return "\n".join(lines)


def _describe(results: StudyAnalysis, variant: VariantResult) -> Iterator[str]:
    manifest, contrast = results.study.manifest, results.contrast_of(*variant.row)
    scores = variant.scores.get(manifest.verdict_set.name)
    line = f"{variant.row}: {phrases.spread(scores['f1']) if scores else 'no finished run'}"
    if contrast:
        line += (
            f"; against {contrast.reference}: {phrases.verdict(contrast).upper()} "
            f"{phrases.amount(contrast)} {phrases.explanation(contrast, manifest)}"
        )
    yield line
    if contrast and contrast.verdict:
        alone = phrases.uncorrected(contrast)
        yield phrases.stopped(contrast) + f"; uncorrected {alone}" * bool(alone)
    if scores and ANSWERABLE in scores:
        answerable, avna = (phrases.spread(scores[each]) for each in (ANSWERABLE, "avna"))
        yield f"Answerable F1, with abstaining turned off: {answerable}; AvNA: {avna}"
    for found in results.comparisons_of(variant.row):
        if found.verdict and not found.primary:
            need = phrases.need(found)
            yield f"{phrases.measure(found)}: {phrases.outcome(found)}" + f"; {need}" * bool(need)
    if variant.thresholds:
        yield f"no-answer threshold, chosen on the selection set: {phrases.thresholds(variant)}"
    if variant.setting:
        yield f"tuned to {describe_setting(variant.setting)}"
    if cost := phrases.cost(results, variant):
        yield f"prediction: {cost}"


def shown_rows(results: StudyAnalysis) -> list[dict[str, str]]:
    """The table of scores as text, without the columns that say nothing in this study."""
    table = [_cells(results, variant) for variant in results.all_variants]
    headings = [heading for heading in table[0] if any(row[heading] for row in table)]
    if len({row["Trained on"] for row in table} - {""}) == 1:  # the caption says it
        headings.remove("Trained on")
    return [{heading: row[heading] for heading in headings} for row in table]


def markdown(results: StudyAnalysis) -> str:
    """The content of `table.md`."""
    table = shown_rows(results)
    for row in table:
        row |= {key: row[key].translate(_MARKDOWN) for key in row.keys() & {"Variant", "Reference"}}
    rule = [":--" if each in ("Variant", "Reference", "Verdict") else "--:" for each in table[0]]
    lines = [table[0].keys(), rule, *(row.values() for row in table)]
    text = "".join(f"| {' | '.join(line)} |\n" for line in lines)
    return f"{text}\n{phrases.caption(results).translate(_PROSE)}\n"


def _cells(results: StudyAnalysis, variant: VariantResult) -> dict[str, str]:
    judged = results.study.manifest.verdict_set.name
    scores = variant.scores.get(judged)
    contrast, done = results.contrast_of(*variant.row), len(variant.seeds)
    return {
        "Variant": one_line(variant.name),
        "Size": f"{variant.size:,}" if variant.size else "",
        "Seeds": str(done) if done == variant.planned else f"{done} of {variant.planned}",
        "Parameters": "" if variant.parameters is None else f"{variant.parameters:,}",
        "Trained on": phrases.trained_on(variant),
        "Prediction": phrases.cost(results, variant),
        **{
            MEASURES[measure]: phrases.spread(scores[measure]) if scores else ""
            for measure in phrases.measures(results, judged)
        },
        "Reference": one_line(variant.reference or ""),
        "Difference": signed(contrast.difference) if contrast else "",
        "95% interval": phrases.interval(contrast) if contrast else "",
        "Verdict": phrases.verdict(contrast) if contrast else "",
    }


def rows(results: StudyAnalysis) -> list[dict[str, Any]]:
    """One dict of plain values for each variant at each size. A missing figure is None."""
    judged = results.study.manifest.verdict_set.name
    table = []
    for variant in results.all_variants:
        scores, contrast = variant.scores.get(judged), results.contrast_of(*variant.row)
        row: dict[str, Any] = {"variant": variant.name, "seeds": len(variant.seeds)}
        row["parameters"] = variant.parameters
        for measure, statistic in product(MEASURES, ("mean", "sd")):
            row[f"{measure}_{statistic}"] = getattr(scores[measure], statistic) if scores else None
        row["reference"] = variant.reference
        for key in ("difference", "low", "high", "verdict", "seeds_needed", "stopped"):
            value = getattr(contrast, key, None)
            row[key] = value.value if isinstance(value, Enum) else value
        table.append(row | {key: getattr(variant, key) for key in _COSTS} | {"set": judged})
    return table


def comma_separated(results: StudyAnalysis) -> str:
    """The content of `table.csv`, which is `rows`."""
    table, output = rows(results), io.StringIO()
    writer = csv.writer(output, lineterminator="\n")
    writer.writerows([table[0].keys(), *(map(_csv_cell, row.values()) for row in table)])
    return output.getvalue()


def _csv_cell(value: object) -> object:
    if isinstance(value, str):
        text = one_line(value)
        # A spreadsheet would run a name such as "-pos" or "=1+1" as a formula.
        return f"'{text}" if text.startswith(("=", "+", "-", "@")) else text
    return round(value, 4) if isinstance(value, float) else value


def as_json(results: StudyAnalysis, breakdowns: Sequence[Breakdown]) -> dict[str, Any]:
    """The content of `results.json`, which docs/tasks/studies.md describes."""
    manifest = results.study.manifest
    return {
        "format_version": FORMAT_VERSION,
        "name": manifest.name,
        "verdict_set": manifest.verdict_set.name,
        "margin": manifest.margin,
        "confidence": 1 - ALPHA,
        "family": manifest.family,
        "ladder": manifest.ladder,
        "max_runs": manifest.max_runs,
        "precision": manifest.precision,
        "choose_threshold": manifest.choose_threshold,
        "always_abstaining": results.always_abstaining,
        "starting_model": results.starting_model and asdict(results.starting_model),
        "notes": notes.caveats(results),
        "contrasts": [asdict(contrast) for contrast in results.contrasts],
        "variants": [asdict(variant) for variant in results.variants],
        "comparisons": [asdict(comparison) for comparison in results.comparisons],
        "sizes": [
            {
                "size": size,
                "contrasts": [asdict(each) for each in results.all_contrasts if each.size == size],
                "variants": [asdict(each) for each in results.all_variants if each.size == size],
            }
            for size in manifest.sizes
        ],
        "tuning": [
            {**row._asdict(), "grid": manifest.grid, "f1": each.scores, "chosen": each.chosen}
            for row, each in results.standing.tunings.items()
        ],
        "training_data": {name: each.model_dump() for name, each in manifest.training.items()},
        "breakdowns": [asdict(breakdown) for breakdown in breakdowns],
        **provenance(results.standing),
    }


def provenance(standing: Standing) -> dict[str, Any]:
    """The data, software and compute behind the results."""
    study, asked = standing.study, standing.asked()
    records = study.records.values()
    return {
        "evaluation_sets": [
            {
                **found.model_dump(),
                "questions": len(study.questions[found.name].ids),
                "articles": len(set(study.questions[found.name].documents)),
            }
            for found in study.manifest.evaluation_sets
        ],
        "data_hashes": _distinct(record.data_hashes for record in records),
        "versions": _distinct(record.versions for record in records),
        "budget": {
            "runs": len(records),
            "examples": sum(record.examples for record in records),
            "minutes": sum(record.minutes for record in records),
            "devices": sorted({record.device for record in records}),
        },
        "runs": [
            _describe_run(study, run) | {"counts": run in asked}
            for run in study.manifest.runs
            if run in asked or run in study.records
        ],
    }


def _distinct(mappings: Iterable[Mapping[str, str]]) -> dict[str, list[str]]:
    """Every value that a key has, since runs may come from different machines."""
    values = map_reduce(
        flatten(each.items() for each in mappings), itemgetter(0), itemgetter(1), set
    )
    return {key: sorted(values[key]) for key in sorted(values)}


def _describe_run(study: Study, run: StudyRun) -> dict[str, Any]:
    if record := study.records.get(run):
        kept = {"examples", "training_questions", "minutes", "peak_memory", "device"}
        judged = record.answers.get(study.manifest.verdict_set.name)
        f1 = fmean(judged.f1) if judged else None
        return {
            **run.model_dump(),
            "status": "finished",
            "f1": f1,
            "threshold": record.chosen_threshold,
            **record.model_dump(include=kept),
        }
    if run in study.failures:
        return {**run.model_dump(), "status": "failed", "message": study.failures[run]}
    return {**run.model_dump(), "status": "missing"}
