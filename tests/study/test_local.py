import threading
from types import SimpleNamespace

import pytest

from qafeatures.errors import UserError
from qafeatures.study import local
from qafeatures.study.local import Shares, run_here, share, share_machine

GB = 1 << 30


@pytest.mark.parametrize(
    ("devices", "waiting", "memory", "options", "expected"),
    [
        ([-1], 20, 64, {}, Shares([-1] * 8, 1)),
        ([-1], 2, 64, {}, Shares([-1] * 2, 4)),
        ([-1], 20, 8, {}, Shares([-1] * 2, 4)),
        ([-1], 20, 2, {}, Shares([-1], 8)),
        ([-1], 20, 64, {"threads": 4}, Shares([-1] * 2, 4)),
        ([-1], 20, 64, {"jobs": 3}, Shares([-1] * 3, 2)),
        ([0, 1], 20, 64, {}, Shares([0, 1], 4)),
        ([0, 1], 20, 64, {"jobs": 4}, Shares([0, 1, 0, 1], 2)),
    ],
)
def test_eight_cores_are_shared(devices, waiting, memory, options, expected):
    assert share(devices, waiting, 8, memory * GB, **options) == expected


def test_an_absent_gpu_is_refused():
    with pytest.raises(UserError, match="has 0 GPUs"):
        share_machine(SimpleNamespace(device=0, gpus=0), 1, None, None)


def test_jobs_run_side_by_side_and_never_on_one_device(monkeypatch):
    both, pairs = threading.Barrier(2, timeout=60), {}

    def attempt(job, device, threads, abandoned):
        pairs.setdefault(job // 2, set()).add(device)
        both.wait()
        return {}, 1.0

    monkeypatch.setattr(local, "attempt", attempt)
    assert sorted(each.job for each in run_here(range(6), Shares([0, 1], 1))) == list(range(6))
    assert pairs == {0: {0, 1}, 1: {0, 1}, 2: {0, 1}}


def test_closing_abandons_the_running_job_and_starts_no_other(monkeypatch):
    started, second = [], threading.Event()

    def attempt(job, device, threads, abandoned):
        started.append(job)
        while job and not abandoned():
            second.set()
        return {}, 1.0

    monkeypatch.setattr(local, "attempt", attempt)
    results = run_here(range(5), Shares([-1], 1))
    assert next(results).job == 0
    assert second.wait(60)
    results.close()
    assert started == [0, 1]
