"""Where a study stands: which of its records count, and which runs it wants next.

With fixed seeds and no tuning, that is every run of the manifest. Otherwise the manifest lists all
the runs that might be asked for, and the records so far decide. Tuning comes first, and chooses
each row's setting on the selection set, with a seed of its own. The ladder then adds seeds.
"""

import json
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import takewhile
from numbers import Real
from statistics import fmean
from typing import Any

from more_itertools import ilen

from qafeatures.evaluation.intervals import ArticleScores
from qafeatures.study.statistics.ladder import ContrastScores, Ladder, LadderStep, Look, StopReason
from qafeatures.study.statistics.scores import article_scores
from qafeatures.study.storage.folder import Study
from qafeatures.study.storage.manifest import StudyRow, StudyRun
from qafeatures.study.storage.records import RunRecord

Records = list[RunRecord]


@dataclass(frozen=True)
class Tuning:
    """One row's tuning runs, and the setting that they chose."""

    row: StudyRow
    #: One run for each setting, in the grid's order.
    runs: list[StudyRun]
    #: F1 on the selection set, or None for a run that has not finished.
    scores: list[float | None]
    #: The place of the best setting. None until every run has ended, and if all of them failed.
    chosen: int | None
    ended: bool


def _tune(study: Study) -> dict[StudyRow, Tuning]:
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
    """A setting as text, such as `trainer.optimizer.lr = 0.01`."""
    return ", ".join(f"{key} = {json.dumps(value)}" for key, value in setting.items())


