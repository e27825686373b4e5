"""Sending jobs to Dask workers: those of a running scheduler, or ones started through Slurm.

A worker's thread does one job at a time. When a worker dies, Dask gives its job to another, which
goes on from the checkpoint in the shared folder.
"""

import multiprocessing
from collections.abc import Generator, Mapping, Sequence
from typing import Any

from dask.system import CPU_COUNT
from dask_jobqueue import SLURMCluster
from distributed import Client, as_completed, get_client, get_worker
from distributed.comm import get_address_host
from distributed.core import Status

from qafeatures.errors import UserError
from qafeatures.study.jobs import Job, Outcomes
from qafeatures.study.local import Finished, attempt


def run_on_scheduler(
    jobs: Sequence[Job], address: str, device: int | None, threads: int | None
) -> Generator[Finished, None, None]:
    try:
        client = Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        raise UserError(
            f"cannot reach a Dask scheduler at {address} ({error}). Start one with "
            "`dask scheduler`, and give the address that it prints."
        ) from None
    with client:
        yield from _run(client, jobs, device, threads)


def run_on_slurm(
    jobs: Sequence[Job], options: Mapping[str, Any], workers: int, device: int | None
) -> Generator[Finished, None, None]:
    with slurm_cluster(options) as cluster, Client(cluster, set_as_default=False) as client:
        # Submitting the first job here shows a refusal, which adapting would only log and retry.
        try:
            cluster.scale(jobs=1)
            cluster.sync(_submitted, cluster)
        except (OSError, RuntimeError) as error:
            raise UserError(f"Slurm did not take the job: {error}") from None
        cluster.adapt(minimum_jobs=1, maximum_jobs=workers)  # and replace those that time out
        yield from _run(client, jobs, device, options.get("cores", 1))


async def _submitted(cluster: SLURMCluster) -> None:
    try:
        await cluster
        for job in list(cluster.workers.values()):
            await job  # one that was refused is submitted again, and this time raises
    except (OSError, RuntimeError):
        for job in cluster.workers.values():
            job.status = Status.failed  # or closing the cluster would raise in its turn
        raise


def slurm_cluster(options: Mapping[str, Any]) -> SLURMCluster:
    """Each Slurm job is one worker with one thread, whose run gets all the job's `cores`."""
    one_run = {"cores": 1, "processes": 1, "job_cpu": options.get("cores", 1)}
    try:
        return SLURMCluster(**{"job_name": "qafeatures", **options, **one_run})
    except (TypeError, ValueError, RuntimeError) as error:
        raise UserError(f"dask-jobqueue does not accept these --slurm options: {error}") from None


def _run(
    client: Client, jobs: Sequence[Job], device: int | None, threads: int | None
) -> Generator[Finished, None, None]:
    if not client.nthreads():
        print("Waiting for Dask workers.", flush=True)
    futures = {
        client.submit(_Task(job, device, threads), pure=False, priority=-position): job
        for position, job in enumerate(jobs)
    }
    for future in as_completed(futures, loop=client.loop):
        job = futures.pop(future)
        if future.cancelled():
            raise UserError("the Dask scheduler has gone. Start the study again to go on.")
        try:
            outcomes, seconds = future.result()
        except Exception as error:  # such as a job that every worker died of
            outcomes, seconds = job.failed(f"{type(error).__name__}: {error}"), 0.0
        future.release()  # or Dask would do the job again if its worker died
        yield Finished(job, outcomes, seconds, max(1, sum(client.nthreads().values())))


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
