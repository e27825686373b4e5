"""Write a study's report, tables and plots from the records in its folder.

It needs no weights, and works on a study that is still running.
"""

import argparse
from pathlib import Path

import qafeatures


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="DIR", help="the folder of a study")
    parser.add_argument(
        "--data",
        type=Path,
        metavar="FILE",
        help="where the data file that the verdicts come from now lies, for the sample questions",
    )
    parser.add_argument(
        "--changes",
        type=Path,
        metavar="FILE",
        help="write every question that a variant fixed or broke here, as JSON lines",
    )


def run(args: argparse.Namespace) -> None:
    result = qafeatures.read_study(args.folder, args.data)
    result.save(args.folder)
    print(result)
    if args.changes:
        count = result.save_changes(args.changes)
        print(f"Fixed and broken questions: {count:,}, in {args.changes}")
    print(f"The report is {args.folder / 'report.html'}")
