import multiprocessing
import threading
from types import SimpleNamespace

import pytest

from qafeatures.errors import UserError
from qafeatures.files import write_text
from qafeatures.study.execution import isolation, local
from qafeatures.study.execution.local import (
    MachineShares,
    memory_limit,
    run_here,
    share,
    share_machine,
)

GB = 1 << 30


@pytest.mark.parametrize(
    ("devices", "waiting", "memory", "options", "expected"),
    [
        ([-1], 20, 64, {}, MachineShares([-1] * 8, 1)),
        ([-1], 2, 64, {}, MachineShares([-1] * 2, 4)),
        ([-1], 20, 8, {}, MachineShares([-1] * 2, 4)),
        ([-1], 20, 2, {}, MachineShares([-1], 8)),
        ([-1], 20, 64, {"threads": 4}, MachineShares([-1] * 2, 4)),
        ([-1], 20, 64, {"jobs": 3}, MachineShares([-1] * 3, 2)),
        ([-1], 20, 8, {"each_run": 2 * GB}, MachineShares([-1] * 4, 2)),
        ([0, 1], 20, 64, {}, MachineShares([0, 1], 4)),
        ([0, 1], 20, 64, {"jobs": 4}, MachineShares([0, 1, 0, 1], 2)),
    ],
)
def test_eight_cores_are_shared(devices, waiting, memory, options, expected):
    options = {"each_run": 4 * GB} | options
    assert share(devices, waiting, 8, memory * GB, **options) == expected


def test_an_absent_gpu_is_refused():
    with pytest.raises(UserError, match="no working GPU"):
        share_machine(SimpleNamespace(device=0, gpus=[1]), 1, None, None)


def test_jobs_run_side_by_side_and_never_on_one_device(monkeypatch):
    both, pairs = threading.Barrier(2, timeout=60), {}

    def attempt(job, device, threads, abandoned):
        pairs.setdefault(job // 2, set()).add(device)
        both.wait()
        return {}, 1.0

    monkeypatch.setattr(local, "attempt", attempt)
    assert sorted(each.job for each in run_here(range(6), MachineShares([0, 1], 1))) == list(
        range(6)
    )
    assert pairs == {0: {0, 1}, 1: {0, 1}, 2: {0, 1}}


def test_closing_abandons_the_running_job_and_starts_no_other(monkeypatch):
    started, second = [], threading.Event()

    def attempt(job, device, threads, abandoned):
        started.append(job)
        while job and not abandoned():
            second.set()
        return {}, 1.0

    monkeypatch.setattr(local, "attempt", attempt)
    results = run_here(range(5), MachineShares([-1], 1))
    assert next(results).job == 0
    assert second.wait(60)
    results.close()
    assert started == [0, 1]


def test_a_feed_is_asked_again_after_each_end(monkeypatch):
    monkeypatch.setattr(local, "attempt", lambda *_: ({}, 1.0))
    feed = iter(["a", None, "b", None, None, "never, since nothing was running"])
    assert [each.job for each in run_here(feed, MachineShares([-1, -1], 1))] == ["a", "b"]


@pytest.mark.parametrize(
    ("files", "environment", "expected"),
    [
        ({"proc/self/cgroup": "0::/a/b", "sys/fs/cgroup/a/memory.max": 3 << 20}, {}, 3),
        (
            {
                "proc/self/cgroup": "4:memory:/",
                "sys/fs/cgroup/memory/memory.limit_in_bytes": 5 << 20,
            },
            {},
            5,
        ),
        (
            {"proc/self/cgroup": "0::/", "sys/fs/cgroup/memory.max": "max"},
            {"SLURM_MEM_PER_NODE": "7"},
            7,
        ),
        ({}, {"SLURM_MEM_PER_NODE": "0", "SLURM_MEM_PER_CPU": "3", "SLURM_CPUS_ON_NODE": "4"}, 12),
    ],
)
def test_a_container_or_slurm_limits_the_memory(
    tmp_path, monkeypatch, files, environment, expected
):
    for name, content in files.items():
        write_text(tmp_path / name, f"{content}\n")
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    assert memory_limit(tmp_path) == expected << 20


def name_of_a_lock():
    return multiprocessing.RLock()._semlock.name


def test_a_runs_locks_have_no_names_to_leak_when_it_is_killed():
    assert isolation.call("tests.study.execution.test_local:name_of_a_lock") is None
