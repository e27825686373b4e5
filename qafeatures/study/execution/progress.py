"""What a study prints: a line as each run ends, and how long the rest will take."""

import heapq
import time
from collections.abc import Sequence
from statistics import fmean

from qafeatures.study.execution.local import Finished
from qafeatures.study.planning.jobs import Job
from qafeatures.study.storage.manifest import Run
from qafeatures.study.storage.records import RunRecord


class Tally:
    def __init__(self, runs: int, done: int, jobs: Sequence[Job], set_name: str) -> None:
        self._runs, self._done, self._jobs_left, self._set_name = runs, done, len(jobs), set_name
        #: Whether the results may yet ask for runs that are not counted here.
        self.open_ended = False
        #: These have only part of their work left, so their times say nothing of the others'.
        self._begun = {job.folder for job in jobs if job.folder.exists()}
        self.failed = 0
        self._durations: list[float] = []
        #: When each running job started, as inferred from the ends of the others.
        self._starts: list[float] = []

    def expect(self, job: Job) -> None:
        self._runs, self._jobs_left = self._runs + len(job.scorings), self._jobs_left + 1
        if job.folder.exists():
            self._begun.add(job.folder)

    def count(self) -> str:
        failures = f", {self.failed} failed" if self.failed else ""
        return f"{self._done} of {self._runs} runs done{failures}"

    def note(self, finished: Finished) -> str:
        lines = []
        for run, outcome in finished.outcomes.items():
            if isinstance(outcome, RunRecord):
                self._done += 1
                result = f"F1 {fmean(outcome.answers[self._set_name].f1):.1f} on {self._set_name}"
            else:
                self.failed += 1
                result = f"failed: {outcome}\n  See {finished.job.log}"
            lines.append(f"{describe_run(run)}: {result}")
        now = time.monotonic()
        self._free_slot(finished, now)
        succeeded = any(isinstance(outcome, RunRecord) for outcome in finished.outcomes.values())
        if succeeded and finished.job.folder not in self._begun:
            self._durations.append(finished.seconds)
        seconds = self._seconds_left(now)
        left = f", about {duration(seconds)} left" if seconds else ""
        more = " More may follow." if self.open_ended else ""
        return "\n".join([*lines, f"{self.count()}{left}.{more}"])

    def _free_slot(self, finished: Finished, now: float) -> None:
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


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{max(1, seconds):.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 90 * 60 else f"{seconds / 3600:.1f} h"


def describe_run(run: Run) -> str:
    return f"{shown(str(run.row))}, seed {run.seed}"


def shown(name: str) -> str:
    return name if name.isprintable() else repr(name)
