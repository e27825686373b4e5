"""Score predictions against a data file, with the official SQuAD measures and AvNA.

The scores go to standard output as JSON, and notes to standard error.
"""

import argparse
from pathlib import Path

import qafeatures
from qafeatures.commands import shared


def add_arguments(parser: argparse.ArgumentParser) -> None:
    shared.add_data_argument(parser)
    parser.add_argument(
        "predictions", type=Path, help="a reader's output lines, id-to-answer JSON or a sheet"
    )
    shared.add_scoring_options(parser)


def run(args: argparse.Namespace) -> None:
    scores = qafeatures.score(args.gold, args.predictions, **shared.scoring_arguments(args))
    shared.print_notes(*scores.notes, scores.sweep_note)
    shared.print_notes(*scores.warnings, kind="warning")
    print(scores.to_json())
