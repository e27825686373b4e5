"""What a study prints: its list of runs, and a line as each one ends."""

import heapq
import time
from collections.abc import Sequence
from statistics import fmean

from qafeatures.study.folder import StudyFolder
from qafeatures.study.jobs import Job, Plan
from qafeatures.study.local import Finished
from qafeatures.study.records import Record


def list_runs(plan: Plan, folder: StudyFolder) -> str:
    states = {}
    for job in plan.jobs:
        for run in (scoring.run for scoring in job.scorings):
            state = "started" if job.folder.exists() else "to do"
            state = "failed" if folder.failure_path(run).exists() else state
            states[run.variant, run.seed] = "done" if folder.record_path(run).exists() else state
    rows = [("variant", "seed", "reference", "work", "state")]
    rows += [
        (
            _shown(variant.name),
            str(seed),
            _shown(variant.reference or "-"),
            f"rescore {_shown(variant.rescores)}" if variant.rescores else "train",
            states.get((variant.name, seed), "unknown"),
        )
        for seed in plan.seeds
        for variant in plan.variants
    ]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
    lines.append(
        f"Runs: {len(rows) - 1}. Variants: {len(plan.variants)}. Seeds: {len(plan.seeds)}."
    )
    return "\n".join(lines)


class Progress:
    def __init__(self, runs: int, done: int, jobs: Sequence[Job], set_name: str) -> None:
        self._runs, self._done, self._jobs_left, self._set_name = runs, done, len(jobs), set_name
        #: These have only part of their work left, so their times say nothing of the others'.
        self._begun = {job.folder for job in jobs if job.folder.exists()}
        self.failed = 0
        self._durations: list[float] = []
        #: When each running job started, as inferred from the ends of the others.
        self._starts: list[float] = []

    def count(self) -> str:
        failures = f", {self.failed} failed" if self.failed else ""
        return f"{self._done} of {self._runs} runs done{failures}"

    def note(self, finished: Finished) -> str:
        lines = []
        for run, outcome in finished.outcomes.items():
            if isinstance(outcome, Record):
                self._done += 1
                result = f"F1 {fmean(outcome.answers[self._set_name].f1):.1f} on {self._set_name}"
            else:
                self.failed += 1
                result = f"failed: {outcome}\n  See {finished.job.log}"
            lines.append(f"{_shown(run.variant)}, seed {run.seed}: {result}")
        now = time.monotonic()
        self._free_slot(finished, now)
        succeeded = any(isinstance(outcome, Record) for outcome in finished.outcomes.values())
        if succeeded and finished.job.folder not in self._begun:
            self._durations.append(finished.seconds)
        seconds = self._seconds_left(now)
        left = f", about {_duration(seconds)} left" if seconds else ""
        return "\n".join([*lines, f"{self.count()}{left}."])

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


def _duration(seconds: float) -> str:
    if seconds < 90:
        return f"{max(1, seconds):.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 90 * 60 else f"{seconds / 3600:.1f} h"


def _shown(name: str) -> str:
    return name if name.isprintable() else repr(name)
