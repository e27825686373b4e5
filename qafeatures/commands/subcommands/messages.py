"""Ending an `allennlp` command on one line, when the fault is one that the user can mend."""

import argparse
import errno
import functools
import logging
import os
import re
import sys
from collections.abc import Callable
from types import TracebackType

from allennlp.commands.subcommand import Subcommand
from allennlp.common.checks import ConfigurationError
from torch.multiprocessing import ProcessRaisedException

from qafeatures.errors import SetupError, UserError
from qafeatures.training.checks import configuration_fault

Command = Callable[[argparse.Namespace], object]

_FULL = (errno.ENOSPC, errno.EDQUOT)
_WORKERS_FAULT = re.compile(r"^(?:qafeatures\.errors\.\w+|OSError): (.*)\s*\Z", re.MULTILINE)


def explain(error: BaseException) -> str | None:
    """The line to end on. None for a bug, which keeps its traceback, as all do in debug mode."""
    if os.environ.get("ALLENNLP_DEBUG"):
        return None
    if isinstance(error, SetupError):
        return error.code
    if isinstance(error, OSError) and error.errno in _FULL:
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


def with_messages(command: Command) -> Command:
    @functools.wraps(command)
    def run(args: argparse.Namespace) -> object:
        before = logging.raiseExceptions
        logging.raiseExceptions = False  # or a full disk gives a traceback for each line logged
        try:
            return command(args)
        except Exception as error:
            if line := explain(error):
                raise SystemExit(line) from None
            raise
        finally:
            logging.raiseExceptions = before

    return run


class WithMessages(Subcommand):
    """Goes in front of a stock subcommand, to take its options and run `command` with them."""

    command: Command

    def add_subparser(self, parser: argparse._SubParsersAction) -> argparse.ArgumentParser:
        subparser = super().add_subparser(parser)
        subparser.set_defaults(func=with_messages(self.command))
        return subparser


def explain_uncaught_errors() -> None:
    """For a command that has already started, and so cannot be wrapped."""
    previous = sys.excepthook

    def hook(kind: type[BaseException], error: BaseException, trace: TracebackType | None) -> None:
        if line := explain(error):
            print(line, file=sys.stderr)
        else:
            previous(kind, error, trace)

    sys.excepthook = hook