class Standing:
    """The state of a study, replayed from its records. Make a new one when a run ends.

    Args:
        study: The manifest, with the records and failures so far.
    """

    def __init__(self, study: Study) -> None:
        self.study, self._manifest = study, study.manifest
        self.tunings = _tune(study)
        #: Every variant at every size, from the smallest size.
        self.rows = [
            StudyRow(variant.name, size)
            for size in self._manifest.every_size
            for variant in self._manifest.variants
        ]
        #: The rows that have a reference.
        self.contrasts = [row for row in self.rows if self.reference(row) != row]
        self._runs = self._chosen_runs()
        self.ladder = self._climb() if self._manifest.ladder else None

    def side(self, row: StudyRow) -> StudyRow:
        """The row that trains this row's models, which is itself unless it only rescores."""
        return StudyRow(self._manifest.variant(row.variant).trained, row.size)

    def reference(self, row: StudyRow) -> StudyRow:
        """The row that this row is compared with. A baseline is its own reference."""
        return StudyRow(self._manifest.variant(row.variant).reference or row.variant, row.size)

    def is_paired(self, row: StudyRow) -> bool:
        """Whether the row's runs are paired by seed with its reference's.

        They are if both sides share each seed's model, training sample or starting weights.
        """
        ours, theirs = self.side(row), self.side(self.reference(row))
        start, other = (self._manifest.variant(side.variant).starts_from for side in (ours, theirs))
        return row.size is not None or ours == theirs or (start is not None and start == other)

    def runs(self, row: StudyRow) -> list[StudyRun]:
        """The row's runs that count, whether or not they have finished."""
        return self._runs[row][: self.ladder.rungs[self.side(row)] if self.ladder else None]

    def records(self, row: StudyRow) -> Records:
        """The records of the row's runs that count and have finished.

        A variant with the same config as an earlier one gets that one's curves, which are stored
        once.
        """
        found, side = self._finished(self.runs(row)), self.side(row)
        if side == row:
            return found
        sources = {record.run.seed: record for record in self._finished(self.runs(side))}
        return [
            record.model_copy(update={"curve": source.curve})
            if (source := sources.get(record.run.seed)) and source.config == record.config
            else record
            for record in found
        ]

    def compared(self, row: StudyRow) -> tuple[Records, Records]:
        """The row's records and its reference's, as far as its contrast uses them."""
        ours, theirs = self.records(row), self.records(self.reference(row))
        if look := self.look(row):
            return ours[: look.seeds[0]], theirs[: look.seeds[1]]
        if self.is_paired(row):
            shared = {each.run.seed for each in ours} & {each.run.seed for each in theirs}
            ours, theirs = ([r for r in side if r.run.seed in shared] for side in (ours, theirs))
        return ours, theirs

    def look(self, row: StudyRow) -> Look | None:
        """The ladder's latest interval for the row, if it has one."""
        return self.ladder.looks.get(self.contrasts.index(row)) if self.ladder else None

    def stop(self, row: StudyRow) -> StopReason | None:
        """Why the ladder has stopped adding seeds for the row, if it has."""
        return self.ladder.stops.get(self.contrasts.index(row)) if self.ladder else None

    def asked(self) -> dict[StudyRun, str]:
        """Every run that the study has asked for so far, finished or not, and why."""
        asked = {
            run: f"tuning, {describe_setting(self._manifest.grid[place])}"
            for tuning in self.tunings.values()
            for place, run in enumerate(tuning.runs)
        }
        counted = {run for row in list(self._runs) for run in self.runs(row)}
        why = "the first rung" if self.ladder else "a fixed seed"
        asked |= {run: why for run in self._manifest.runs if run in counted}
        if self.ladder and self.ladder.waiting:
            for run, why in self._runs_of(self.ladder.waiting):
                asked.setdefault(run, why)
        for step in self.ladder.broken if self.ladder else ():
            asked |= {run: why for run, why in self._runs_of(step) if run in self.study.failures}
        return asked

    def failures(self) -> dict[StudyRun, str]:
        """The failures that bear on the results. A run that was only started ahead does not."""
        return {run: self.study.failures[run] for run in self.asked() if run in self.study.failures}

    def wanted(self) -> dict[StudyRun, str]:
        """The runs that have been asked for and have yet to end, each with the reason."""
        return {run: why for run, why in self.asked().items() if not self.has_ended(run)}

    def ahead(self) -> dict[StudyRun, str]:
        """The runs that the ladder will probably want next, for workers that would be idle."""
        asked = self.asked()
        return {
            run: f"ahead of the ladder, {why}"
            for step in (self.ladder.forecast() if self.ladder else ())
            for run, why in self._runs_of(step)
            if run not in asked and not self.has_ended(run)
        }

    def has_ended(self, run: StudyRun) -> bool:
        return run in self.study.records or run in self.study.failures

    def _finished(self, runs: list[StudyRun]) -> Records:
        return [self.study.records[run] for run in runs if run in self.study.records]

    def _chosen_runs(self) -> dict[StudyRow, list[StudyRun]]:
        """Each row's runs at its tuned setting, by seed. It has none until tuning has ended."""
        runs = defaultdict(list)
        for run in sorted(self._manifest.runs, key=lambda run: run.seed):
            tuning = self.tunings.get(self.side(run.row))
            if not tuning or (run.setting == tuning.chosen and run not in tuning.runs):
                runs[run.row].append(run)
        return runs

    def _runs_of(self, step: LadderStep[StudyRow]) -> Iterator[tuple[StudyRun, str]]:
        narrows = ", ".join(str(self.contrasts[place]) for place in step.narrows)
        for side, seeds in step.rungs.items():
            for row in (row for row in self.rows if self.side(row) == side):
                for run in self._runs[row][:seeds]:
                    yield run, f"up to {seeds} seeds, to narrow {narrows}"

    def _climb(self) -> Ladder[StudyRow]:
        study, manifest = self.study, self._manifest

        def scores(row: StudyRow) -> ArticleScores:
            unbroken = takewhile(study.records.__contains__, self._runs[row])
            return article_scores(study, self._finished([*unbroken]), manifest.verdict_set.name)

        def seeds_before_failure(row: StudyRow) -> int:
            tuning = self.tunings.get(self.side(row))
            if tuning and not tuning.ended:
                return len(manifest.seeds)
            return ilen(takewhile(lambda run: run not in study.failures, self._runs[row]))

        def scores_of(row: StudyRow) -> ContrastScores[StudyRow]:
            other = self.reference(row)
            sides, both = (self.side(row), self.side(other)), (scores(row), scores(other))
            unfailed = seeds_before_failure(row), seeds_before_failure(other)
            return ContrastScores(sides, both, self.is_paired(row), unfailed)

        budget = manifest.max_runs and manifest.max_runs - manifest.tuning_runs
        contrasts = list(map(scores_of, self.contrasts))
        return Ladder(
            contrasts,
            manifest.trained_rows,
            manifest.margin,
            manifest.family,
            budget,
            manifest.precision,
        )
