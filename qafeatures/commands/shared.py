"""The options that several commands take, and the way in which they all print notes."""

import argparse
import sys
from pathlib import Path
from typing import Any

from qafeatures.corpus.columns import ROLES
from qafeatures.corpus.example import quote
from qafeatures.errors import UserError
from qafeatures.evaluation.squad import SCORINGS


def print_notes(*notes: str | None, kind: str = "note") -> None:
    """Print each line that is not None to standard error, after `note:` or `warning:`."""
    for note in filter(None, notes):
        print(f"{kind}: {note}", file=sys.stderr)


def add_features(parser: argparse.ArgumentParser, default: str) -> None:
    """Add --features. `default` says in words which are taken without it."""
    parser.add_argument(
        "--features",
        nargs="+",
        action="extend",
        metavar="NAME_OR_FILE.py",
        help=f"names in the library, module:function, or files of functions (default: {default})",
    )


def add_include_package(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--include-package",
        action="append",
        default=[],
        metavar="PACKAGE",
        help="import a module or package of your own, and let a model run its code",
    )


def add_threads(parser: argparse.ArgumentParser, default: str = "up to 4") -> None:
    parser.add_argument(
        "--threads",
        type=positive_integer,
        metavar="N",
        help=f"how many threads to compute with (default: {default})",
    )


def positive_integer(text: str) -> int:
    """An option's `type`."""
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"needs a whole number of at least 1, not {text!r}")
    return int(text)


def add_data_argument(parser: argparse.ArgumentParser, name: str = "gold") -> None:
    """A data file, with `--sheet` and `--columns`, which `named_columns` parses."""
    parser.add_argument(
        name, type=Path, help="SQuAD JSON, JSON lines, Parquet, CSV, TSV, .xlsx or a tool's export"
    )
    parser.add_argument(
        "--columns",
        nargs="+",
        action="extend",
        default=[],
        metavar="ROLE=NAME",
        help="name a role's column or key where the guess is wrong, or give ROLE= to use none. "
        f"A dot reaches a nested key, as in question=meta.prompt. The roles are {', '.join(ROLES)}",
    )
    parser.add_argument("--sheet", metavar="NAME", help="which sheet of a workbook to read")


def named_columns(args: argparse.Namespace) -> dict[str, str]:
    return _pairs("--columns", args.columns)


def add_scoring_options(parser: argparse.ArgumentParser, threshold: bool = True) -> None:
    """The options of `score`, but for those of `add_data_argument`."""
    if threshold:
        parser.add_argument(
            "--threshold",
            type=float,
            metavar="P",
            help="count a line as an abstention when its no_answer_probability is above P",
        )
    parser.add_argument(
        "--scoring",
        choices=SCORINGS,
        default="auto",
        help="squad compares words, and unspaced characters (default: by each passage's script)",
    )
    parser.add_argument(
        "--prediction-columns",
        nargs="+",
        action="extend",
        default=[],
        metavar="ROLE=NAME",
        help="name the predictions' columns or keys, as in id=textID answer=selected_text",
    )


def scoring_arguments(args: argparse.Namespace) -> dict[str, Any]:
    """The scoring and reading options, as keyword arguments of `qafeatures.score`."""
    return {
        **({"threshold": args.threshold} if "threshold" in args else {}),
        "scoring": args.scoring,
        "columns": named_columns(args),
        "prediction_columns": _pairs("--prediction-columns", args.prediction_columns),
        "sheet": args.sheet,
    }


def _pairs(option: str, pairs: list[str]) -> dict[str, str]:
    named = {}
    for pair in pairs:
        role, equals, name = pair.partition("=")
        if not equals:
            raise UserError(f"{option} takes pairs such as answer=reply, not {quote(pair)}.")
        named[role.strip().lower()] = name.strip()
    return named
