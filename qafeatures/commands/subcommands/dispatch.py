"""Making `allennlp` run the subcommands that are registered again here.

AllenNLP lets a plugin register `train` again, but parses its command line, and so picks the stock
function, before it imports any plugin. The parsed arguments are still in its caller's frame when
this package is imported, so their `func` is changed there. No AllenNLP code is replaced.
"""

import argparse
import inspect
from collections.abc import Callable
from traceback import walk_stack

from allennlp.commands import main, parse_args
from allennlp.commands.evaluate import evaluate_from_args
from allennlp.commands.predict import _predict
from allennlp.commands.train import train_model_from_args

from qafeatures.commands.subcommands import evaluate, predict, train
from qafeatures.commands.subcommands.messages import explain_uncaught_errors, with_messages
from qafeatures.models.hardware import tune_process

_OURS: dict[Callable, Callable] = {
    train_model_from_args: train.run,
    _predict: predict.run,
    evaluate_from_args: evaluate.run,
}


def take_over() -> None:
    """Does nothing unless the `allennlp` command is importing this package."""
    frames = {frame.f_code: frame for frame, _ in walk_stack(inspect.currentframe())}
    caller = frames.get(parse_args.__code__) or frames.get(main.__code__)
    if caller is None:
        return
    explain_uncaught_errors()
    args: argparse.Namespace | None = caller.f_locals.get("args")
    chosen = getattr(args, "func", None)
    if args is None or chosen is None:
        return
    if getattr(chosen, "__code__", None) not in frames:
        args.func = with_messages(_OURS.get(chosen, chosen))
        return
    # With no plugin file, a config's dotted type brings us here once the command is running.
    tune_process()
    if chosen is _predict:
        predict.guard_running(args)
