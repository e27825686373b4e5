"""Sharing this machine's cores or GPUs among jobs."""

import os
import threading
import time
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass
from itertools import cycle, islice
from queue import SimpleQueue

from joblib import cpu_count

from qafeatures.errors import UserError
from qafeatures.study import isolation
from qafeatures.study.jobs import CPU, Job, Outcomes, Plan

#: What a run on all of SQuAD with GloVe is allowed, when choosing how many run at once.
MEMORY_PER_RUN = 4 << 30


@dataclass(frozen=True)
class Finished:
    job: Job
    outcomes: Outcomes
    seconds: float
    #: How many jobs can run at once.
    slots: int


@dataclass(frozen=True)
class Shares:
    #: The device of each job that runs at once.
    devices: list[int]
    threads: int


def share(
    devices: Sequence[int],
    waiting: int,
    cores: int,
    memory: int,
    jobs: int | None = None,
    threads: int | None = None,
) -> Shares:
    """Many runs on one thread each do more than one run on many."""
    if jobs is None and list(devices) == [CPU]:
        jobs = min(cores // (threads or 1), memory // MEMORY_PER_RUN)
    jobs = max(1, min(len(devices) if jobs is None else jobs, waiting))
    return Shares(list(islice(cycle(devices), jobs)), threads or max(1, cores // jobs))


def share_machine(plan: Plan, waiting: int, jobs: int | None, threads: int | None) -> Shares:
    if plan.device is not None and plan.device >= plan.gpus:
        raise UserError(
            f"trainer.cuda_device is {plan.device}, and this machine has {plan.gpus} GPUs. "
            "Leave it out, or set it to -1 for the CPU."
        )
    devices = list(range(plan.gpus)) if plan.device is None else [plan.device]
    limit = os.environ.get("OMP_NUM_THREADS", "")
    threads = threads or (int(limit) if limit.isdecimal() else None)
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    cores = cpu_count(only_physical_cores=True)
    return share(devices or [CPU], waiting, cores, memory, jobs, threads)


def attempt(
    job: Job, device: int | None, threads: int, abandoned: Callable[[], bool]
) -> tuple[Outcomes, float]:
    """Do the job in a process of its own. Gives what came of it, and the seconds that it took."""
    started = time.monotonic()
    try:
        outcomes = isolation.call(
            "qafeatures.study.run:perform",
            *(job, device, threads),
            log=job.directory / job.log,
            abandoned=abandoned,
        )
    except isolation.Crash as crash:
        outcomes = job.failed(str(crash))
    return outcomes, time.monotonic() - started


def run_here(jobs: Sequence[Job], shares: Shares) -> Generator[Finished, None, None]:
    """Start the jobs in order, and yield each as it ends. Closing this kills those that run."""
    free: SimpleQueue[int] = SimpleQueue()
    for device in shares.devices:
        free.put(device)
    stopped = threading.Event()

    def on_free_device(job: Job) -> Finished:
        device = free.get()
        try:
            outcomes, seconds = attempt(job, device, shares.threads, stopped.is_set)
        finally:
            free.put(device)
        return Finished(job, outcomes, seconds, len(shares.devices))

    pool = ThreadPoolExecutor(len(shares.devices))
    try:
        for future in as_completed([pool.submit(on_free_device, job) for job in jobs]):
            yield future.result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
        stopped.set()
        pool.shutdown()
