"""Train variants over several seeds, and report which differences are real.

The same command goes on with a study that was stopped, and adds only the runs that it lacks.
"""

import argparse
import importlib.util
import json
import os
import sys
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from qafeatures.errors import UserError

if TYPE_CHECKING:
    from qafeatures.study.execution.conductor import Scheduler
    from qafeatures.study.planning.jobs import Plan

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
    add("--dry-run", action="store_true", help="check the study, and price it")
    add(
        "--spread",
        type=float,
        default=1.0,
        metavar="F1",
        help="for --dry-run, the standard deviation between seeds (default: 1)",
    )
    add(
        "--include-package",
        action="append",
        default=[],
        metavar="NAME",
        help="a package of your own registrations",
    )
    add("-j", "--jobs", type=_positive, metavar="N", help="runs at once, or Slurm jobs at once")
    add("--threads", type=_positive, metavar="N", help="for each run (default: its share)")
    where = parser.add_mutually_exclusive_group()
    where.add_argument(
        "--scheduler", metavar="ADDRESS", help="run on this Dask scheduler's workers"
    )
    where.add_argument(
        "--slurm",
        type=_slurm_options,
        metavar="JSON",
        help='run through Slurm, with dask-jobqueue\'s options, as in \'{"cores": 8, "memory": '
        '"16GB", "walltime": "08:00:00"}\'',
    )


def run(args: argparse.Namespace) -> int:
    _check(args)
    from qafeatures.study.execution.conductor import plan_study, run_study
    from qafeatures.study.execution.dry_run import dry_run
    from qafeatures.study.execution.local import share_machine
    from qafeatures.study.storage.folder import StudyFolder

    # A dry run with no folder looks for records where there can be none.
    folder = StudyFolder(args.serialization_dir or os.devnull)
    try:
        plan = plan_study(args.file, folder, args.overrides, args.include_package, not args.dry_run)
        if args.dry_run:
            share = partial(share_machine, plan, jobs=args.jobs, threads=args.threads)
            for line in dry_run(plan, folder, share, args.spread):
                print(line, flush=True)
            return 0
        if failed := run_study(plan, folder, _scheduler(args, plan)):
            print(f"error: {failed} of the runs failed. Start again to retry.", file=sys.stderr)
        return int(failed > 0)
    except KeyboardInterrupt:
        print("\nStopped. The same command goes on from here.", file=sys.stderr)
        return INTERRUPTED


def _check(args: argparse.Namespace) -> None:
    if not args.file.is_file():
        raise UserError(f"there is no study file {args.file}.")
    if not (args.serialization_dir or args.dry_run):
        raise UserError("give the study a folder, with -s DIR.")
    if not 0 < args.spread <= 100:
        raise UserError(f"--spread is in F1, above 0 and up to 100, not {args.spread:g}.")
    if args.scheduler and args.jobs:
        raise UserError("with --scheduler, each worker thread does one run. Leave out --jobs.")
    if args.slurm is not None and args.threads:
        raise UserError('with --slurm, a run has a thread for each of its "cores", not --threads.')
    if not importlib.util.find_spec("allennlp"):
        raise UserError("AllenNLP is not installed. Run `qafeatures setup`.")
    if (args.scheduler or args.slurm is not None) and not importlib.util.find_spec("dask_jobqueue"):
        raise UserError("Dask is not installed. Run `pip install 'qafeatures[dask]'`.")


def _scheduler(args: argparse.Namespace, plan: "Plan") -> "Scheduler":
    if args.scheduler or args.slurm is not None:
        from qafeatures.study.execution.cluster import run_on_scheduler
        from qafeatures.study.execution.slurm import run_on_slurm

        if args.scheduler:
            return lambda jobs: run_on_scheduler(jobs, args.scheduler, plan.device, args.threads)
        options = {"log_directory": str(args.serialization_dir.absolute() / "runs" / "slurm")}
        options |= args.slurm
        return lambda jobs: run_on_slurm(jobs, options, args.jobs or len(jobs), plan.device)

    from qafeatures.study.execution.local import run_here, share_machine

    return lambda jobs: run_here(jobs, share_machine(plan, len(jobs), args.jobs, args.threads))


def _positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is no whole number of at least 1")
    return int(text)


def _slurm_options(text: str) -> dict[str, Any]:
    try:
        options = json.loads(text)
    except ValueError as error:
        raise argparse.ArgumentTypeError(f"this is not JSON: {error}") from None
    if not isinstance(options, dict):
        raise argparse.ArgumentTypeError("give one JSON object, in braces")
    _positive(repr(options.get("cores", 1)))
    return options
