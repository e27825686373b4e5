"""Taking a study from its plan to its records.

This process alone writes the records, and it loads no torch: whatever needs the training stack is
called in another process, through `isolation`.
"""

import importlib.util
import os
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace
from typing import Any

from filelock import FileLock, Timeout
from tqdm import tqdm

from qafeatures.errors import UserError, check_count
from qafeatures.files import require_replaceable
from qafeatures.pages.wording import one_line
from qafeatures.study.execution import isolation
from qafeatures.study.execution.agenda import Agenda
from qafeatures.study.execution.local import FinishedJob, MachineShares, run_here, share_machine
from qafeatures.study.planning.jobs import (
    CPU,
    HELD_OUT,
    Job,
    Plan,
    Scoring,
    StudySource,
    scoring_key,
)
from qafeatures.study.report.notes import left_out
from qafeatures.study.report.rendering import FILES as REPORT_FILES
from qafeatures.study.statistics.standing import Standing
from qafeatures.study.statistics.variants import timing_key
from qafeatures.study.storage.folder import Study, StudyFolder
from qafeatures.study.storage.manifest import StudyManifest, StudyRow
from qafeatures.study.storage.records import RunRecord, Slicing, read_scored

#: Takes each line of progress.
Log = Callable[[str], object]


@dataclass(frozen=True)
class Compute:
    """Where a study's runs are done. The fields are the arguments of `run_study`."""

    jobs: int | None = None
    threads: int | None = None
    scheduler: str | None = None
    slurm: Mapping[str, Any] | None = None

    def __post_init__(self) -> None:
        cores = (self.slurm or {}).get("cores")
        for name, count in {"jobs": self.jobs, "threads": self.threads, "cores": cores}.items():
            if count is not None:
                check_count(name, count)
        if self.scheduler and self.slurm is not None:
            raise UserError("give either a Dask scheduler or Slurm's options, not both.")
        if self.scheduler and self.jobs:
            raise UserError("with a scheduler, each worker thread does one run. Leave out jobs.")
        if self.slurm is not None and self.threads:
            raise UserError('on Slurm, a run has a thread for each of "cores". Leave out threads.')
        if self.is_remote and not importlib.util.find_spec("dask_jobqueue"):
            raise UserError("Dask is not installed. Run `pip install 'qafeatures[dask]'`.")

    @property
    def is_remote(self) -> bool:
        return bool(self.scheduler) or self.slurm is not None

    def shares(self, plan: Plan, waiting: int) -> MachineShares:
        """Divide this machine among that many waiting jobs."""
        return share_machine(plan, waiting, self.jobs, self.threads)

    def run(
        self, jobs: Sequence[Job] | Agenda, plan: Plan, folder: StudyFolder, log: Log
    ) -> Generator[FinishedJob, None, None]:
        """Start the jobs, and yield each as it ends. Closing the generator stops the rest."""
        if not self.is_remote:
            return run_here(jobs, self.shares(plan, len(jobs)))
        from qafeatures.study.execution import cluster

        if self.scheduler:
            return cluster.run_on_scheduler(jobs, self.scheduler, plan.device, self.threads, log)
        logs = folder.path.absolute() / "runs" / "slurm"
        options = {"log_directory": str(logs), **(self.slurm or {})}
        return cluster.run_on_slurm(jobs, options, self.jobs or len(jobs), plan.device, log)


def plan_study(
    source: StudySource, folder: StudyFolder, packages: Sequence[str] = (), download: bool = False
) -> Plan:
    """Check a study, and work out its runs. See `planner.make_plan` for the arguments."""
    if not importlib.util.find_spec("allennlp"):
        raise UserError("AllenNLP is not installed. Run `qafeatures setup`.")
    planner = "qafeatures.study.planning.planner:make_plan"
    return isolation.call(planner, source, folder, packages, download)


def survey_data(plan: Plan, sliced: bool = True) -> tuple[StudyManifest, list[Slicing]]:
    """Read and check the study's data. See `survey.survey` for the arguments and the result."""
    if plan.manifest is None:
        raise UserError("\n  ".join(["the study cannot start.", *plan.missing]))
    return isolation.call("qafeatures.study.planning.survey:survey", plan.manifest, plan, sliced)


def conduct(plan: Plan, folder: StudyFolder, compute: Compute, verbose: bool) -> None:
    """Do the runs that the folder lacks, and store their records.

    Args:
        plan: What `plan_study` gave.
        folder: The study's folder, which is locked meanwhile.
        compute: Where to do the runs.
        verbose: Whether to print lines of progress, in place of a progress bar.
    """

    def log(line: str) -> None:
        if verbose:
            print(line, flush=True)

    manifest, slicings = survey_data(plan)
    examples = {each.name: read_scored(each.path) for each in manifest.evaluation_sets}
    with _reserved(folder):
        folder.write_manifest(manifest, examples)
        folder.write_slicings(manifest.verdict_set, slicings)
        study = folder.read()
        for record in reusable_records(plan.jobs, study, folder):
            folder.write_record(record)
            study.add(record)
        study.failures.clear()  # each start tries them again
        # Only the survey's evaluation sets say which questions are seen.
        jobs = [replace(j, evaluation_sets=manifest.sets_of(j.run)) for j in plan.jobs]
        agenda = Agenda(jobs, study, log)
        if not agenda.is_done:  # otherwise the summary gives these notes at once
            for note in (*study.problems, *left_out(manifest)):
                log(f"note: {one_line(note)}")
        log(f"{agenda.tally.count()}. Logs are in {folder.path / 'runs'}{os.sep}")
        if not study.starting_model:
            _score_starting_model(plan, manifest, folder, compute, log)
        if not agenda.is_done:
            _collect(compute.run(agenda.feed(), plan, folder, log), folder, agenda, not verbose)
        _time_predictions(plan, agenda.standing, folder, log)


