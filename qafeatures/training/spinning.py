"""Keeping torch's threads from spinning while other processes want their cores.

An OpenMP thread that reaches a barrier spins for some milliseconds before it sleeps. On free cores
that is quickest. On shared ones it spends its turn waiting for a thread that is not running.

GNU's OpenMP reads `OMP_WAIT_POLICY` as torch is imported, which is before any plugin. But it also
all but stops spinning while it has more threads than there are cores, idle ones included. So
parking a team of idle threads switches spinning off, and ending the team switches it on again.
No result changes, since each computation is divided among as many threads as before.
"""

import ctypes
import os
import threading
import time
from contextlib import suppress
from pathlib import Path

import torch

#: The share of the time that threads wait for a core, above which spinning stops, and below which
#: it starts again.
CROWDED, CALM = 0.15, 0.03
_SECONDS_BETWEEN_LOOKS = 1.0


class SpinGovernor:
    """Stops the spinning while the cores are shared. Call `look` between training steps.

    It has an effect only on Linux, with GNU's OpenMP.
    """

    def __init__(self) -> None:
        self._release: threading.Event | None = None
        self._time, self._waited = time.monotonic(), _seconds_waited()

    def look(self) -> None:
        now = time.monotonic()
        if torch.get_num_threads() < 2 or now - self._time < _SECONDS_BETWEEN_LOOKS:
            return
        waited = _seconds_waited()
        share = (waited - self._waited) / (now - self._time)
        self._time, self._waited = now, waited
        if share > CROWDED and self._release is None:
            self._release = threading.Event()
            threading.Thread(target=_park_a_team, args=(self._release,), daemon=True).start()
        elif share < CALM:
            self.close()

    def close(self) -> None:
        if self._release is not None:
            self._release.set()
            self._release = None


def _seconds_waited() -> float:
    """How long this process's threads have been ready to run, with no core to run on."""
    nanoseconds = 0
    for task in Path("/proc/self/task").glob("*"):
        with suppress(OSError):
            nanoseconds += int((task / "schedstat").read_text().split()[1])
    return nanoseconds / 1e9


def _park_a_team(release: threading.Event) -> None:
    """Start a team of idle OpenMP threads, which lasts until `release` ends this thread."""
    with suppress(OSError, AttributeError):
        openmp = ctypes.CDLL("libgomp.so.1", mode=os.RTLD_NOLOAD)
        openmp.GOMP_parallel(ctypes.CDLL(None).getpid, None, openmp.omp_get_num_procs() + 1, 0)
        release.wait()
