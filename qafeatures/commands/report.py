"""Write a study's report, tables and plots from the records in its folder.

It needs no weights, and works on a study that is still running.
"""

import argparse
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="DIR", help="the folder of a study")
    parser.add_argument(
        "--data",
        type=Path,
        metavar="FILE",
        help="where the data file that the verdicts come from now lies, for the sample questions",
    )


def run(args: argparse.Namespace) -> None:
    from qafeatures.study.report import terminal_summary, write_report

    print(terminal_summary(write_report(args.folder, args.data)))
    print(f"The report is {args.folder / 'report.html'}")
