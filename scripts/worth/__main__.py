"""Run the study of what features are worth, and rebuild its tables and plot in the manual.

    qafeatures download chats guidelines policies
    qafeatures export deepset/tinyroberta-squad2 --int8 -o runs/tinyroberta
    python -m scripts.worth

A run that has a record is skipped, so this goes on where it stopped. To repeat a run, delete its
record.
"""

import argparse
import sys
from fnmatch import fnmatch
from pathlib import Path

import qafeatures
from qafeatures.files import write_text
from scripts.worth import report
from scripts.worth.plan import DOMAINS, Run, first_runs, planned_runs
from scripts.worth.questions import read_questions
from scripts.worth.records import FOLDER, read_records


def carry_out(runs: list[Run], data: Path, tinyroberta: Path) -> None:
    """Do the runs on one thread, and write each one's record as it ends."""
    import torch

    from qafeatures.models.hardware import tune_process
    from scripts.worth.running import Runner

    tune_process()  # as the `adapt` command does
    torch.set_num_threads(1)
    readers = {
        "squad1": qafeatures.load("squad1", threads=1),
        "tinyroberta": qafeatures.load(tinyroberta, threads=1),
    }
    runners = {domain: Runner(read_questions(domain, data), readers) for domain in DOMAINS}
    for run in runs:
        record = runners[run.domain].run(run)
        record.write(FOLDER)
        print(f"{run.name}: {record.f1:.1f} F1, fitted in {record.cpu_seconds:.0f} s", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--data", type=Path, default=Path("data"), help="default: data")
    parser.add_argument(
        "--tinyroberta", type=Path, default=Path("runs/tinyroberta"), help="its export's folder"
    )
    parser.add_argument(
        "--only", nargs="+", default=["*"], metavar="PATTERN", help="such as 'chats-*-draw1'"
    )
    parser.add_argument("--report-only", action="store_true", help="needs no data and no model")
    args = parser.parse_args()

    done = {record.run for record in read_records(FOLDER)}
    wanted = (run for run in planned_runs() if any(fnmatch(run.name, x) for x in args.only))
    missing = [run for run in wanted if run not in done]
    if missing and not args.report_only:
        carry_out(missing, args.data, args.tinyroberta)
    records = read_records(FOLDER)
    if lacking := set(first_runs()) - {record.run for record in records}:
        sys.exit(f"The report needs one draw of every cell, and {len(lacking)} have none yet.")
    results = report.Results(records)
    write_text(report.PAGE, report.with_current_tables(report.PAGE.read_text("utf-8"), results))
    write_text(report.PLOT, report.plot(results))


if __name__ == "__main__":
    main()
