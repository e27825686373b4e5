"""The ladder driven as a scheduler drives it, with runs that end in any order."""

import random

import pytest

from qafeatures.study.execution.agenda import Agenda
from qafeatures.study.execution.local import Finished, take
from qafeatures.study.statistics.analysis import analyse
from qafeatures.study.statistics.standing import Standing
from tests.study.invented import LADDER, Invented


def gains(run, _):
    return (0, 4, 0.5, -3)[int(run.variant[1])] + (run.setting or 0)


def drive(world, study, workers, ends=10_000, failing=()):
    """The jobs that were started, and the most that ran at once. It is killed after `ends`."""
    agenda, rng = Agenda(world.jobs(), study), random.Random(workers)
    feed, started, running, widest = iter(agenda.feed()), [], [], 0
    while ends and not agenda.is_done:
        for job in take(feed, workers - len(running)):
            started.append(job)
            running.append(job)
        widest, ends = max(widest, len(running)), ends - 1
        job = running.pop(rng.randrange(len(running)))
        runs = [scoring.run for scoring in job.scorings]
        outcomes = {
            r: "it broke" if (r.variant, r.seed) in failing else world.record(r) for r in runs
        }
        agenda.note(Finished(job, outcomes, 1.0, workers))
    return started, widest


@pytest.mark.parametrize("design", [{}, {"max_runs": 25}, {"sizes": [4, 8], "tune": {"a": [1, 2]}}])
def test_any_number_of_workers_and_kills_reach_the_same_verdicts(design):
    world = Invented(gains, (2, 0.4, 0.5, 1), **LADDER, **design)
    alone = world.started()
    needed, _ = drive(world, alone, workers=1)
    assert alone.records.keys() == world.finished().records.keys()
    assert len(needed) == len(alone.records) <= design.get("max_runs", 999)
    for workers in (2, 7):
        study = world.started()
        started, _ = drive(world, study, workers)
        assert analyse(study).comparisons == analyse(alone).comparisons
        assert len(started) < len(needed) + (1 if "max_runs" in design else workers)
    killed = world.started()
    while drive(world, killed, workers=3, ends=7)[0]:
        pass
    assert analyse(killed).comparisons == analyse(alone).comparisons


def test_idle_workers_run_ahead_and_progress_says_what_and_why(capsys):
    world = Invented(gains, (2, 0.4, 0.5, 1), **LADDER)
    study = world.started()
    drive(world, study, workers=1, ends=12)
    assert drive(world, study, workers=5, ends=1)[1] == 5
    printed = capsys.readouterr().out
    assert "Starting v0, seed 1: the first rung." in printed
    assert "Starting v0, seed 4: up to 5 seeds, to narrow v1, v2, v3." in printed
    assert "ahead of the ladder" in printed
    assert "cannot tell; open at 3 seeds a side" in printed


def test_the_failure_of_a_run_off_the_path_is_no_failure_of_the_study():
    study = Invented(gains, (2, 0.4, 0.5, 1), **LADDER).finished()
    *_, last = (run for run in study.manifest.runs if run not in study.records)
    study.failures[last] = "it broke"
    assert Standing(study).failures() == {}


def test_a_failed_seed_stops_one_row_and_a_retry_mends_it():
    world = Invented(gains, (2, 0.4, 0.5, 1), **LADDER)
    study = world.started()
    drive(world, study, workers=2, failing={("v2", 2)})
    assert [each.stopped for each in analyse(study).contrasts] == [
        "decided",
        "a run failed",
        "decided",
    ]
    assert max(run.seed for run in study.records if run.variant == "v2") == 3
    study.failures.clear()
    drive(world, study, workers=2)
    assert analyse(study).comparisons == analyse(world.finished()).comparisons
