"""Doing jobs on Dask workers, which may be started through Slurm.

A worker's thread does one job at a time. When a worker dies, Dask gives its job to another, which
resumes from the checkpoint in the shared folder.
"""

import multiprocessing
import os
import signal
import subprocess
import time
from collections.abc import Callable, Generator, Iterator, Mapping
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any

import dask
from dask.system import CPU_COUNT
from distributed import (
    Client,
    Future,
    KilledWorker,
    Scheduler,
    SchedulerPlugin,
    get_client,
    get_worker,
    wait,
)
from distributed.client import FuturesCancelledError
from distributed.comm import get_address_host
from distributed.core import Status

from qafeatures.errors import UserError
from qafeatures.study.execution.local import Feed, FinishedJob, attempt, take
from qafeatures.study.planning.jobs import Job, Outcomes

if TYPE_CHECKING:
    from dask_jobqueue import SLURMCluster

#: How often to look for new workers, while no job ends.
_POLL_SECONDS = 2
_GONE = "the Dask scheduler has gone. Start the study again to go on."


#: How often to ask Slurm's controller, which every user of a cluster shares.
SLURM_POLL_SECONDS = 10
_ENDED = ("CANCELLED", "COMPLETED", "FAILED", "NODE_FAIL", "OUT_OF_MEMORY", "TIMEOUT")


def run_on_scheduler(
    jobs: Feed,
    address: str,
    device: int | None,
    threads: int | None,
    log: Callable[[str], object] = print,
) -> Generator[FinishedJob, None, None]:
    """Do jobs on the workers of a running Dask scheduler, and yield each as it ends.

    Args:
        jobs: The jobs, in order.
        address: The scheduler's address.
        device: The device of every run, or None for each worker's first GPU, if it has one.
        threads: The threads of each run, or None for its share of the worker's cores.
        log: Takes each line of progress.
    """
    try:
        client = Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        raise UserError(
            f"cannot reach a Dask scheduler at {address} ({error}). Start one with "
            "`dask scheduler`, and give the address that it prints."
        ) from None
    with client:
        yield from _run_on_client(client, jobs, device, threads, log)


def _run_on_client(
    client: Client,
    jobs: Feed,
    device: int | None,
    threads: int | None,
    log: Callable[[str], object],
    at_once: int | None = None,
    watch: Callable[[], None] = lambda: None,
) -> Generator[FinishedJob, None, None]:
    """Keep `at_once` jobs running, or one for each worker thread. `watch` may raise to stop."""
    if not client.nthreads():
        log("Waiting for Dask workers.")
    feed, order = iter(jobs), count()
    #: Each job, and its checkpoints when it was submitted.
    running: dict[Future, tuple[Job, set[str]]] = {}

    def submit(job: Job) -> None:
        future = client.submit(_Task(job, device, threads), pure=False, priority=-next(order))
        running[future] = job, _checkpoints(job)

    while True:
        slots = _slots(client)
        for job in take(feed, (at_once or slots) - len(running)):
            submit(job)
        if not running:
            return
        if not (future := _next_to_end(client, running)):
            watch()
            continue
        job, before = running.pop(future)
        try:
            outcomes, seconds = future.result()
        except Exception as error:
            # Workers that run out of walltime are no fault of a run that is getting on.
            if isinstance(error, KilledWorker) and _checkpoints(job) - before:
                submit(job)
                continue
            outcomes, seconds = job.failed(f"{type(error).__name__}: {error}"), 0.0
        finally:
            future.release()  # or Dask would do the job again if its worker died
        yield FinishedJob(job, outcomes, seconds, slots)


def _slots(client: Client) -> int:
    try:
        return max(1, sum(client.nthreads().values()))
    except OSError:
        raise UserError(_GONE) from None


def _next_to_end(client: Client, running: dict[Future, tuple[Job, set[str]]]) -> Future | None:
    with suppress(TimeoutError, FuturesCancelledError), client.as_current():
        wait(list(running), _POLL_SECONDS, "FIRST_COMPLETED")
    if client.status != "running" or any(future.cancelled() for future in running):
        raise UserError(_GONE)
    return next((future for future in running if future.done()), None)


def _checkpoints(job: Job) -> set[str]:
    return {path.name for path in (job.directory / job.folder).glob("model_state_*")}


class _Task:
    """A job as a callable, since Dask would look inside arguments for keys and tasks of its own."""

    def __init__(self, job: Job, device: int | None, threads: int | None) -> None:
        self.job, self.device, self.threads = job, device, threads
        self.__name__ = "qafeatures_run"

    def __call__(self) -> tuple[Outcomes, float]:
        worker = get_worker()
        task = worker.state.tasks[worker.get_current_task()]
        if not self.job.directory.is_dir():
            message = f"{worker.address} has no {self.job.directory}. Workers must share its files."
            return self.job.failed(message), 0.0
        # A nanny's worker is a daemon, which may start no process lest it be orphaned. These are
        # never orphans: they die with their starter.
        multiprocessing.current_process().daemon = False
        threads = self.threads or _share_of_cores(worker.address)
        return attempt(self.job, self.device, threads, lambda: task.state == "cancelled")


