"""The content of results.json."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict
from statistics import fmean
from typing import Any

from qafeatures.evaluation.verdicts import ALPHA
from qafeatures.study.report import notes
from qafeatures.study.statistics.analysis import Results
from qafeatures.study.statistics.breakdowns import Breakdown
from qafeatures.study.statistics.standing import Standing
from qafeatures.study.storage.fields import FORMAT_VERSION
from qafeatures.study.storage.folder import Study
from qafeatures.study.storage.manifest import Run


def as_json(results: Results, breakdowns: Sequence[Breakdown]) -> dict[str, Any]:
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
    values = defaultdict(set)
    for mapping in mappings:
        for key, value in mapping.items():
            values[key].add(value)
    return {key: sorted(values[key]) for key in sorted(values)}


def _describe_run(study: Study, run: Run) -> dict[str, Any]:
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
