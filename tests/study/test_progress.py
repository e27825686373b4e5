from qafeatures.study.jobs import Job
from qafeatures.study.local import Finished
from qafeatures.study.progress import Progress
from tests.study.synthetic import make_study


def test_the_time_left_comes_from_whole_runs_only(tmp_path):
    records = list(make_study(tmp_path).read().records.values())
    jobs = [Job({}, tmp_path / str(number), [], [], {}, {}, tmp_path, []) for number in range(6)]
    jobs[0].folder.mkdir()
    progress = Progress(6, 0, jobs, "dev")

    def finish(number, seconds):
        record = records[number]
        finished = Finished(jobs[number], {record.run: record}, seconds, slots=2)
        return progress.note(finished).splitlines()[-1]

    assert finish(0, seconds=5) == "1 of 6 runs done."
    assert finish(1, seconds=600) == "2 of 6 runs done, about 20 min left."
