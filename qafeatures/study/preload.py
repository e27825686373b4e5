"""What the fork server imports, once, so that each run's process starts at once."""

import gc
import importlib
import os
from collections.abc import Sequence

# Asking CUDA whether it is there would leave it unusable after a fork. Asking NVML does not.
os.environ["PYTORCH_NVML_BASED_CUDA_CHECK"] = "1"

import allennlp.commands.train  # noqa: F401
import torch._dynamo  # noqa: F401  # the first optimiser would spend seconds on it
from allennlp.common.plugins import discover_plugins
from allennlp.common.util import import_module_and_submodules

import qafeatures.plugin  # noqa: F401
from qafeatures.errors import UserError
from qafeatures.text.tokenizer import tokenize

tokenize("Compiling the rules takes a second or two.")
gc.freeze()  # or each process would walk, and so copy, all that was imported


def import_packages(packages: Sequence[str]) -> None:
    """The user's own registrations: those in the plugin files, and `--include-package`."""
    try:
        for plugin in discover_plugins():
            importlib.import_module(plugin)
        for package in packages:
            import_module_and_submodules(package)
    except ModuleNotFoundError as error:
        raise UserError(f"a plugin or an included package cannot be loaded: {error}.") from None