def reusable_records(jobs: Sequence[Job], study: Study, folder: StudyFolder) -> Iterator[RunRecord]:
    """Yield a record for each missing run that the folder already has under another key.

    That is so where the stored run differs only in having further or renamed held-out sets.
    """
    for job in jobs:
        for scoring in (each for each in job.scorings if each.run not in study.records):
            for stored in folder.records_of(scoring.run.variant, scoring.run.seed):
                record = _rekeyed(stored, job, scoring)
                if record and study.is_answered_by(record.answers, job.evaluation_sets):
                    yield record
                    break


def _rekeyed(record: RunRecord, job: Job, scoring: Scoring) -> RunRecord | None:
    """The record under the run's key and names of sets, unless it differs in anything else."""
    held_out = {role: h for role, h in record.data_hashes.items() if role.startswith(HELD_OUT)}
    others = {role: h for role, h in job.hashes.items() if not role.startswith(HELD_OUT)}
    key = scoring_key(scoring.portable, job.portable, others | held_out, job.choose_threshold)
    if key != record.run.key:
        return None
    stored_names = {digest: role.removeprefix(HELD_OUT) for role, digest in held_out.items()}
    answers = {}
    for each in job.evaluation_sets:
        name = each.name if each.role == "selection" else stored_names.get(each.sha256)
        if name in record.answers:
            answers[each.name] = record.answers[name]
    changes = {"run": scoring.run, "data_hashes": job.hashes, "answers": answers}
    return record.model_copy(update=changes)


def _score_starting_model(
    plan: Plan, manifest: StudyManifest, folder: StudyFolder, compute: Compute, log: Log
) -> None:
    if not manifest.fine_tunes:
        return
    log(f"Scoring {one_line(manifest.fine_tunes)} before any training.")
    function = "qafeatures.study.execution.worker:score_starting_model"
    log_file = folder.path / "runs" / "starting_model.log"
    # A cluster's GPUs are not those of this machine, which may be a login node.
    shares = MachineShares([CPU], 1) if compute.is_remote else compute.shares(plan, 1)
    device = shares.devices[0]
    try:
        model = isolation.call(
            function, plan.jobs[0], manifest, device, shares.threads, device=device, log=log_file
        )
    except isolation.Crash as crash:
        log(f"note: it could not be scored: {crash}")
        with log_file.open("a", encoding="utf-8") as file:
            print(crash, file=file)
    else:
        folder.write_starting_model(model)


def _collect(
    results: Generator[FinishedJob, None, None], folder: StudyFolder, agenda: Agenda, bar: bool
) -> None:
    """Store each job's outcome as it ends, until the study wants no more."""
    tally = agenda.tally
    progress = tqdm(total=tally.runs, initial=tally.done, unit="run", leave=False, disable=not bar)
    with progress, closing(results):  # closing ends any run that was started ahead in vain
        for finished in results:
            for run, outcome in finished.outcomes.items():
                if isinstance(outcome, RunRecord):
                    folder.write_record(outcome)
                else:
                    folder.write_failure(run, outcome)
            agenda.note(finished)
            progress.total = tally.runs
            progress.update(len(finished.outcomes))
            if agenda.is_done:
                return


def _time_predictions(plan: Plan, standing: Standing, folder: StudyFolder, log: Log) -> None:
    """Time each row that has no timing yet, where its weights and its reference's are at hand."""
    manifest, timings = standing.study.manifest, standing.study.timings
    trained = {s.run: (job, s) for job in plan.jobs if job.is_trained for s in job.scorings}
    function = "qafeatures.study.execution.timing:time_row"
    log_file = folder.path / "runs" / "timing.log"
    for row in (StudyRow(variant.name, manifest.largest_size) for variant in manifest.variants):
        key, known = timing_key(standing, row), timings.get(row.variant)
        models = [
            next((trained[run] for run in standing.runs(each) if run in trained), None)
            for each in dict.fromkeys([row, standing.reference(row)])
        ]
        if not all(models) or (known and known.key == key):
            continue
        log(f"Timing {one_line(row.variant)} at prediction.")
        try:
            timings[row.variant] = isolation.call(
                function, key, models, manifest.verdict_set.path, log=log_file
            )
        except isolation.Crash as crash:
            log(f"note: it could not be timed: {crash}. See {log_file}")
        else:
            folder.write_timings(timings)


@contextmanager
def _reserved(folder: StudyFolder) -> Iterator[None]:
    """Lock the folder. The system releases the lock however this process ends."""
    if not (folder.path / "questions").is_dir():  # it is not a study's folder yet
        require_replaceable((folder.path / name for name in REPORT_FILES), "report")
    with ExitStack() as stack:
        try:
            stack.enter_context(FileLock(folder.path / "runs" / ".lock", timeout=0))
        except Timeout:
            raise UserError(
                f"another study is running in {folder.path}. Wait for it, or use another folder."
            ) from None
        yield
