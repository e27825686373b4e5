"""Which job to start next as results come in, and the progress to report meanwhile."""

import heapq
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from statistics import fmean

from qafeatures.pages.wording import duration, one_line
from qafeatures.study.execution.local import FinishedJob
from qafeatures.study.planning.jobs import Job
from qafeatures.study.report import phrases
from qafeatures.study.statistics.comparisons import contrast
from qafeatures.study.statistics.ladder import RUNGS
from qafeatures.study.statistics.standing import Standing
from qafeatures.study.storage.folder import Study
from qafeatures.study.storage.manifest import StudyRow, StudyRun
from qafeatures.study.storage.records import RunRecord


class Agenda:
    """Gives a job for each free worker when iterated, or None while all must wait.

    Workers that would be idle get runs that the ladder is expected to want. A wrong guess costs a
    run beyond the ladder's own. So there are never as many unused guesses as workers, and none at
    all under a `max_runs`, which the ladder may need to the last run.

    Args:
        jobs: Every job that the study may ask for.
        study: The study so far, to which each outcome is added.
        log: Takes each line of progress.
    """

    def __init__(self, jobs: Sequence[Job], study: Study, log: Callable[[str], object]) -> None:
        self._log = log
        self._study, self._jobs = study, {s.run: job for job in jobs for s in job.scorings}
        self._adaptive = study.manifest.ladder or bool(study.manifest.tune)
        self.standing = Standing(study)
        #: Jobs are known by their folders.
        self._running: set[Path] = set()
        self._guessed: set[Path] = set()
        self._workers = 1
        self._shown: dict[StudyRow, str] = {}

        asked, first = self.standing.asked(), self._jobs_of(self.standing.wanted())
        self._expected = {job.folder for job, _ in first}
        done = sum(run in study.records for run in asked)
        selection = study.manifest.selection_set.name
        self.tally = ProgressTally(len(asked), done, [job for job, _ in first], selection)

    @property
    def is_done(self) -> bool:
        return not self.standing.wanted()

    def feed(self) -> "Sequence[Job] | Agenda":
        """The jobs to do: a plain list if no result can change it, and otherwise the agenda."""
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
                self._log(one_line(f"Starting {job.run}: {why}."))
            yield chosen[0] if chosen else None

    def note(self, finished: FinishedJob) -> None:
        """Take in a job's outcomes, and work out anew what the study wants."""
        self._running.discard(finished.job.folder)
        for run, outcome in finished.outcomes.items():
            if isinstance(outcome, RunRecord):
                self._study.add(outcome)
            else:
                self._study.failures[run] = outcome
        self.standing = Standing(self._study)
        for job, _ in self._jobs_of(self.standing.wanted()):
            self._expect(job)
        tuning = not all(each.ended for each in self.standing.tunings.values())
        self.tally.open_ended = (tuning or self._study.manifest.ladder) and not self.is_done
        self._log(self.tally.note(finished))
        if not self.is_done:
            self._show_intervals()

    def _jobs_of(self, runs: dict[StudyRun, str]) -> list[tuple[Job, str]]:
        """The jobs of these runs that are not running, each cut down to its unfinished runs."""
        jobs = {self._jobs[run].folder: (self._jobs[run], why) for run, why in runs.items()}
        has_ended = self.standing.has_ended
        waiting = (each for folder, each in jobs.items() if folder not in self._running)
        return [
            (replace(job, scorings=[s for s in job.scorings if not has_ended(s.run)]), why)
            for job, why in waiting
        ]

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
        """Report each contrast whose interval has changed."""
        for row in self.standing.contrasts:
            found = contrast(self.standing, row)
            if found.low is not None and (line := phrases.so_far(found)) != self._shown.get(row):
                self._shown[row] = line
                self._log(f"  {one_line(line)}")


class ProgressTally:
    """Counts the runs, and estimates the time left.

    Args:
        runs: How many runs the study has asked for so far.
        done: How many of them have finished.
        jobs: The jobs that are left.
        set_name: The set whose F1 is reported as each run ends.
    """

    def __init__(self, runs: int, done: int, jobs: Sequence[Job], set_name: str) -> None:
        self.runs, self.done, self._jobs_left, self._set_name = runs, done, len(jobs), set_name
        #: Whether the results may yet ask for runs that are not counted here.
        self.open_ended = False
        #: Resumed jobs have only part of their work left, so their times predict nothing.
        self._begun = {job.folder for job in jobs if job.folder.exists()}
        self.failed = 0
        self._durations: list[float] = []
        #: When each running job started, as inferred from the ends of the others.
        self._starts: list[float] = []

    def expect(self, job: Job) -> None:
        """Count a further job that the study has asked for."""
        self.runs, self._jobs_left = self.runs + len(job.scorings), self._jobs_left + 1
        if job.folder.exists():
            self._begun.add(job.folder)

    def count(self) -> str:
        failures = f", {self.failed} failed" if self.failed else ""
        return f"{self.done} of {self.runs} runs done{failures}"

    def note(self, finished: FinishedJob) -> str:
        """Count a job that has ended, and return the lines that report it."""
        lines = []
        for run, outcome in finished.outcomes.items():
            if isinstance(outcome, RunRecord):
                self.done += 1
                result = f"F1 {fmean(outcome.answers[self._set_name].f1):.1f} on {self._set_name}"
            else:
                self.failed += 1
                result = f"failed: {outcome}\n  See {finished.job.log}"
            lines.append(f"{one_line(str(run))}: {result}")
        now = time.monotonic()
        self._free_slot(finished, now)
        succeeded = any(isinstance(outcome, RunRecord) for outcome in finished.outcomes.values())
        if succeeded and finished.job.folder not in self._begun:
            self._durations.append(finished.seconds)
        seconds = self._seconds_left(now)
        left = f", about {duration(seconds)} left" if seconds else ""
        more = " More may follow." if self.open_ended else ""
        return "\n".join([*lines, f"{self.count()}{left}.{more}"])

    def _free_slot(self, finished: FinishedJob, now: float) -> None:
        """The first jobs start together, and each later one as another ends."""
        started = now - finished.seconds
        self._starts = self._starts or [started] * min(finished.slots, self._jobs_left)
        self._starts.remove(min(self._starts, key=lambda start: abs(start - started)))
        self._jobs_left -= 1
        self._starts += [now] * (min(finished.slots, self._jobs_left) - len(self._starts))

    def _seconds_left(self, now: float) -> float:
        """Zero when there is nothing to go by, or only overdue jobs are left."""
        if not self._jobs_left or not self._durations:
            return 0.0
        usual = fmean(self._durations)
        ends = sorted(max(0.0, start + usual - now) for start in self._starts)
        for _ in range(self._jobs_left - len(ends)):
            heapq.heapreplace(ends, ends[0] + usual)
        return max(ends)
