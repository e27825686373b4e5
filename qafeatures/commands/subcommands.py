"""The subcommands of `allennlp` itself. Importing this module registers them.

`train`, `predict` and `evaluate` are registered again, with the stock options. Each checks its
config or its model before it touches a file, and ends on one line if the fault is one that the user
can mend. The patched AllenNLP imports `qafeatures.plugin`, and so this module, before it chooses a
subcommand. The published one would run its own commands, with none of these checks.
"""

from qafeatures.errors import SetupError, UserError, check_probability
from qafeatures.install.wheels import has_allennlp

if not has_allennlp():  # before the imports below, which would fail obscurely
    raise SetupError("AllenNLP is not installed as this qafeatures needs. Run `qafeatures setup`.")

import argparse
import errno
import gzip
import json
import logging
import lzma
import os
import re
import sys
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from copy import deepcopy
from pathlib import Path
from traceback import walk_tb
from types import TracebackType
from typing import Any

import torch
from allennlp.commands.evaluate import Evaluate, evaluate_from_args
from allennlp.commands.predict import Predict, _predict
from allennlp.commands.subcommand import Subcommand
from allennlp.commands.train import Train, train_model
from allennlp.common import Params
from allennlp.common.checks import ConfigurationError
from allennlp.common.file_utils import cached_path, open_compressed
from allennlp.models.archival import load_archive
from torch.multiprocessing import ProcessRaisedException

from qafeatures.commands import study
from qafeatures.files import atomic_path, require_room
from qafeatures.models.hardware import choose_device, tune_process
from qafeatures.training.archives import open_model
from qafeatures.training.checked import NAMES
from qafeatures.training.checks import check_config, check_top_level, configuration_fault, doubts
from qafeatures.training.config_file import overridden, read_config

_DISK_FULL = (errno.ENOSPC, errno.EDQUOT)
_WORKERS_FAULT = re.compile(r"^(?:qafeatures\.errors\.\w+|OSError): (.*)\s*\Z", re.MULTILINE)


class CheckedCommand(Subcommand):
    """Stands in front of a stock subcommand, takes its options, and calls `run` with them."""

    def add_subparser(self, parser: argparse._SubParsersAction) -> argparse.ArgumentParser:
        sys.excepthook = _print_uncaught  # for the other subcommands, and for --include-package
        subparser = super().add_subparser(parser)
        subparser.set_defaults(func=self._run_and_explain)
        return subparser

    def run(self, args: argparse.Namespace) -> None:
        raise NotImplementedError

    def _run_and_explain(self, args: argparse.Namespace) -> None:
        """The hook above would not do here, since training installs a hook of its own."""
        tune_process()
        before = logging.raiseExceptions
        logging.raiseExceptions = False  # or a full disk gives a traceback for each line logged
        try:
            self.run(args)
        except Exception as error:
            if line := _explain(error):
                raise SystemExit(line) from None
            raise
        finally:
            logging.raiseExceptions = before


def _print_uncaught(
    kind: type[BaseException], error: BaseException, trace: TracebackType | None
) -> None:
    if line := _explain(error):
        print(line, file=sys.stderr)
    else:
        sys.__excepthook__(kind, error, trace)


# The user's plugins are imported after this one, and before any subcommand is set up.
if Path(sys.argv[0]).stem == "allennlp" or Path(sys.argv[0]).match("allennlp/__main__.py"):
    sys.excepthook = _print_uncaught


def _explain(error: BaseException) -> str | None:
    """The line to end on, or None to keep the traceback: for a bug, or in debug mode."""
    if os.environ.get("ALLENNLP_DEBUG"):
        return None
    if isinstance(error, SetupError):
        return error.code
    if isinstance(error, OSError) and error.errno in _DISK_FULL:
        place = f" at {error.filename}" if error.filename else ""
        return (
            f"error: The disk is full{place} ({error.strerror}). Free some space, then run the "
            "command again; `train` goes on from its last checkpoint with --recover."
        )
    if isinstance(error, UserError | OSError):
        return f"error: {error}"
    if isinstance(error, ConfigurationError):
        return f"error: {configuration_fault(error)}"
    if isinstance(error, ProcessRaisedException) and (found := _WORKERS_FAULT.search(str(error))):
        return f"error: {found[1]}"
    return None


@Subcommand.register("train", exist_ok=True)
class TrainCommand(CheckedCommand, Train):
    """Checks the config before the run's folder is made or emptied."""

    def run(self, args: argparse.Namespace) -> None:
        params = Params(read_config(args.param_path, args.overrides))
        if params.params.get("type") in NAMES:
            check_config(params)
            for doubt in doubts(params.params):
                print(f"warning: {doubt}", file=sys.stderr)
            _check_gpus(params.params.get("distributed") or {})
        if not args.force:
            require_room(args.serialization_dir)
        train_model(
            params,
            args.serialization_dir,
            recover=args.recover,
            force=args.force,
            node_rank=args.node_rank,
            include_package=args.include_package,
            dry_run=args.dry_run,
            file_friendly_logging=args.file_friendly_logging,
        )