def _share_of_cores(address: str) -> int:
    host = get_address_host(address)
    workers = get_client().nthreads()
    slots = sum(count for other, count in workers.items() if get_address_host(other) == host)
    return max(1, CPU_COUNT // max(1, slots))


def run_on_slurm(
    jobs: Feed,
    options: Mapping[str, Any],
    workers: int,
    device: int | None,
    log: Callable[[str], object] = print,
) -> Generator[FinishedJob, None, None]:
    """Start Dask workers through Slurm, do jobs on them, and yield each as it ends.

    Args:
        jobs: The jobs, in order.
        options: The arguments of dask-jobqueue's `SLURMCluster`.
        workers: The most Slurm jobs at once.
        device: The device of every run, or None for each worker's first GPU, if it has one.
        log: Takes each line of progress.
    """
    with slurm_cluster(options) as cluster, Client(cluster, set_as_default=False) as client:
        watch = _Watch(cluster)
        # Submitting the first job here shows a refusal, which adapting would only log and retry.
        try:
            cluster.scale(jobs=1)
            cluster.sync(_submitted, cluster)
        except (OSError, RuntimeError) as error:
            raise UserError(f"Slurm did not take the job: {error}") from None
        # This also replaces the jobs that time out. Dask would take a run for half a second's work.
        adaptive = cluster.adapt(minimum_jobs=1, maximum_jobs=workers, target_duration="100ms")
        try:
            cpus = _cpus(options)
            yield from _run_on_client(client, jobs, device, cpus, log, workers, watch.check)
        finally:  # or a step that is under way could submit a job while the cluster closes
            adaptive.stop()


def slurm_cluster(options: Mapping[str, Any]) -> "SLURMCluster":
    """Make a cluster in which each Slurm job does one run at a time, on all its processors."""
    # The import makes Ctrl-C exit silently with status 0, as if the study had finished.
    on_interrupt = signal.getsignal(signal.SIGINT)
    from dask_jobqueue import SLURMCluster

    signal.signal(signal.SIGINT, on_interrupt)
    one_run = {"cores": 1, "processes": 1, "job_cpu": _cpus(options)}
    if not options.get("walltime"):
        # The partition's own default then holds, and not dask-jobqueue's half an hour.
        skipped = options.get("job_directives_skip") or _setting("job-directives-skip") or ()
        one_run["job_directives_skip"] = [*skipped, "-t 00:30:00"]
    try:
        return SLURMCluster(**{"job_name": "qafeatures", **options, **one_run})
    except (TypeError, ValueError, RuntimeError) as error:
        raise UserError(f"dask-jobqueue does not accept these --slurm options: {error}") from None


def _cpus(options: Mapping[str, Any]) -> Any:
    return options.get("job_cpu") or options.get("cores") or _setting("job-cpu") or 1


def _setting(name: str) -> Any:
    return dask.config.get(f"jobqueue.slurm.{name}", None)


async def _submitted(cluster: "SLURMCluster") -> None:
    try:
        await cluster
        for job in list(cluster.workers.values()):
            await job  # one that was refused is submitted again, and this time raises
    except (OSError, RuntimeError):
        for job in cluster.workers.values():
            job.status = Status.failed  # or closing the cluster would raise in its turn
        raise


class _Watch(SchedulerPlugin):
    """Notices a Slurm job that died before its worker connected, which Dask would wait for."""

    def __init__(self, cluster: "SLURMCluster") -> None:
        self._cluster, self._next = cluster, 0.0
        #: By Slurm's ids, since a job that replaces another takes its name.
        self._connected: set[str] = set()
        cluster.scheduler.add_plugin(self)

    def add_worker(self, scheduler: Scheduler, worker: str) -> None:
        if job := self._cluster.workers.get(scheduler.workers[worker].name):
            self._connected.add(job.job_id)

    def check(self) -> None:
        if time.monotonic() < self._next:
            return
        self._next = time.monotonic() + SLURM_POLL_SECONDS
        # Closing a cluster fails while a traceback holds one of its jobs, so none is named here.
        if fault := next(self._faults(), None):
            raise UserError(fault)

    def _faults(self) -> Iterator[str]:
        for name, job in list(self._cluster.workers.items()):
            # Asked again afterwards, since it may connect or be cancelled while Slurm answers.
            if self._is_awaited(name) and _has_left(job.job_id) and self._is_awaited(name):
                log = Path(job.log_directory or "", f"{job.job_name}-{job.job_id}.err")
                yield (
                    f"Slurm job {job.job_id} ended before its worker connected. Its log is "
                    f"{log if job.log_directory else f'slurm-{job.job_id}.out'}. Check that the "
                    "nodes have this environment, and can reach this machine."
                )

    def _is_awaited(self, name: str) -> bool:
        job = self._cluster.workers.get(name)
        is_wanted = job and job.job_id and name in self._cluster.worker_spec
        return bool(is_wanted) and job.job_id not in self._connected


def _has_left(job_id: str) -> bool:
    """Whether Slurm says that the job has ended. It has not, if the controller does not answer."""
    command = ["squeue", "--noheader", "--format=%T", f"--jobs={job_id}"]
    # A user's defaults, such as SQUEUE_STATES=RUNNING, would hide a pending job.
    plain = {name: value for name, value in os.environ.items() if not name.startswith("SQUEUE_")}
    try:
        asked = subprocess.run(command, capture_output=True, text=True, timeout=60, env=plain)
    except (OSError, subprocess.TimeoutExpired):
        return False
    if asked.returncode:
        return "Invalid job id" in asked.stderr
    return asked.stdout.strip() in ("", *_ENDED)
