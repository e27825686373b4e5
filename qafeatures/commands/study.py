"""Train variants over several seeds, and report which differences are real.

The same command goes on with a study that was stopped, and adds only the runs that it lacks.
"""

import argparse
import json
import sys
from pathlib import Path
from typing import Any

import qafeatures
from qafeatures.commands.shared import add_include_package, add_threads, positive_integer
from qafeatures.errors import UserError

INTERRUPTED = 130


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("file", type=Path, metavar="FILE", help="the study, in Jsonnet")
    add("-s", "--serialization-dir", type=Path, metavar="DIR", help="the study's folder")
    add(
        "-o",
        "--overrides",
        default="",
        metavar="JSON",
        help='keys of the study or its base, as in \'{"seeds": 5, "trainer.num_epochs": 1}\'',
    )
    add("--dry-run", action="store_true", help="check the study, and estimate its time")
    add(
        "--spread",
        type=float,
        default=1.0,
        metavar="F1",
        help="for --dry-run, the standard deviation between seeds (default: 1)",
    )
    add_include_package(parser)
    add("-j", "--jobs", type=positive_integer, metavar="N", help="runs, or Slurm jobs, at once")
    add_threads(parser, default="each run's share of the cores")
    add("--scheduler", metavar="ADDRESS", help="run on this Dask scheduler's workers")
    add(
        "--slurm",
        type=_json_object,
        metavar="JSON",
        help='run through Slurm, with dask-jobqueue\'s options, as in \'{"cores": 8, "memory": '
        '"16GB", "walltime": "08:00:00"}\'',
    )


def run(args: argparse.Namespace) -> int:
    try:
        return _dry_run(args) if args.dry_run else _run(args)
    except KeyboardInterrupt:
        print("\nStopped. The same command goes on from here.", file=sys.stderr)
        return INTERRUPTED


def _run(args: argparse.Namespace) -> int:
    if not args.serialization_dir:
        raise UserError("give the study a folder, with -s DIR.")
    result = qafeatures.run_study(
        args.file,
        args.serialization_dir,
        overrides=args.overrides,
        include_package=args.include_package,
        jobs=args.jobs,
        threads=args.threads,
        scheduler=args.scheduler,
        slurm=args.slurm,
        verbose=True,
    )
    print(f"\n{result}\nThe report is {args.serialization_dir / 'report.html'}")
    if result.failures:
        raise UserError(f"{len(result.failures)} of the runs failed. Start again to retry.")
    return 0


def _dry_run(args: argparse.Namespace) -> int:
    from qafeatures.study.execution.conductor import Compute
    from qafeatures.study.execution.dry_run import dry_run
    from qafeatures.study.planning.jobs import StudySource

    source = StudySource(args.file, overrides=args.overrides)
    compute = Compute(args.jobs, args.threads, args.scheduler, args.slurm)
    for line in dry_run(source, args.serialization_dir, args.include_package, compute, args.spread):
        print(line, flush=True)
    return 0


def _json_object(text: str) -> dict[str, Any]:
    try:
        options = json.loads(text)
    except ValueError as error:
        raise argparse.ArgumentTypeError(f"this is not JSON: {error}") from None
    if not isinstance(options, dict):
        raise argparse.ArgumentTypeError("give one JSON object, in braces")
    return options
