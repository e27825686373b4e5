"""A real scheduler and two workers on loopback."""

import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import dask
import pytest
from distributed import Client, LocalCluster

from qafeatures.commands import main
from tests.study import running
from tests.study.running import LOOPBACK, ROOT, order, skip_report, steps, stored, write_study

#: The part of a study that talks to the scheduler, which spares this test an import of AllenNLP.
SUBMIT = """
import pathlib, pickle, sys
from qafeatures.study.execution.cluster import run_on_scheduler
list(run_on_scheduler(pickle.loads(pathlib.Path(sys.argv[1]).read_bytes()), sys.argv[2], -1, 1))
"""


@pytest.fixture
def cluster(tmp_path, monkeypatch):
    """The scheduler's address, and the workers by process id."""
    monkeypatch.setenv("QAFEATURES_CACHE", str(tmp_path / "cache"))
    skip_report(monkeypatch)
    monkeypatch.setenv("DASK_DISTRIBUTED__WORKER__PROFILE__ENABLED", "False")
    with (
        dask.config.set({"distributed.worker.profile.enabled": False}),
        LocalCluster(n_workers=0, **LOOPBACK) as scheduler,
        Client(scheduler) as client,
    ):
        command = [sys.executable, "-m", "distributed.cli.dask_worker", scheduler.scheduler_address]
        command += ["--nthreads", "1", "--no-nanny", "--no-dashboard", "--host", "127.0.0.1"]
        command += ["--dashboard-address", "127.0.0.1:0", "--local-directory", str(tmp_path)]
        workers = [subprocess.Popen(command, cwd=ROOT) for _ in range(2)]
        try:
            client.wait_for_workers(2, timeout=300)
            yield scheduler.scheduler_address, {worker.pid: worker for worker in workers}
        finally:
            for worker in workers:
                worker.kill()
                worker.wait()


def test_a_killed_workers_run_goes_on_elsewhere_and_a_lost_study_ends_its_run(tmp_path, cluster):
    address, workers = cluster
    file = write_study(tmp_path / "a")
    order(file, "wait")
    with ThreadPoolExecutor() as pool:
        status = pool.submit(
            main, running.arguments(file, "--scheduler", address, "--threads", "1")
        )
        training = running.waiting_process(file)
        workers[training.parent().ppid()].kill()
        running.until(lambda: running.has_ended(training))
        assert status.result() == 0
    assert len(stored(file).records) == 2
    taken = sorted([step for _, step in run] for run in steps(file).values())
    assert taken == [[1, 2, 3, 3, 4], [1, 2, 3, 4]]

    file = write_study(tmp_path / "b", "")
    order(file, "wait")
    jobs = tmp_path / "jobs.pickle"
    jobs.write_bytes(pickle.dumps(running.plan(file).jobs))
    with subprocess.Popen([sys.executable, "-c", SUBMIT, jobs, address]) as study:
        try:
            training = running.waiting_process(file)
        finally:
            study.kill()
    running.until(lambda: running.has_ended(training))
