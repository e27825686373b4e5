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
        f"The roles are {', '.join(ROLES)}",
    )
    parser.add_argument("--sheet", metavar="NAME", help="which sheet of a workbook to read")


def named_columns(args: argparse.Namespace) -> Columns:
    named = {}
    for pair in args.columns:
        role, equals, name = pair.partition("=")
        if not equals:
            raise UserError(f"--columns takes pairs such as passage=story, not {quote(pair)}.")
        named[role.strip().lower()] = name.strip()
    return Columns(named)
