"""Make a better reader from your own labelled questions and features.

It compares corrections and fine-tuning, without and with the features, by cross-validation over
documents. It keeps the best, calibrates its confidence, and exports it.
"""

import argparse
import tempfile
import warnings
from contextlib import suppress
from pathlib import Path

from qafeatures.commands.ask import MODEL_HELP
from qafeatures.commands.shared import (
    add_data_argument,
    add_features,
    add_include_package,
    add_threads,
    named_columns,
    print_notes,
)
from qafeatures.errors import UserError
from qafeatures.files import require_unused


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_data_argument(parser, "data")
    parser.add_argument(
        "-o", "--output", type=Path, required=True, metavar="DIR", help="a new or empty folder"
    )
    parser.add_argument("--model", default="squad1", help=f"where to start: {MODEL_HELP}")
    add_features(parser, default="for a correction, the library's quick ones")
    methods = parser.add_mutually_exclusive_group()
    methods.add_argument(
        "--method",
        choices=("auto", "correct", "fine-tune", "calibrate"),
        default="auto",
        help="correct takes seconds and needs no PyTorch; fine-tune trains the weights; auto, the "
        "default, tries both",
    )
    methods.add_argument(
        "--calibrate-only",
        action="store_const",
        dest="method",
        const="calibrate",
        help="the same as --method calibrate: change only the confidence and the threshold",
    )
    parser.add_argument(
        "--precision",
        type=float,
        metavar="P",
        help="abstain so that this share of the answers is right, such as 0.9",
    )
    add_threads(parser, default="up to 4, and every core for training")
    add_include_package(parser)


def run(args: argparse.Namespace) -> None:
    require_unused(args.output)
    _require_writable(args.output)
    _prepare_process(args)
    from qafeatures.adaptation.adapt import PrecisionWarning, adapt

    with warnings.catch_warnings(action="ignore", category=PrecisionWarning):
        result = adapt(
            args.data,
            args.model,
            args.features,
            method=args.method,
            precision=args.precision,
            threads=args.threads,
            include_package=args.include_package,
            columns=named_columns(args),
            sheet=args.sheet,
        )
    print_notes(*result.notes)
    print(result.summary(), flush=True)
    result.save(args.output)
    print(f"Wrote {args.output}. Give it to `qafeatures ask --model`.")
    if result.shortfall:
        raise UserError(result.shortfall)


def _require_writable(folder: Path) -> None:
    """Fail now, and not after minutes of training."""
    folder = folder.absolute()
    nearest = next(each for each in (folder, *folder.parents) if each.exists())
    try:
        tempfile.TemporaryFile(dir=nearest).close()
    except OSError as error:
        raise UserError(f"{folder} cannot be written to: {error.strerror}.") from None


def _prepare_process(args: argparse.Namespace) -> None:
    """These make the whole process faster, so the Python function leaves them to its caller."""
    from qafeatures.loading import import_spacy_alone, needs_no_torch

    if args.method in ("auto", "fine-tune"):
        with suppress(ModuleNotFoundError):  # `adapt` says what to install
            from qafeatures.models.hardware import tune_process

            tune_process()
    elif needs_no_torch(args.model):
        import_spacy_alone()
