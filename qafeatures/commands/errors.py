"""Sort a model's wrong answers by kind, and show where it fails and which features know better.

It takes any predictions that `score` takes, and writes report.html and errors.json.
"""

import argparse
from pathlib import Path

from qafeatures.commands import shared


def add_arguments(parser: argparse.ArgumentParser) -> None:
    shared.add_data_argument(parser)
    parser.add_argument(
        "predictions", type=Path, help="JSON lines of answers, id-to-answer JSON or a sheet"
    )
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="DIR")
    parser.add_argument(
        "--slices",
        nargs="+",
        action="extend",
        default=[],
        metavar="NAME",
        help="more ways to group the questions: `document`, a function of an example as "
        "module:function, or a registered Slice",
    )
    features = parser.add_mutually_exclusive_group()
    features.add_argument(
        "--features",
        nargs="+",
        action="extend",
        metavar="NAME_OR_FILE.py",
        help="the features to try on the errors (default: the whole library)",
    )
    features.add_argument("--no-features", action="store_true", help="try none, which is quicker")
    shared.add_scoring_options(parser)
    shared.add_include_package(parser)


def run(args: argparse.Namespace) -> None:
    from qafeatures.loading import import_spacy_alone

    import_spacy_alone()
    from qafeatures.error_analysis.analysis import find_errors
    from qafeatures.screening.report import PAGE, require_own_folder

    require_own_folder(args.output, "errors")
    found = find_errors(
        args.gold,
        args.predictions,
        features=[] if args.no_features else args.features,
        slices=args.slices,
        include_package=args.include_package,
        **shared.scoring_arguments(args),
    )
    shared.print_notes(*found.notes)
    found.save(args.output)
    print(f"{found}\n\nOpen {args.output / PAGE} for the slices and examples.")
