"""What `predict` and `evaluate` check about the model that they are given."""

import argparse
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from pathlib import Path
from traceback import walk_tb

from allennlp.common.file_utils import cached_path
from allennlp.models.archival import load_archive

from qafeatures.errors import SetupError, check_probability
from qafeatures.models.hardware import choose_device, tune_process
from qafeatures.training.archives import open_run
from qafeatures.training.checked import NAMES
from qafeatures.training.checks import check_top_level
from qafeatures.training.config_file import overridden


@contextmanager
def checked_model(args: argparse.Namespace, scoring: bool = False) -> Iterator[argparse.Namespace]:
    """The block runs the stock command with these arguments, which name the unpacked model."""
    tune_process()
    choose_device(args.cuda_device, "Leave out --cuda-device")
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        run = open_run(Path(cached_path(args.archive_file)), Path(scratch), args.weights_file)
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
