"""`allennlp evaluate`, with its model checked first."""

import argparse

from allennlp.commands.evaluate import Evaluate, evaluate_from_args
from allennlp.commands.subcommand import Subcommand

from qafeatures.commands.subcommands.archives import checked_model
from qafeatures.commands.subcommands.messages import WithMessages


def run(args: argparse.Namespace) -> object:
    with checked_model(args, scoring=True) as checked:
        return evaluate_from_args(checked)


@Subcommand.register("evaluate", exist_ok=True)
class EvaluateCommand(WithMessages, Evaluate):
    command = staticmethod(run)
