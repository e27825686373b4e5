"""The ladder driven as a scheduler drives it, with runs that end in any order."""

import random
from types import SimpleNamespace

import pytest

from qafeatures.study.execution.agenda import Agenda, ProgressTally
from qafeatures.study.execution.local import FinishedJob, take
from qafeatures.study.planning.jobs import Job
from qafeatures.study.statistics.analysis import analyse
from qafeatures.study.statistics.standing import Standing
from tests.study.invented import LADDER, Invented
from tests.study.synthetic import make_study


def gains(run, _):
    return (0, 4, 0.5, -3)[int(run.variant[1])] + (run.setting or 0)


def drive(world, study, workers, ends=10_000, failing=()):
    """The jobs that were started, and the most that ran at once. It is killed after `ends`."""
    agenda, rng = Agenda(world.jobs(), study, print), random.Random(workers)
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
        agenda.note(FinishedJob(job, outcomes, 1.0, workers))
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


@pytest.fixture
def last_lines(tmp_path, monkeypatch):
    """The line after each of the first jobs, given the minutes at which they start and end."""
    records = list(make_study(tmp_path).read().records.values())
    clock = SimpleNamespace()
    monkeypatch.setattr("qafeatures.study.execution.agenda.time", clock)

    def lines(spans, runs, slots=2, begun=()):
        jobs = [Job({}, tmp_path / str(n), [], [], {}, {}, tmp_path, []) for n in range(runs)]
        for number in begun:
            jobs[number].folder.mkdir()
        progress = ProgressTally(runs, 0, jobs, "dev")
        for job, record, (start, end) in zip(jobs, records, spans, strict=False):
            clock.monotonic = lambda end=end: 60.0 * end
            finished = FinishedJob(job, {record.run: record}, 60.0 * (end - start), slots)
            yield progress.note(finished).splitlines()[-1]

    return lambda *args, **options: list(lines(*args, **options))


def test_the_time_left_comes_from_whole_runs_only(last_lines):
    assert last_lines([(0, 1), (0, 10)], runs=6, begun=[0]) == [
        "1 of 6 runs done.",
        "2 of 6 runs done, about 20 min left.",
    ]


def test_the_time_that_a_running_job_has_had_is_taken_off(last_lines):
    assert last_lines([(0, 40), (0, 50), (40, 85), (50, 95)], runs=4)[1:] == [
        "2 of 4 runs done, about 45 min left.",
        "3 of 4 runs done, about 10 min left.",
        "4 of 4 runs done.",
    ]


def test_a_last_job_that_waits_for_a_slot_takes_a_whole_round(last_lines):
    assert last_lines([(0, 10), (0, 10)], runs=5)[-1] == "2 of 5 runs done, about 20 min left."


def test_one_slot_takes_the_jobs_in_turn(last_lines):
    assert last_lines([(0, 10)], runs=4, slots=1) == ["1 of 4 runs done, about 30 min left."]


def test_an_overdue_last_job_gets_no_estimate(last_lines):
    assert last_lines([(0, 10)], runs=2) == ["1 of 2 runs done."]
