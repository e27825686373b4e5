"""A study from start to report. This process alone writes the records, and loads no torch."""

import os
import sys
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from qafeatures.errors import UserError
from qafeatures.study.execution import isolation
from qafeatures.study.execution.agenda import Agenda
from qafeatures.study.execution.local import Finished
from qafeatures.study.execution.progress import shown
from qafeatures.study.planning.inheritance import inherited_records, refuse_older_scoring
from qafeatures.study.planning.jobs import Job, Plan
from qafeatures.study.report import FILES as REPORT_FILES
from qafeatures.study.report import terminal_summary, write_report
from qafeatures.study.report.notes import left_out
from qafeatures.study.statistics.analysis import timing_key
from qafeatures.study.statistics.standing import Standing
from qafeatures.study.storage.folder import StudyFolder
from qafeatures.study.storage.manifest import Manifest, Row
from qafeatures.study.storage.questions import Slicing, read_scored
from qafeatures.study.storage.records import RunRecord, StartingModel

#: It is given a list of jobs, or the agenda itself where results decide what comes next.
Scheduler = Callable[[Sequence[Job] | Agenda], Generator[Finished, None, None]]


def plan_study(
    path: Path,
    folder: StudyFolder,
    overrides: str = "",
    packages: Sequence[str] = (),
    download: bool = False,
) -> Plan:
    """With `download`, fetch any pretrained encoder that is not here yet."""
    planner = "qafeatures.study.planning.planner:make_plan"
    return isolation.call(planner, path, overrides, folder, packages, download)


def survey_data(plan: Plan, sliced: bool = True) -> tuple[Manifest, list[Slicing]]:
    if plan.manifest is None:
        raise UserError("\n  ".join(["the study cannot start.", *plan.missing]))
    return isolation.call("qafeatures.study.planning.survey:survey", plan.manifest, plan, sliced)


def run_study(plan: Plan, folder: StudyFolder, schedule: Scheduler) -> int:
    """Do the runs that the study lacks, and write the report. Returns how many failed."""
    manifest, slicings = survey_data(plan)
    examples = {each.name: read_scored(each.path) for each in manifest.evaluation_sets}
    refuse_older_scoring(manifest, examples, folder)
    with _reserved(folder):
        folder.write_manifest(manifest, examples)
        folder.write_slicings(manifest.verdict_set, slicings)
        study = folder.read()
        for record in inherited_records(plan.jobs, study, folder):
            folder.write_record(record)
            study.records[record.run] = record
        study.failures.clear()  # each start tries them again
        agenda = Agenda(plan.jobs, study)
        if not agenda.is_done:  # or the summary says these at once
            for note in (*study.problems, *left_out(manifest)):
                print(f"note: {note}", file=sys.stderr)
        print(f"{agenda.tally.count()}. Logs are in {folder.path / 'runs'}{os.sep}", flush=True)
        if plan.starting_job and not study.starting_model:
            _score_starting_model(plan.starting_job, folder, schedule)
        if not agenda.is_done:
            _collect(schedule(agenda.feed()), folder, agenda)
        _time_predictions(plan, agenda.standing, folder)
        print(f"\n{terminal_summary(write_report(folder.path))}")
    print(f"The report is {folder.path / 'report.html'}")
    return len(agenda.standing.failures())


def _score_starting_model(job: Job, folder: StudyFolder, schedule: Scheduler) -> None:
    name = job.config["fine_tune_from"]
    print(f"Scoring {shown(name)} before any training.", flush=True)
    (finished,) = schedule([job])
    ((run, outcome),) = finished.outcomes.items()
    if isinstance(outcome, RunRecord):
        folder.write_starting_model(StartingModel(name=name, key=run.key, answers=outcome.answers))
    else:
        print(f"note: it could not be scored: {outcome}. See {job.log}", file=sys.stderr)


def _collect(results: Generator[Finished, None, None], folder: StudyFolder, agenda: Agenda) -> None:
    with closing(results):  # which ends any run that was started ahead in vain
        for finished in results:
            for run, outcome in finished.outcomes.items():
                if isinstance(outcome, RunRecord):
                    folder.write_record(outcome)
                else:
                    folder.write_failure(run, outcome)
            agenda.note(finished)
            if agenda.is_done:
                return


def _time_predictions(plan: Plan, standing: Standing, folder: StudyFolder) -> None:
    """Time each row that has no timing yet, where its weights and its reference's are at hand."""
    manifest, timings = standing.study.manifest, standing.study.timings
    trained = {s.run: (job, s) for job in plan.jobs if job.is_trained for s in job.scorings}
    timer, log = "qafeatures.study.execution.timing:time_row", folder.path / "runs" / "timing.log"
    for row in (Row(variant.name, manifest.largest_size) for variant in manifest.variants):
        key, known = timing_key(standing, row), timings.get(row.variant)
        models = [
            next((trained[run] for run in standing.runs(each) if run in trained), None)
            for each in dict.fromkeys([row, standing.reference(row)])
        ]
        if not all(models) or (known and known.key == key):
            continue
        print(f"Timing {shown(row.variant)} at prediction.", flush=True)
        try:
            timings[row.variant] = isolation.call(
                timer, key, models, manifest.verdict_set.path, log=log
            )
        except isolation.Crash as crash:
            print(f"note: it could not be timed: {crash}. See {log}", file=sys.stderr)
        else:
            folder.write_timings(timings)


@contextmanager
def _reserved(folder: StudyFolder) -> Iterator[None]:
    """The system releases the lock however this process ends, so none is ever stale."""
    if not (folder.path / "questions").is_dir():
        for name in REPORT_FILES:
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
