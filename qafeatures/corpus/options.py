"""The command-line options that say how to read a file, for the commands that share them."""

import argparse

from qafeatures.corpus.columns import ROLES, Columns
from qafeatures.corpus.record import quote
from qafeatures.errors import UserError


def add_reading_options(parser: argparse.ArgumentParser) -> None:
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


def add_prediction_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--prediction-columns",
        nargs="+",
        action="extend",
        default=[],
        metavar="ROLE=NAME",
        help="name the predictions' columns or keys, as in id=textID answer=selected_text",
    )


def named_columns(args: argparse.Namespace) -> Columns:
    return Columns(_pairs("--columns", args.columns))


def named_prediction_columns(args: argparse.Namespace) -> dict[str, str]:
    return _pairs("--prediction-columns", args.prediction_columns)


def _pairs(option: str, pairs: list[str]) -> dict[str, str]:
    named = {}
    for pair in pairs:
        role, equals, name = pair.partition("=")
        if not equals:
            raise UserError(f"{option} takes pairs such as answer=reply, not {quote(pair)}.")
        named[role.strip().lower()] = name.strip()
    return named
