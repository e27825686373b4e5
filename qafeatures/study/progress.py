"""What a study prints: its list of runs, and a line as each one ends."""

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
        self._jobs_left -= 1
        succeeded = any(isinstance(outcome, Record) for outcome in finished.outcomes.values())
        if succeeded and finished.job.folder not in self._begun:
            self._durations.append(finished.seconds)
        left = ""
        if self._jobs_left and self._durations:
            rounds = self._jobs_left / min(finished.slots, self._jobs_left)
            left = f", about {_duration(fmean(self._durations) * rounds)} left"
        return "\n".join([*lines, f"{self.count()}{left}."])


def _duration(seconds: float) -> str:
    if seconds < 90:
        return f"{max(1, seconds):.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 90 * 60 else f"{seconds / 3600:.1f} h"


def _shown(name: str) -> str:
    return name if name.isprintable() else repr(name)
