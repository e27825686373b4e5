"""Importing the user's own packages."""

import importlib
from collections.abc import Sequence

from allennlp.common.plugins import discover_plugins
from allennlp.common.util import import_module_and_submodules

from qafeatures.errors import UserError


def import_packages(packages: Sequence[str]) -> None:
    """The user's own registrations: those in the plugin files, and `--include-package`."""
    try:
        for plugin in discover_plugins():
            importlib.import_module(plugin)
        for package in packages:
            import_module_and_submodules(package)
    except ModuleNotFoundError as error:
        raise UserError(f"a plugin or an included package cannot be loaded: {error}.") from None
