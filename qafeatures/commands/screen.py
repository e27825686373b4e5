"""Rank features by what they know that a model does not, with no training.

It reorders each model's likeliest answers with each feature's help, and writes a page, a table for
a paper, JSON, and a study file for the promising features.
"""

import argparse
from pathlib import Path

from qafeatures.commands import shared
from qafeatures.errors import UserError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    shared.add_data_argument(parser)
    parser.add_argument(
        "--model",
        action="append",
        default=[],
        help="anything that `ask --model` takes; give it again for each further model",
    )
    parser.add_argument(
        "--predictions",
        action="append",
        default=[],
        metavar="FILE",
        help="a model's ranked candidates: lines with top_answers, or nbest_predictions.json",
    )
    shared.add_features(parser, default="the library")
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="DIR")
    parser.add_argument(
        "--test",
        type=Path,
        metavar="FILE",
        help="other labelled questions for the study to test on (default: a fifth of the data, "
        "which is then not screened)",
    )
    parser.add_argument(
        "--pipeline",
        metavar="NAME",
        help="the spaCy pipeline, or blank:LANGUAGE, that cuts and annotates the text "
        "(default: each reader's own, and English for a file)",
    )
    shared.add_threads(parser)
    shared.add_include_package(parser)


def run(args: argparse.Namespace) -> None:
    from qafeatures.loading import import_spacy_alone, needs_no_torch

    if not (args.model or args.predictions):
        raise UserError("Name a model with --model, such as squad1, or a file with --predictions.")
    if not args.pipeline and all(map(needs_no_torch, args.model)):
        import_spacy_alone()
    from qafeatures.screening.report import PAGE, TABLE_FILE, require_own_folder
    from qafeatures.screening.screen import screen

    require_own_folder(args.output, "screen", TABLE_FILE)
    result = screen(
        args.gold,
        args.model,
        args.features,
        predictions=args.predictions,
        test=args.test,
        pipeline=args.pipeline,
        threads=args.threads,
        include_package=args.include_package,
        columns=shared.named_columns(args),
        sheet=args.sheet,
    )
    study_command, notes = result.write(args.output)
    print(f"{result.summary()}\nWrote {args.output / PAGE}", flush=True)
    shared.print_notes(*notes)
    if adapt_command := result.adapt_command(args.output):
        print(f"Next, to make a better reader: {adapt_command}")
    if study_command:
        print(f"Next, to see if training agrees: {study_command}\n{result.study.description}")
