"""Copy the configs, the sample data and .allennlp_plugins into a folder.

A file that you have edited is kept and named, so it is safe to run again.
"""

import argparse
import shlex
from pathlib import Path

from qafeatures.install.starter_files import copy_starter_files
from qafeatures.install.wheels import has_allennlp


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", metavar="DIR", type=Path, help="made if it does not exist")
    parser.add_argument(
        "--force", action="store_true", help="replace files that differ from the bundled ones"
    )


def run(args: argparse.Namespace) -> None:
    report = copy_starter_files(args.folder, args.force)
    for name in report.kept:
        print(f"Kept {args.folder / name}, which differs from the bundled file (see --force).")
    for name in report.replaced:
        print(f"Replaced {args.folder / name}.")
    written = len(report.written) + len(report.replaced)
    print(f"Files in {args.folder}: {written} written, {len(report.identical)} up to date.")
    print(f"Next:\n  cd {shlex.quote(str(args.folder))}")
    if not has_allennlp():
        print("  qafeatures setup")
    print("  allennlp train training_config/quickstart.jsonnet -s runs/quickstart")
