import os
import time
from pathlib import Path

import psutil
import pytest
import torch

from qafeatures.training import spinning

MAPS = Path("/proc/self/maps")


def eventually(condition):
    deadline = time.monotonic() + 30
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.01)
    return condition()


@pytest.mark.skipif(not (MAPS.exists() and "libgomp.so" in MAPS.read_text()), reason="GNU OpenMP")
def test_more_threads_than_cores_are_parked_only_while_the_cores_are_crowded(monkeypatch):
    waited = iter([0, 0, 1e6, 1e6])
    monkeypatch.setattr(spinning, "_seconds_waited", lambda: next(waited))
    monkeypatch.setattr(spinning, "_SECONDS_BETWEEN_LOOKS", 0)
    monkeypatch.setattr(torch, "get_num_threads", lambda: 2)
    before = {thread.id for thread in psutil.Process().threads()}

    def parked():
        return len({thread.id for thread in psutil.Process().threads()} - before)

    governor = spinning.SpinGovernor()
    governor.look()
    assert parked() == 0
    governor.look()
    assert eventually(lambda: parked() > len(os.sched_getaffinity(0)))
    governor.look()
    assert eventually(lambda: parked() == 0)
