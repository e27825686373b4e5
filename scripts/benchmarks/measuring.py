"""Running jobs in turn, each in a fresh process, and summarising their figures."""

import multiprocessing
import os
import resource
import statistics
import sys
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from threading import Barrier, Semaphore

Figures = dict[str, float]
Job = Callable[[], Figures]
HEADER = (
    "| Work | Ours, s | Peer, s | Times as fast | Peak GB, ours / peer |\n|---|---|---|---|---|"
)

# A process of its own gives each job its own peak memory, and keeps our allocator and denormal
# settings from the peer.
_CONTEXT = multiprocessing.get_context("forkserver")


@dataclass(frozen=True)
class Turn:
    both_ready: Barrier
    mine: Semaphore
    theirs: Semaphore


def peak_gb(who: int = resource.RUSAGE_SELF) -> float:
    return resource.getrusage(who).ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9


def _run(job: Job) -> Figures:
    with open(os.devnull, "w") as nowhere:
        os.dup2(nowhere.fileno(), sys.stderr.fileno())  # progress bars
    figures = job()
    return {"gb": peak_gb()} | figures


class Measurements:
    def __init__(self, preload: Sequence[str] = ()) -> None:
        """The modules in `preload` are imported once for all jobs, and count in each's memory."""
        _CONTEXT.set_forkserver_preload(list(preload))
        self.values: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))

    def take(self, jobs: Mapping[str, Job], rounds: int = 1) -> None:
        """Every job once, then every job again, so that a slow spell falls on all of them."""
        for _ in range(rounds):
            for name, job in jobs.items():
                with ProcessPoolExecutor(1, _CONTEXT) as process:
                    self._record(name, process.submit(_run, job).result())

    def take_in_turns(self, pair: Mapping[str, Callable[[Turn], Figures]]) -> None:
        with _CONTEXT.Manager() as shared, ProcessPoolExecutor(2, _CONTEXT) as processes:
            ready, first, second = shared.Barrier(2), shared.Semaphore(1), shared.Semaphore(0)
            turns = Turn(ready, first, second), Turn(ready, second, first)
            jobs = [partial(job, turn) for job, turn in zip(pair.values(), turns, strict=True)]
            for name, figures in zip(pair, processes.map(_run, jobs), strict=True):
                self._record(name, figures)

    def _record(self, name: str, figures: Figures) -> None:
        for key, value in figures.items():
            self.values[name][key].append(value)
        shown = ", ".join(f"{key} {value:.2f}" for key, value in figures.items())
        print(f"{name}: {shown}", file=sys.stderr, flush=True)

    def median(self, name: str, key: str = "seconds") -> float:
        return statistics.median(self.values[name][key])

    def spread(self, name: str, key: str = "seconds") -> str:
        values = self.values[name][key]
        extent = f"{min(values):.1f}–{max(values):.1f}" if len(values) > 1 else "one run"
        return f"{self.median(name, key):.1f} ({extent})"

    def row(self, work: str, ours: str, peer: str) -> str:
        cells = [
            work,
            self.spread(ours),
            self.spread(peer),
            f"{self.median(peer) / self.median(ours):.2f}",
            f"{self.median(ours, 'gb'):.1f} / {self.median(peer, 'gb'):.1f}",
        ]
        return f"| {' | '.join(cells)} |"
