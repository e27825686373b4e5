"""`allennlp predict`, which replaces its output file only once it has every answer."""

import argparse
import atexit
import gzip
import json
import lzma
import sys
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from allennlp.commands.predict import Predict, _predict
from allennlp.commands.subcommand import Subcommand
from allennlp.common.file_utils import cached_path, open_compressed

from qafeatures.commands.subcommands.archives import checked_model
from qafeatures.commands.subcommands.messages import WithMessages
from qafeatures.errors import SetupError
from qafeatures.files import atomic_path


def run(args: argparse.Namespace) -> None:
    check_files(args)
    _check_predictor_args(args.predictor_args)
    with checked_model(args) as checked, _output(args) as output, _decoding(args.input_file):
        _predict(argparse.Namespace(**vars(checked) | {"output_file": output}))


def guard_running(args: argparse.Namespace) -> None:
    """For a stock command that has started, and has yet to open its output."""
    check_files(args)
    output = _output(args)
    args.output_file = output.__enter__()

    @atexit.register
    def finish() -> None:
        error = getattr(sys, "last_value", None)  # the one that ended the program
        output.__exit__(error and type(error), error, None)


def check_files(args: argparse.Namespace) -> None:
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
    """A stream's answers are written as they come, and so are those for a device or a link."""
    target = Path(args.output_file or "")
    special = target.is_symlink() or (target.exists() and not target.is_file())
    if special or args.input_file == "-":
        yield args.output_file
    else:
        with atomic_path(target) as partial:
            yield str(partial)


@Subcommand.register("predict", exist_ok=True)
class PredictCommand(WithMessages, Predict):
    command = staticmethod(run)
