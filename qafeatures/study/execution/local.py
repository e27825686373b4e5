"""Doing jobs on this machine, whose cores, memory and GPUs they share."""

import os
import threading
import time
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import dataclass
from itertools import cycle, islice
from pathlib import Path

import psutil
from joblib import cpu_count

from qafeatures.errors import UserError
from qafeatures.study.execution import isolation
from qafeatures.study.planning.jobs import CPU, Job, Outcomes, Plan

#: Jobs to start, in order. None means that there is no more to start until another has ended.
Feed = Iterable[Job | None]


@dataclass(frozen=True)
class FinishedJob:
    """A job that has ended, with the record or the error of each of its runs."""

    job: Job
    outcomes: Outcomes
    seconds: float
    #: How many jobs can run at once.
    slots: int


@dataclass(frozen=True)
class MachineShares:
    """How a machine is divided among the jobs that run at once."""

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
) -> MachineShares:
    """Divide a machine among jobs. Many runs on one thread each do more than one run on many.

    Args:
        devices: The GPUs to use, or `[CPU]`.
        waiting: How many jobs there are.
        cores: The machine's physical cores.
        memory: The bytes that the runs may use together.
        each_run: The bytes that one run takes.
        jobs: How many to run at once, if the user has said.
        threads: The threads of each, if the user has said.
    """
    if jobs is None and list(devices) == [CPU]:
        jobs = min(cores // (threads or 1), memory // each_run)
    jobs = max(1, min(len(devices) if jobs is None else jobs, waiting))
    return MachineShares(list(islice(cycle(devices), jobs)), threads or max(1, cores // jobs))


def share_machine(plan: Plan, waiting: int, jobs: int | None, threads: int | None) -> MachineShares:
    """Divide this machine among a plan's jobs. See `share` for the other arguments."""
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
    """Do a job in a process of its own, and return its outcomes and the seconds that it took."""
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


def run_here(jobs: Feed, shares: MachineShares) -> Generator[FinishedJob, None, None]:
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
                yield FinishedJob(job, *ended.result(), len(shares.devices))
                fill()
        finally:
            stopped.set()


def memory_limit(root: Path = Path("/")) -> int:
    """The bytes that may be used: the machine's memory, or less in a container or a Slurm job."""
    return min(psutil.virtual_memory().total, *_slurm_limits(), *_cgroup_limits(root), 1 << 62)


def _slurm_limits() -> Iterator[int]:
    """Slurm's limits in bytes. It states them in megabytes, and 0 stands for no limit."""
    node, cpu, cpus = (
        int(value) if (value := os.environ.get(f"SLURM_{name}", "")).isdecimal() else 0
        for name in ("MEM_PER_NODE", "MEM_PER_CPU", "CPUS_ON_NODE")
    )
    return (megabytes << 20 for megabytes in (node, cpu * cpus) if megabytes)


def _cgroup_limits(root: Path) -> Iterator[int]:
    """A limit may be set on this process's group or on any above it, in either version's tree."""
    with suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, group = line.split(":", 2)
            name = "memory.limit_in_bytes" if controllers else "memory.max"
            own = Path(group.lstrip("/"))
            for folder in (own, *own.parents):
                with suppress(OSError, ValueError):  # it is absent, or says "max"
                    yield int((root / "sys/fs/cgroup" / controllers / folder / name).read_text())
