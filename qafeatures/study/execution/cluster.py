"""Sending jobs to Dask workers.

A worker's thread does one job at a time. When a worker dies, Dask gives its job to another, which
goes on from the checkpoint in the shared folder.
"""

import multiprocessing
from collections.abc import Callable, Generator
from contextlib import suppress
from itertools import count

from dask.system import CPU_COUNT
from distributed import Client, Future, KilledWorker, get_client, get_worker, wait
from distributed.client import FuturesCancelledError
from distributed.comm import get_address_host

from qafeatures.errors import UserError
from qafeatures.study.execution.local import Feed, Finished, attempt, take
from qafeatures.study.planning.jobs import Job, Outcomes

#: How often to look for new workers, while no job ends.
_POLL_SECONDS = 2
_GONE = "the Dask scheduler has gone. Start the study again to go on."


def run_on_scheduler(
    jobs: Feed, address: str, device: int | None, threads: int | None
) -> Generator[Finished, None, None]:
    try:
        client = Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        raise UserError(
            f"cannot reach a Dask scheduler at {address} ({error}). Start one with "
            "`dask scheduler`, and give the address that it prints."
        ) from None
    with client:
        yield from run_on_client(client, jobs, device, threads)


def run_on_client(
    client: Client,
    jobs: Feed,
    device: int | None,
    threads: int | None,
    at_once: int | None = None,
    watch: Callable[[], None] = lambda: None,
) -> Generator[Finished, None, None]:
    """Submits `at_once` jobs, or one for each worker thread. `watch` may raise to end the study."""
    if not client.nthreads():
        print("Waiting for Dask workers.", flush=True)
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
        yield Finished(job, outcomes, seconds, slots)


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
