"""`allennlp study`, which is `qafeatures study` under AllenNLP's own command."""

import argparse

from allennlp.commands.subcommand import Subcommand

from qafeatures.commands import study
from qafeatures.errors import SetupError, UserError


@Subcommand.register("study")
class StudyCommand(Subcommand):
    requires_plugins = False  # which would add --include-package a second time

    def add_subparser(self, parser: argparse._SubParsersAction) -> argparse.ArgumentParser:
        summary = "Train variants over several seeds, and report which differences are real."
        subparser = parser.add_parser(self.name, help=summary, description=summary)
        study.add_arguments(subparser)
        subparser.set_defaults(func=_run)
        return subparser


def _run(args: argparse.Namespace) -> None:
    try:
        status = study.run(args)
    except (UserError, OSError) as error:
        raise SetupError(str(error)) from None
    if status:
        raise SystemExit(status)
