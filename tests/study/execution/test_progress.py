from types import SimpleNamespace

import pytest

from qafeatures.study.execution.local import Finished
from qafeatures.study.execution.progress import Tally
from qafeatures.study.planning.jobs import Job
from tests.study.synthetic import make_study


@pytest.fixture
def last_lines(tmp_path, monkeypatch):
    """The line after each of the first jobs, given the minutes at which they start and end."""
    records = list(make_study(tmp_path).read().records.values())
    clock = SimpleNamespace()
    monkeypatch.setattr("qafeatures.study.execution.progress.time", clock)

    def lines(spans, runs, slots=2, begun=()):
        jobs = [Job({}, tmp_path / str(n), [], [], {}, {}, tmp_path, []) for n in range(runs)]
        for number in begun:
            jobs[number].folder.mkdir()
        progress = Tally(runs, 0, jobs, "dev")
        for job, record, (start, end) in zip(jobs, records, spans, strict=False):
            clock.monotonic = lambda end=end: 60.0 * end
            finished = Finished(job, {record.run: record}, 60.0 * (end - start), slots)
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
