"""What `predict` and `evaluate` check about the model that they are given."""

import argparse
import gzip
import json
import tarfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from traceback import walk_tb
from typing import Any

from allennlp.common.params import evaluate_snippet
from allennlp.models.archival import CONFIG_NAME, get_weights_path, load_archive

from qafeatures.errors import SetupError, check_probability
from qafeatures.models.hardware import choose_device
from qafeatures.training.checked import NAMES
from qafeatures.training.checkpointer import check_weights
from qafeatures.training.checks import check_top_level
from qafeatures.training.config_file import overridden, read_config

_DAMAGE = (tarfile.TarError, EOFError, zlib.error, gzip.BadGzipFile)


@contextmanager
def checked_model(args: argparse.Namespace) -> Iterator[None]:
    """The block runs the stock command, which loads `args.archive_file`."""
    choose_device(args.cuda_device, "Leave out --cuda-device")
    archive = Path(args.archive_file)
    if args.weights_file or archive.is_dir():
        check_weights(args.weights_file or get_weights_path(archive))
    if archive.exists():  # it may be a URL
        config = _config_of(archive)
        changed = overridden(config, args.overrides)
        if config.get("type") in NAMES:
            check_top_level(changed.keys() - config.keys())
            model = changed.get("model")
            if isinstance(model, dict) and (key := "no_answer_threshold") in model:
                check_probability(f"model.{key}", model[key])
    try:
        yield
    except Exception as error:
        frames = (frame.f_code for frame, _ in walk_tb(error.__traceback__))
        if load_archive.__code__ not in frames:
            raise
        if isinstance(error, _DAMAGE):
            raise _not_whole(archive, error) from None
        if isinstance(error, TypeError) and args.overrides:
            raise SetupError(f"The model cannot be built with this -o: {error}.") from None
        raise


def _config_of(archive: Path) -> dict[str, Any]:
    """AllenNLP packs the config first, so this reads little."""
    try:
        if archive.is_dir():
            return read_config(archive / CONFIG_NAME)
        with tarfile.open(archive, "r:gz") as packed:
            for member in packed:
                if Path(member.name) == Path(CONFIG_NAME) and (file := packed.extractfile(member)):
                    return json.loads(evaluate_snippet(CONFIG_NAME, file.read().decode()))
        raise _not_whole(archive, f"it has no {CONFIG_NAME}")
    except (*_DAMAGE, FileNotFoundError, ValueError, RuntimeError) as error:
        raise _not_whole(archive, error) from None


def _not_whole(archive: Path, cause: object) -> SetupError:
    return SetupError(
        f"{archive} is not a whole model archive ({' '.join(str(cause).split())}). Copy it "
        "again, or have its run write it again with `allennlp train --recover`."
    )
