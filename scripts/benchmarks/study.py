"""Time one run of a study, from the start of its process to its record, and print Markdown."""

import argparse
import tempfile
from pathlib import Path

from qafeatures.errors import UserError
from qafeatures.study.execution.conductor import plan_study, survey_data
from qafeatures.study.execution.local import attempt
from qafeatures.study.planning.jobs import CPU, Job, StudySource
from qafeatures.study.storage.folder import StudyFolder
from qafeatures.study.storage.records import RunRecord


def timed(job: Job, threads: int) -> tuple[RunRecord, float]:
    outcomes, seconds = attempt(job, CPU, threads, lambda: False)
    record = outcomes[job.scorings[0].run]
    if not isinstance(record, RunRecord):
        raise UserError(f"the run failed: {record}")
    return record, seconds


def measure(file: Path, overrides: str, threads: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        plan = plan_study(StudySource(file, overrides=overrides), StudyFolder(folder))
        survey_data(plan)  # as a study does, which fills the cache of tokens
        record, whole = timed(plan.jobs[0], threads)
        _, scoring = timed(plan.jobs[0], threads)  # now that it is trained, it is only scored
    training, questions = 60 * record.minutes, sum(len(a.f1) for a in record.answers.values())
    print(f"{record.device}\n\n| One run of `{file.stem}` | Seconds |\n|---|--:|")
    for part, seconds in {
        f"Training on {record.examples:,} examples": training,
        f"Loading the model and scoring {questions:,} questions": scoring,
        "Reading the data, building the model and validating": whole - training - scoring,
        "In all": whole,
    }.items():
        print(f"| {part} | {seconds:.1f} |")


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/benchmark study", description=__doc__)
    parser.add_argument(
        "file", type=Path, nargs="?", default="training_config/studies/slice.jsonnet"
    )
    parser.add_argument("-o", "--overrides", default="", metavar="JSON")
    parser.add_argument("--threads", type=int, default=1)
    args = parser.parse_args()
    try:
        measure(args.file, args.overrides, args.threads)
    except UserError as error:
        parser.exit(1, f"error: {error}\n")


if __name__ == "__main__":
    main()
