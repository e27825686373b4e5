"""Choosing each trained row's setting from the grid, on the selection set and a seed of its own."""

import json
from dataclasses import dataclass
from numbers import Real
from statistics import fmean
from typing import Any

from qafeatures.study.storage.folder import Study
from qafeatures.study.storage.manifest import Row, Run


@dataclass(frozen=True)
class Tuning:
    row: Row
    #: One for each setting, in the grid's order.
    runs: list[Run]
    #: F1 on the selection set, or None for a run that has not finished.
    scores: list[float | None]
    #: The place of the best setting. None until every run has ended, and if all of them failed.
    chosen: int | None
    ended: bool


def tune(study: Study) -> dict[Row, Tuning]:
    manifest = study.manifest
    trials = [run for run in manifest.runs if run.seed == manifest.tuning_seed]
    tunings = {}
    for row in manifest.trained_rows if manifest.tune else ():
        runs = [run for run in trials if run.row == row]
        scores = {
            place: fmean(record.answers[manifest.selection_set.name].f1)
            for place, run in enumerate(runs)
            if (record := study.records.get(run))
        }
        ended = all(run in study.records or run in study.failures for run in runs)
        chosen = max(scores, key=scores.__getitem__) if ended and scores else None
        tunings[row] = Tuning(row, runs, list(map(scores.get, range(len(runs)))), chosen, ended)
    return tunings


def edge_keys(setting: dict[str, Any], tune: dict[str, list[Any]]) -> list[str]:
    """The numeric keys whose chosen value is the grid's lowest or highest."""
    return [
        key
        for key, values in tune.items()
        if len(values) > 1
        and all(isinstance(value, Real) and not isinstance(value, bool) for value in values)
        and setting[key] in (min(values), max(values))
    ]


def describe_setting(setting: dict[str, Any]) -> str:
    return ", ".join(f"{key} = {json.dumps(value)}" for key, value in setting.items())