def _check_gpus(distributed: dict[str, Any]) -> None:
    """Only a GPU that is bound to fail is tried, since a trial holds memory for the whole run."""
    devices = distributed.get("cuda_devices")
    for device in devices if isinstance(devices, list) else ():
        if device >= 0 and not (torch.cuda.is_available() and device < torch.cuda.device_count()):
            choose_device(device, "Change distributed.cuda_devices, or make them -1")


@Subcommand.register("evaluate", exist_ok=True)
class EvaluateCommand(CheckedCommand, Evaluate):
    """Checks the model before it is loaded."""

    def run(self, args: argparse.Namespace) -> None:
        with _checked_model(args, scoring=True) as checked:
            evaluate_from_args(checked)


@Subcommand.register("predict", exist_ok=True)
class PredictCommand(CheckedCommand, Predict):
    """Checks the model and the input, and replaces the output only once it has every answer."""

    def run(self, args: argparse.Namespace) -> None:
        _check_files(args)
        _check_predictor_args(args.predictor_args)
        with _checked_model(args) as checked, _output(args) as output, _decoding(args.input_file):
            checked.output_file = output
            _predict(checked)


@contextmanager
def _checked_model(args: argparse.Namespace, scoring: bool = False) -> Iterator[argparse.Namespace]:
    """Unpack and check the model. Yield a copy of `args` that names the unpacked folder."""
    choose_device(args.cuda_device, "Leave out --cuda-device")
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        run = open_model(Path(cached_path(args.archive_file)), Path(scratch), args.weights_file)
        changed = overridden(deepcopy(run.config), args.overrides)
        if run.config.get("type") in NAMES:
            check_top_level(changed.keys() - run.config.keys())
            model = changed.get("model")
            if isinstance(model, dict) and (key := "no_answer_threshold") in model:
                check_probability(f"model.{key}", model[key])
        run.check_code(changed, args.include_package, scoring)
        try:
            yield argparse.Namespace(**vars(args) | {"archive_file": str(run.folder)})
        except TypeError as error:
            frames = (frame.f_code for frame, _ in walk_tb(error.__traceback__))
            if args.overrides and load_archive.__code__ in frames:
                raise SetupError(f"The model cannot be built with this -o: {error}.") from None
            raise


def _check_files(args: argparse.Namespace) -> None:
    if args.input_file == "-" or (args.use_dataset_reader and "://" in args.input_file):
        return
    try:
        source = Path(cached_path(args.input_file))
    except FileNotFoundError:
        raise SetupError(f"The input file {args.input_file} is missing. Check the path.") from None
    if not source.is_file():  # a pipe can be read only once
        return
    if args.output_file and Path(args.output_file).resolve() == source.resolve():
        raise SetupError(f"The answers would replace {source}. Name another --output-file.")
    if not args.use_dataset_reader:
        with _decoding(args.input_file), open_compressed(source) as file:
            try:
                while file.read(1 << 20):
                    pass
            except (EOFError, zlib.error, gzip.BadGzipFile, lzma.LZMAError) as error:
                raise SetupError(f"{source} is damaged ({error}). Copy it again.") from None


def _check_predictor_args(text: str) -> None:
    with suppress(ValueError):
        if isinstance(json.loads(text.strip() or "{}"), dict):
            return
    raise SetupError("""--predictor-args takes a JSON object, such as '{"threshold": 0.3}'.""")


@contextmanager
def _decoding(name: str) -> Iterator[None]:
    try:
        yield
    except UnicodeDecodeError:
        raise SetupError(
            f"{'The input' if name == '-' else name} is not UTF-8 text. Save it as UTF-8 JSON "
            "lines, or for a sheet or another data file add --use-dataset-reader."
        ) from None


@contextmanager
def _output(args: argparse.Namespace) -> Iterator[str | None]:
    """Yield the path to write to. It is the output itself only for a stream, a device or a link."""
    target = Path(args.output_file or "")
    special = target.is_symlink() or (target.exists() and not target.is_file())
    if special or args.input_file == "-":
        yield args.output_file
    else:
        with atomic_path(target) as partial:
            yield str(partial)


@Subcommand.register("study")
class StudyCommand(Subcommand):
    """`allennlp study`, which is `qafeatures study` under AllenNLP's own command."""

    requires_plugins = False  # which would add --include-package a second time

    def add_subparser(self, parser: argparse._SubParsersAction) -> argparse.ArgumentParser:
        summary = "Train variants over several seeds, and report which differences are real."
        subparser = parser.add_parser(self.name, help=summary, description=summary)
        study.add_arguments(subparser)
        subparser.set_defaults(func=lambda args: sys.exit(study.run(args)))
        return subparser
