"""Serve a reader: a page to try it on, and POST /answer for programs."""

import argparse
from contextlib import suppress
from pathlib import Path

from qafeatures.commands.ask import MODEL_HELP, add_reader_arguments
from qafeatures.errors import check_probability
from qafeatures.runtime.shipped import DEFAULT


def add_arguments(parser: argparse.ArgumentParser) -> None:
    model = parser.add_mutually_exclusive_group()
    model.add_argument("named", nargs="?", metavar="MODEL", help="the same as --model")
    model.add_argument("--model", default=DEFAULT, help=MODEL_HELP)
    parser.add_argument(
        "--port", type=int, default=8000, metavar="N", help="0 picks a free one (default: 8000)"
    )
    parser.add_argument(
        "--host",
        default="127.0.0.1",
        help="the address to listen on (default: 127.0.0.1, this machine only)",
    )
    parser.add_argument(
        "--allow-host",
        action="append",
        default=[],
        metavar="NAME",
        help="a name by which clients reach the server, other than localhost or an IP address",
    )
    add_reader_arguments(parser)


def run(args: argparse.Namespace) -> None:
    model = args.named or args.model
    if args.threshold is not None:
        check_probability("threshold", args.threshold)
    with suppress(KeyboardInterrupt):
        from qafeatures.loading import load_for_command
        from qafeatures.serving.server import Server, listen

        # The port is taken first, since a reader may take minutes to export.
        with listen(args.host, args.port) as listener:
            reader = load_for_command(model, args.threads, args.include_package)
            # It imports spaCy, which the loader must import first to keep PyTorch from it.
            from qafeatures.serving.app import build_app

            name = Path(model).name or model
            app = build_app(reader, name, args.threshold, [args.host, *args.allow_host])
            Server(app, name).run([listener])
