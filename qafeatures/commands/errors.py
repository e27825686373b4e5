"""Sort a model's wrong answers by kind, and show where it fails and which features know better.

It takes any predictions that `score` takes, and writes report.html and errors.json.
"""

import argparse
from pathlib import Path

from qafeatures.commands import score
from qafeatures.evaluation.predictions import Prediction


def add_arguments(parser: argparse.ArgumentParser) -> None:
    score.add_arguments(parser)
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
    parser.add_argument("--include-package", action="append", default=[], metavar="PACKAGE")


def run(args: argparse.Namespace) -> None:
    from qafeatures.loading import import_spacy_alone

    import_spacy_alone()
    from qafeatures.features.finding import find_named
    from qafeatures.packages import FRAMEWORK, import_packages
    from qafeatures.screening.errors import figures, report
    from qafeatures.screening.errors.kinds import judge, wrong_spans
    from qafeatures.screening.folders import require_free
    from qafeatures.screening.telling import telling_features

    require_free(args.output, "errors")
    if args.slices:
        import_packages(args.include_package, but=FRAMEWORK)
    functions = find_named(args.features) if args.features else None
    examples, predictions, scorer, scores, notes = score.scored(args)
    score.print_notes(*notes)
    missing = Prediction(None)
    outcomes = [judge(each, predictions.get(str(each.id), missing), scorer) for each in examples]
    slicings = [figures.own_slicing(name, outcomes) for name in args.slices]
    slicings += figures.built_in_slicings(outcomes)
    features = None if args.no_features else telling_features(*wrong_spans(outcomes), functions)
    found = report.Findings(
        args.gold, args.predictions, scores, outcomes, slicings, features, notes
    )
    print(report.write_report(found, args.output))
    print(f"\nOpen {args.output / report.PAGE} for the slices and examples.")
