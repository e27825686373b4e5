"""Starting Dask workers through Slurm, and noticing a job that never becomes one."""

import os
import signal
import subprocess
import time
from collections.abc import Generator, Iterator, Mapping
from pathlib import Path
from typing import Any

import dask
from distributed import Client, Scheduler, SchedulerPlugin
from distributed.core import Status

from qafeatures.errors import UserError
from qafeatures.study.execution.cluster import run_on_client
from qafeatures.study.execution.local import Feed, Finished

# This import makes Ctrl-C exit silently with status 0, as if the study had finished.
_on_interrupt = signal.getsignal(signal.SIGINT)
from dask_jobqueue import SLURMCluster  # noqa: E402

signal.signal(signal.SIGINT, _on_interrupt)

#: Between questions to Slurm's controller, which every user of a cluster shares.
POLL_SECONDS = 10
_ENDED = ("CANCELLED", "COMPLETED", "FAILED", "NODE_FAIL", "OUT_OF_MEMORY", "TIMEOUT")


def run_on_slurm(
    jobs: Feed, options: Mapping[str, Any], workers: int, device: int | None
) -> Generator[Finished, None, None]:
    with slurm_cluster(options) as cluster, Client(cluster, set_as_default=False) as client:
        watch = _Watch(cluster)
        # Submitting the first job here shows a refusal, which adapting would only log and retry.
        try:
            cluster.scale(jobs=1)
            cluster.sync(_submitted, cluster)
        except (OSError, RuntimeError) as error:
            raise UserError(f"Slurm did not take the job: {error}") from None
        # This also replaces the jobs that time out. Dask would take a run for half a second's work.
        cluster.adapt(minimum_jobs=1, maximum_jobs=workers, target_duration="100ms")
        yield from run_on_client(client, jobs, device, _cpus(options), workers, watch.check)


def slurm_cluster(options: Mapping[str, Any]) -> SLURMCluster:
    """Each Slurm job is one worker with one thread, whose run gets all the job's processors."""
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


async def _submitted(cluster: SLURMCluster) -> None:
    try:
        await cluster
        for job in list(cluster.workers.values()):
            await job  # one that was refused is submitted again, and this time raises
    except (OSError, RuntimeError):
        for job in cluster.workers.values():
            job.status = Status.failed  # or closing the cluster would raise in its turn
        raise


class _Watch(SchedulerPlugin):
    """To Dask, a job that died before its worker connected is waiting in the queue for ever."""

    def __init__(self, cluster: SLURMCluster) -> None:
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
        self._next = time.monotonic() + POLL_SECONDS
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
    """A controller that does not answer says nothing of the job."""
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
