"""Which job to start next, as results come in, and what to tell the user of it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from qafeatures.study.execution.local import Finished
from qafeatures.study.execution.progress import Tally, describe_run
from qafeatures.study.planning.jobs import Job
from qafeatures.study.report import phrases
from qafeatures.study.statistics.analysis import contrast
from qafeatures.study.statistics.ladder import RUNGS
from qafeatures.study.statistics.standing import Standing
from qafeatures.study.storage.folder import Study
from qafeatures.study.storage.manifest import Row, Run
from qafeatures.study.storage.records import RunRecord


class Agenda:
    """Iterating gives a job for each free worker, or None while all wait on the running ones.

    Workers that would idle get runs that the ladder is expected to want. A wrong guess costs a run
    beyond the ladder's own. So there are never as many unused guesses as workers, and none at all
    under a `max_runs`, which the ladder may need to the last run.
    """

    def __init__(self, jobs: Sequence[Job], study: Study) -> None:
        self._study, self._jobs = study, {s.run: job for job in jobs for s in job.scorings}
        self._adaptive = study.manifest.ladder or bool(study.manifest.tune)
        self.standing = Standing(study)
        #: Jobs are known by their folders.
        self._running: set[Path] = set()
        self._guessed: set[Path] = set()
        self._workers = 1
        self._shown: dict[Row, str] = {}

        asked, first = self.standing.asked(), self._jobs_of(self.standing.wanted())
        self._expected = {job.folder for job, _ in first}
        done = sum(run in study.records for run in asked)
        selection = study.manifest.selection_set.name
        self.tally = Tally(len(asked), done, [job for job, _ in first], selection)

    @property
    def is_done(self) -> bool:
        return not self.standing.wanted()

    def feed(self) -> "Sequence[Job] | Agenda":
        self._show_intervals()
        return self if self._adaptive else [job for job, _ in self._jobs_of(self.standing.wanted())]

    def __len__(self) -> int:
        """How many workers it can keep busy: with tuning, the first seeds, or its largest step."""
        design = self._study.manifest
        first = len(design.trained_rows) * len(design.seeds[: RUNGS[0] if design.ladder else None])
        return max(first, design.tuning_runs, RUNGS[-1] - RUNGS[-2] if design.ladder else 0)

    def __iter__(self) -> Iterator[Job | None]:
        while True:
            self._workers = max(self._workers, len(self._running) + 1)
            if chosen := next(iter(self._jobs_of(self.standing.wanted())), None) or self._guess():
                job, why = chosen
                self._running.add(job.folder)
                self._expect(job)
                print(
                    f"Starting {describe_run(job.scorings[0].run)}: {phrases.one_line(why)}.",
                    flush=True,
                )
            yield chosen[0] if chosen else None

    def note(self, finished: Finished) -> None:
        self._running.discard(finished.job.folder)
        for run, outcome in finished.outcomes.items():
            if isinstance(outcome, RunRecord):
                self._study.records[run] = outcome
            else:
                self._study.failures[run] = outcome
        self.standing = Standing(self._study)
        for job, _ in self._jobs_of(self.standing.wanted()):
            self._expect(job)
        tuning = not all(each.ended for each in self.standing.tunings.values())
        self.tally.open_ended = (tuning or self._study.manifest.ladder) and not self.is_done
        print(self.tally.note(finished), flush=True)
        if not self.is_done:
            self._show_intervals()

    def _jobs_of(self, runs: dict[Run, str]) -> list[tuple[Job, str]]:
        """Those that are not running, each cut down to the runs that have yet to end."""
        jobs = {self._jobs[run].folder: (self._jobs[run], why) for run, why in runs.items()}
        waiting = (each for folder, each in jobs.items() if folder not in self._running)
        return [(self._remainder(job), why) for job, why in waiting]

    def _remainder(self, job: Job) -> Job:
        return replace(
            job, scorings=[s for s in job.scorings if not self.standing.has_ended(s.run)]
        )

    def _guess(self) -> tuple[Job, str] | None:
        unused = self._guessed - {self._jobs[run].folder for run in self.standing.asked()}
        if self._study.manifest.max_runs or len(unused) >= self._workers - 1:
            return None
        guess = next(iter(self._jobs_of(self.standing.ahead())), None)
        if guess:
            self._guessed.add(guess[0].folder)
        return guess

    def _expect(self, job: Job) -> None:
        if job.folder not in self._expected:
            self._expected.add(job.folder)
            self.tally.expect(job)

    def _show_intervals(self) -> None:
        """Those that have changed."""
        for row in self.standing.contrasts:
            found = contrast(self.standing, row)
            if found.low is not None and (line := phrases.so_far(found)) != self._shown.get(row):
                self._shown[row] = line
                print(f"  {phrases.one_line(line)}", flush=True)
