"""The `qafeatures` command.

Each subcommand is a module here with a docstring, `add_arguments(parser)` and `run(args)`, which
may return an exit status. A module imports anything slow inside `run`, so that help is instant.
"""

import argparse
import importlib
import pkgutil
import sys
from collections.abc import Sequence

from qafeatures import __version__
from qafeatures.errors import UserError


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="qafeatures",
        description="Set up, check data, score and run feature studies. "
        "Train and predict with `allennlp`.",
    )
    parser.add_argument("--version", action="version", version=f"%(prog)s {__version__}")
    subparsers = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for found in pkgutil.iter_modules(__path__):
        module = importlib.import_module(f"{__name__}.{found.name}")
        description = module.__doc__ or ""
        subparser = subparsers.add_parser(
            found.name,
            help=description.partition("\n")[0].replace("%", "%%"),
            description=description,
        )
        module.add_arguments(subparser)
        subparser.set_defaults(run=module.run)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    args = build_parser().parse_args(argv)
    try:
        return args.run(args) or 0
    except (UserError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
