"""Against stand-ins for Slurm's commands."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import pytest

from qafeatures.commands import main
from qafeatures.errors import UserError
from qafeatures.study.execution.cluster import _has_left, _Watch, run_on_slurm, slurm_cluster
from qafeatures.study.planning.jobs import Job
from qafeatures.study.statistics.analysis import analyse
from tests.study import running
from tests.study.running import LOOPBACK, MATCH, stored, write_study

OPTIONS = {"memory": "16GB", "scheduler_options": LOOPBACK}
#: The command, heeding Ctrl-C even where the tests run in the background.
AT_A_TERMINAL = """
import runpy, signal
signal.signal(signal.SIGINT, signal.default_int_handler)
runpy.run_module("qafeatures", run_name="__main__")
"""


@pytest.fixture
def slurm(tmp_path, monkeypatch):
    def install(**scripts):
        for name, body in scripts.items():
            (tmp_path / name).write_text(f"#!/bin/sh\n{body}\n")
            (tmp_path / name).chmod(0o755)
        monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)

    return install


def script(**options):
    with slurm_cluster(OPTIONS | options) as found:
        return found.job_script()


def test_a_job_is_one_run_with_all_its_cores_and_no_walltime_of_ours():
    found = script(cores=8, queue="long")
    assert "--cpus-per-task=8" in found and "-p long" in found and "--nthreads 1 " in found
    assert "#SBATCH -t" not in found


def test_the_users_job_cpu_and_walltime_are_kept():
    found = script(cores=4, job_cpu=8, walltime="00:30:00")
    assert "--cpus-per-task=8" in found and "#SBATCH -t 00:30:00" in found


def test_a_mistyped_option_is_named():
    with pytest.raises(UserError, match="walltme"):
        script(walltme="1:00")


def test_a_refusal_ends_the_study_with_slurms_words(slurm):
    slurm(sbatch="echo no such partition >&2; exit 1")
    with pytest.raises(UserError, match="no such partition"):
        next(run_on_slurm([], OPTIONS, 1, None))


def test_a_job_that_dies_before_it_connects_ends_the_study_with_its_log(slurm, tmp_path):
    slurm(sbatch="echo Submitted batch job 41", squeue="true", scancel="true")
    job = Job({}, Path("run"), [], [], {}, {}, tmp_path, [])
    with pytest.raises(UserError, match=r"job 41 ended before .* is .*logs/qafeatures-41\.err"):
        next(run_on_slurm([job], OPTIONS | {"log_directory": str(tmp_path / "logs")}, 1, None))


def test_a_job_that_replaces_a_connected_one_is_watched_too(slurm):
    slurm(squeue="true")
    job = SimpleNamespace(job_id="1", job_name="q", log_directory=None)
    scheduler = SimpleNamespace(
        workers={"at": SimpleNamespace(name="a")}, add_plugin=lambda _: None
    )
    watch = _Watch(SimpleNamespace(scheduler=scheduler, workers={"a": job}, worker_spec={"a": {}}))
    watch.add_worker(scheduler, "at")
    assert list(watch._faults()) == []
    job.job_id = "2"
    assert "slurm-2.out" in next(watch._faults())


def test_ctrl_c_cancels_the_job_and_does_not_look_like_success(slurm, tmp_path):
    asked, cancelled = tmp_path / "asked", tmp_path / "cancelled"
    slurm(
        sbatch="echo Submitted batch job 41",
        squeue=f'echo PENDING; touch "{asked}"',
        scancel=f'echo "$1" > "{cancelled}"',
    )
    arguments = running.arguments(write_study(tmp_path / "study"), "--slurm", json.dumps(OPTIONS))
    with subprocess.Popen(
        [sys.executable, "-c", AT_A_TERMINAL, *arguments], stderr=subprocess.PIPE, text=True
    ) as study:
        while study.poll() is None and not asked.exists():
            time.sleep(0.1)
        study.send_signal(signal.SIGINT)
        said = study.communicate()[1]
    assert study.returncode == 130 and "The same command goes on" in said, said
    assert cancelled.read_text().strip() == "41"


@pytest.mark.slow
def test_the_ladder_reaches_the_same_verdicts_through_slurm_and_on_two_cores(slurm, tmp_path):
    slurm(
        sbatch='bash -c "$(cat "$1")" >/dev/null 2>&1 </dev/null & echo Submitted batch job $!',
        squeue='kill -0 "${3#--jobs=}" 2>/dev/null && echo RUNNING; true',
        scancel='pkill -P "$1"; kill "$1"; true',
    )
    ways = {
        "slurm": [
            "--slurm",
            json.dumps(OPTIONS | {"worker_extra_args": ["--host", "127.0.0.1"]}),
            "-j",
            "2",
        ],
        "one": ["--threads", "1", "-j", "1"],
        "two": ["--threads", "1", "-j", "2"],
    }
    found = []
    for name, options in ways.items():
        file = write_study(tmp_path / name, f"{MATCH}, seeds: 'auto', max_runs: 10, margin: 20")
        assert main(running.arguments(file, *options)) == 0
        found.append(analyse(stored(file)).comparisons)
    assert found[0] == found[1] == found[2]


def test_squeues_own_variables_do_not_hide_a_pending_job(tmp_path, monkeypatch):
    (tmp_path / "squeue").write_text('#!/bin/sh\n[ -n "$SQUEUE_STATES" ] || echo PENDING\n')
    (tmp_path / "squeue").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    monkeypatch.setenv("SQUEUE_STATES", "RUNNING")
    assert not _has_left("41")
