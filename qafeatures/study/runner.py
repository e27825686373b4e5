"""A study from start to report. This process alone writes the records, and loads no torch."""

import os
import sys
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from pathlib import Path

from filelock import FileLock, Timeout

from qafeatures.corpus import Example, read_examples
from qafeatures.errors import UserError
from qafeatures.study import isolation
from qafeatures.study.folder import StudyFolder
from qafeatures.study.jobs import Job, Plan
from qafeatures.study.local import Finished
from qafeatures.study.progress import Progress
from qafeatures.study.records import Manifest, Record
from qafeatures.study.report import terminal_summary, write_report

Scheduler = Callable[[Sequence[Job]], Generator[Finished, None, None]]

_REPORT_FILES = ("report.html", "results.json", "table.md", "table.tex", "table.csv", "plots")


def plan_study(
    path: Path, folder: StudyFolder, overrides: str = "", packages: Sequence[str] = ()
) -> Plan:
    return isolation.call("qafeatures.study.plan:make_plan", path, overrides, folder, packages)


def run_study(plan: Plan, folder: StudyFolder, schedule: Scheduler) -> int:
    """Do the runs that have no record, and write the report. Returns how many failed."""
    manifest = plan.manifest
    if manifest is None:
        raise UserError("\n  ".join(["the study cannot start.", *plan.missing]))
    examples = {each.name: read_examples(each.path) for each in manifest.evaluation_sets}
    _check_held_out(manifest, examples, {job.paths["train"] for job in plan.jobs})
    with _reserved(folder):
        folder.write_manifest(manifest, examples)
        stored = folder.read()
        for problem in stored.problems:
            print(f"note: {problem}", file=sys.stderr)
        jobs = [
            replace(job, scorings=scorings)
            for job in plan.jobs
            if (scorings := [each for each in job.scorings if each.run not in stored.records])
        ]
        progress = Progress(
            len(manifest.runs), len(stored.records), jobs, manifest.selection_set.name
        )
        print(f"{progress.count()}. Logs are in {folder.path / 'runs'}{os.sep}", flush=True)
        if jobs:
            _collect(schedule(jobs), folder, progress)
        print(f"\n{terminal_summary(write_report(folder.path))}")
    print(f"The report is {folder.path / 'report.html'}")
    return progress.failed


def _collect(
    results: Generator[Finished, None, None], folder: StudyFolder, progress: Progress
) -> None:
    with closing(results):
        for finished in results:
            for run, outcome in finished.outcomes.items():
                if isinstance(outcome, Record):
                    folder.write_record(outcome)
                else:
                    folder.write_failure(run, outcome)
            print(progress.note(finished), flush=True)


@contextmanager
def _reserved(folder: StudyFolder) -> Iterator[None]:
    """The system releases the lock however this process ends, so none is ever stale."""
    if not (folder.path / "questions").is_dir():
        for name in _REPORT_FILES:
            if (folder.path / name).exists():
                raise UserError(
                    f"{folder.path} is no study's folder, and the report would overwrite its "
                    f"{name}. Give another folder with -s."
                )
    with ExitStack() as stack:
        try:
            stack.enter_context(FileLock(folder.path / "runs" / ".lock", timeout=0))
        except Timeout:
            raise UserError(
                f"another study is running in {folder.path}. Wait for it, or give another "
                "folder with -s."
            ) from None
        yield


def _check_held_out(
    manifest: Manifest, examples: Mapping[str, Sequence[Example]], training_files: set[Path]
) -> None:
    for each in manifest.evaluation_sets:
        if not examples[each.name]:
            raise UserError(f"{each.path} has no questions to score.")
    held_out = [each for each in manifest.evaluation_sets if each.role == "held_out"]
    if not held_out:
        return
    selection = manifest.selection_set
    used = {selection.path: examples[selection.name]}
    used |= {str(path): read_examples(path) for path in training_files}
    for path, questions in used.items():
        seen = {(one.passage, one.question) for one in questions if not one.error}
        for each in held_out:
            if shared := sum((one.passage, one.question) in seen for one in examples[each.name]):
                raise UserError(
                    f"{each.path} is not held out: {shared:,} of its questions are also in {path}. "
                    "`qafeatures split` makes parts that share none."
                )
