"""`allennlp evaluate`, with its model checked first."""

import argparse

from allennlp.commands.evaluate import Evaluate, evaluate_from_args
from allennlp.commands.subcommand import Subcommand

from qafeatures.subcommands.archives import checked_model
from qafeatures.subcommands.messages import with_messages


@Subcommand.register("evaluate", exist_ok=True)
class EvaluateCommand(Evaluate):
    def add_subparser(self, parser: argparse._SubParsersAction) -> argparse.ArgumentParser:
        subparser = super().add_subparser(parser)
        subparser.set_defaults(func=with_messages(run))
        return subparser


def run(args: argparse.Namespace) -> object:
    with checked_model(args):
        return evaluate_from_args(args)
