"""Give the paired difference between two prediction files, B minus A, with its interval.

The 95% interval covers the sample of questions, clustered by article. It does not cover training
again with another seed, which takes a study. JSON goes to standard output, notes to standard error.
"""

import argparse
from pathlib import Path

import qafeatures
from qafeatures.commands import shared


def add_arguments(parser: argparse.ArgumentParser) -> None:
    shared.add_data_argument(parser)
    parser.add_argument("a", type=Path, help="the reference: any file that `score` takes")
    parser.add_argument("b", type=Path, help="the predictions to compare with it")
    shared.add_scoring_options(parser, threshold=False)


def run(args: argparse.Namespace) -> None:
    comparison = qafeatures.compare(args.gold, args.a, args.b, **shared.scoring_arguments(args))
    shared.print_notes(*comparison.notes)
    shared.print_notes(*comparison.warnings, kind="warning")
    print(comparison.to_json())
