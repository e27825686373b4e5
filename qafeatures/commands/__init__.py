"""The `qafeatures` command.

Each subcommand is a module here with a docstring, `add_arguments(parser)` and `run(args)`, which
may return an exit status. A module imports anything slow inside `run`, so that help is instant.
"""

import argparse
import importlib
import os
import pkgutil
import signal
import sys
from collections.abc import Sequence

from qafeatures import __version__
from qafeatures.errors import UserError

#: What this package imports from the training stack, which a plain install leaves out.
TRAINING_MODULES = frozenset(
    {"allennlp", "allennlp_models", "torch", "transformers", "_jsonnet"}
    | {"joblib", "onnx", "onnxscript", "psutil", "threadpoolctl"}
)


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="qafeatures",
        description="Answer questions, check data, score and run feature studies. "
        "Train with `allennlp`.",
    )
    parser.add_argument("--version", action="version", version=f"%(prog)s {__version__}")
    subparsers = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for found in pkgutil.iter_modules(__path__):
        if found.name in ("shared", "subcommands"):  # the latter are those of `allennlp`
            continue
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
    except BrokenPipeError:  # as after `| head`. Python would try to flush once more as it ends
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141  # 128 + SIGPIPE, which Windows lacks
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except (UserError, OSError) as error:
        fault = str(error)
    except ModuleNotFoundError as error:
        missing = (error.name or "").partition(".")[0]
        if missing not in TRAINING_MODULES:
            raise
        fault = f"this needs the training stack, and {missing} is missing. Run `qafeatures setup`."
    print(f"error: {fault}", file=sys.stderr)
    return 1
