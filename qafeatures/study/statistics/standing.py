"""Where a study stands: which of its records count, and which runs it wants next.

With fixed seeds and no tuning that is every run of the manifest. Otherwise the manifest lists all
that might be asked for, and the records so far decide.
"""

from collections import defaultdict
from collections.abc import Iterator
from itertools import takewhile

from more_itertools import ilen

from qafeatures.evaluation.intervals import ArticleScores
from qafeatures.study.statistics.ladder import Duel, Ladder, Look, Step, Stop
from qafeatures.study.statistics.scores import article_scores
from qafeatures.study.statistics.tuning import describe_setting, tune
from qafeatures.study.storage.folder import Study
from qafeatures.study.storage.manifest import Row, Run
from qafeatures.study.storage.records import RunRecord

Records = list[RunRecord]


class Standing:
    def __init__(self, study: Study) -> None:
        self.study, self._manifest = study, study.manifest
        self.tunings = tune(study)
        #: From the smallest size.
        self.rows = [
            Row(variant.name, size)
            for size in self._manifest.every_size
            for variant in self._manifest.variants
        ]
        #: The rows that have a reference.
        self.contrasts = [row for row in self.rows if self.reference(row) != row]
        self._runs = self._chosen_runs()
        self.ladder = self._climb() if self._manifest.ladder else None

    def side(self, row: Row) -> Row:
        """The row that trains this one's models."""
        return Row(self._manifest.variant(row.variant).trained, row.size)

    def reference(self, row: Row) -> Row:
        return Row(self._manifest.variant(row.variant).reference or row.variant, row.size)

    def is_paired(self, row: Row) -> bool:
        """Whether both sides of its contrast share each seed's model, its sample of the data, or
        the weights that it starts from."""
        ours, theirs = self.side(row), self.side(self.reference(row))
        start, other = (self._manifest.variant(side.variant).starts_from for side in (ours, theirs))
        return row.size is not None or ours == theirs or (start is not None and start == other)

    def runs(self, row: Row) -> list[Run]:
        """Those that count, finished or not."""
        return self._runs[row][: self.ladder.rungs[self.side(row)] if self.ladder else None]

    def records(self, row: Row) -> Records:
        """A variant that equals an earlier one has that one's curves, which are stored once."""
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

    def compared(self, row: Row) -> tuple[Records, Records]:
        """The records behind a contrast. On the ladder, those of its last look."""
        ours, theirs = self.records(row), self.records(self.reference(row))
        if look := self.look(row):
            return ours[: look.seeds[0]], theirs[: look.seeds[1]]
        if self.is_paired(row):
            shared = {each.run.seed for each in ours} & {each.run.seed for each in theirs}
            ours, theirs = ([r for r in side if r.run.seed in shared] for side in (ours, theirs))
        return ours, theirs

    def look(self, row: Row) -> Look | None:
        return self.ladder.looks.get(self.contrasts.index(row)) if self.ladder else None

    def stop(self, row: Row) -> Stop | None:
        return self.ladder.stops.get(self.contrasts.index(row)) if self.ladder else None

    def asked(self) -> dict[Run, str]:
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

    def failures(self) -> dict[Run, str]:
        """Those that bear on the results, as one of a run that was started ahead does not."""
        return {run: self.study.failures[run] for run in self.asked() if run in self.study.failures}

    def wanted(self) -> dict[Run, str]:
        """Those of them that have yet to end."""
        return {run: why for run, why in self.asked().items() if not self.has_ended(run)}

    def ahead(self) -> dict[Run, str]:
        """The runs that the ladder will probably want after those, for workers that would idle."""
        asked = self.asked()
        return {
            run: f"ahead of the ladder, {why}"
            for step in (self.ladder.forecast() if self.ladder else ())
            for run, why in self._runs_of(step)
            if run not in asked and not self.has_ended(run)
        }

    def has_ended(self, run: Run) -> bool:
        return run in self.study.records or run in self.study.failures

    def _finished(self, runs: list[Run]) -> Records:
        return [self.study.records[run] for run in runs if run in self.study.records]

    def _chosen_runs(self) -> dict[Row, list[Run]]:
        """Each row's runs by seed, at its setting. It has none until tuning has chosen that."""
        runs = defaultdict(list)
        for run in sorted(self._manifest.runs, key=lambda run: run.seed):
            tuning = self.tunings.get(self.side(run.row))
            if not tuning or (run.setting == tuning.chosen and run not in tuning.runs):
                runs[run.row].append(run)
        return runs

    def _runs_of(self, step: Step[Row]) -> Iterator[tuple[Run, str]]:
        narrows = ", ".join(str(self.contrasts[place]) for place in step.narrows)
        for side, seeds in step.rungs.items():
            for row in self._rows_of(side):
                for run in self._runs[row][:seeds]:
                    yield run, f"up to {seeds} seeds, to narrow {narrows}"

    def _rows_of(self, side: Row) -> list[Row]:
        sharing = (each for each in self._manifest.variants if each.trained == side.variant)
        return [Row(variant.name, side.size) for variant in sharing]

    def _climb(self) -> Ladder[Row]:
        study, manifest = self.study, self._manifest

        def scores(row: Row) -> ArticleScores:
            unbroken = takewhile(study.records.__contains__, self._runs[row])
            return article_scores(study, self._finished([*unbroken]), manifest.verdict_set.name)

        def sound(row: Row) -> int:
            tuning = self.tunings.get(self.side(row))
            if tuning and not tuning.ended:
                return len(manifest.seeds)
            return ilen(takewhile(lambda run: run not in study.failures, self._runs[row]))

        def duel(row: Row) -> Duel[Row]:
            other = self.reference(row)
            sides, both = (self.side(row), self.side(other)), (scores(row), scores(other))
            return Duel(sides, both, self.is_paired(row), (sound(row), sound(other)))

        budget = manifest.max_runs and manifest.max_runs - manifest.tuning_runs
        duels = list(map(duel, self.contrasts))
        return Ladder(
            duels,
            manifest.trained_rows,
            manifest.margin,
            manifest.family,
            budget,
            manifest.precision,
        )
