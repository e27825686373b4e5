"""Sharing this machine's cores or GPUs among jobs."""

import os
import threading
import time
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass
from itertools import cycle, islice

from joblib import cpu_count

from qafeatures.errors import UserError
from qafeatures.study.execution import isolation
from qafeatures.study.execution.limits import memory_limit
from qafeatures.study.planning.jobs import CPU, Job, Outcomes, Plan

#: Jobs to start, in order. None means that there is no more to start until another has ended.
Feed = Iterable[Job | None]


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
    each_run: int,
    jobs: int | None = None,
    threads: int | None = None,
) -> Shares:
    """Many runs on one thread each do more than one run on many."""
    if jobs is None and list(devices) == [CPU]:
        jobs = min(cores // (threads or 1), memory // each_run)
    jobs = max(1, min(len(devices) if jobs is None else jobs, waiting))
    return Shares(list(islice(cycle(devices), jobs)), threads or max(1, cores // jobs))


def share_machine(plan: Plan, waiting: int, jobs: int | None, threads: int | None) -> Shares:
    if plan.device not in (None, CPU, *plan.gpus):
        raise UserError(
            f"trainer.cuda_device is {plan.device}, which is no working GPU of this machine. "
            "Leave it out, or set it to -1 for the CPU."
        )
    devices = plan.gpus if plan.device is None else [plan.device]
    limit = os.environ.get("OMP_NUM_THREADS", "")
    threads = threads or (int(limit) if limit.isdecimal() else None)
    memory = memory_limit() - plan.memory.shared
    cores = cpu_count(only_physical_cores=True)
    return share(devices or [CPU], waiting, cores, memory, plan.memory.each_run, jobs, threads)


def attempt(
    job: Job, device: int | None, threads: int, abandoned: Callable[[], bool]
) -> tuple[Outcomes, float]:
    """Do the job in a process of its own. Gives what came of it, and the seconds that it took."""
    started = time.monotonic()
    try:
        if device is None:  # a cluster's worker
            device = [*isolation.call("qafeatures.models.hardware:usable_gpus"), CPU][0]
        outcomes = isolation.call(
            "qafeatures.study.execution.worker:perform",
            *(job, device, threads),
            device=device,
            log=job.directory / job.log,
            abandoned=abandoned,
        )
    except isolation.Crash as crash:
        outcomes = job.failed(str(crash))
    return outcomes, time.monotonic() - started


def take(feed: Iterator[Job | None], count: int) -> Iterator[Job]:
    """Up to `count` jobs that can start now."""
    for job in islice(feed, max(0, count)):
        if job is None:
            return
        yield job


def run_here(jobs: Feed, shares: Shares) -> Generator[Finished, None, None]:
    """Start the jobs in order, and yield each as it ends. Closing this kills those that run."""
    feed, free, stopped = iter(jobs), list(shares.devices), threading.Event()
    running: dict[Future[tuple[Outcomes, float]], tuple[Job, int]] = {}
    with ThreadPoolExecutor(len(free)) as pool:

        def fill() -> None:
            for job in take(feed, len(free)):
                device = free.pop(0)
                started = pool.submit(attempt, job, device, shares.threads, stopped.is_set)
                running[started] = job, device

        try:
            fill()
            while running:
                ended = wait(running, return_when=FIRST_COMPLETED).done.pop()
                job, device = running.pop(ended)
                free.append(device)
                if isinstance(jobs, Sequence):  # its next job cannot depend on this result
                    fill()
                yield Finished(job, *ended.result(), len(shares.devices))
                fill()
        finally:
            stopped.set()
