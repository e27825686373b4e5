"""The content of results.json."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict
from typing import Any

from qafeatures.evaluation.verdicts import ALPHA
from qafeatures.study.analysis import Results
from qafeatures.study.breakdowns import Breakdown
from qafeatures.study.folder import Study
from qafeatures.study.records import FORMAT_VERSION, Run
from qafeatures.study.report import wording


def as_json(results: Results, breakdowns: Sequence[Breakdown]) -> dict[str, Any]:
    manifest = results.study.manifest
    return {
        "format_version": FORMAT_VERSION,
        "name": manifest.name,
        "verdict_set": manifest.verdict_set.name,
        "margin": manifest.margin,
        "confidence": 1 - ALPHA,
        "notes": wording.caveats(results),
        "contrasts": [asdict(contrast) for contrast in results.contrasts],
        "variants": [asdict(variant) for variant in results.variants],
        "breakdowns": [asdict(breakdown) for breakdown in breakdowns],
        **provenance(results.study),
    }


def provenance(study: Study) -> dict[str, Any]:
    """The data, software and compute behind the results."""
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
        "runs": [_describe_run(study, run) for run in study.manifest.runs],
    }


def _distinct(mappings: Iterable[Mapping[str, str]]) -> dict[str, list[str]]:
    """Every value that a key has, since runs may come from different machines."""
    values = defaultdict(set)
    for mapping in mappings:
        for key, value in mapping.items():
            values[key].add(value)
    return {key: sorted(values[key]) for key in sorted(values)}


def _describe_run(study: Study, run: Run) -> dict[str, Any]:
    if record := study.records.get(run):
        costs = record.model_dump(include={"examples", "minutes", "device"})
        return {**run.model_dump(), "status": "finished", **costs}
    if run in study.failures:
        return {**run.model_dump(), "status": "failed", "message": study.failures[run]}
    return {**run.model_dump(), "status": "missing"}
