"""Score predictions against a data file, with the official SQuAD measures and AvNA.

The scores go to standard output as JSON, and notes to standard error.
"""

import argparse
import json
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from qafeatures.corpus import Example, read_examples, require_gold, scorable
from qafeatures.corpus.options import (
    add_prediction_options,
    add_reading_options,
    named_columns,
    named_prediction_columns,
)
from qafeatures.errors import UserError
from qafeatures.evaluation.matching import match_predictions
from qafeatures.evaluation.predictions import Prediction
from qafeatures.evaluation.squad import SCORINGS, Scorer, score_predictions


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("gold", type=Path, help="a data file, in any format that training reads")
    parser.add_argument(
        "predictions", type=Path, help="the predictor's JSON lines, id-to-answer JSON or a sheet"
    )
    parser.add_argument(
        "--threshold",
        type=float,
        metavar="P",
        help="count a line as an abstention when its no_answer_probability is above P",
    )
    parser.add_argument(
        "--scoring",
        choices=SCORINGS,
        default="auto",
        help="squad compares words, and unspaced characters (default: by each passage's script)",
    )
    add_prediction_options(parser)
    add_reading_options(parser)


def run(args: argparse.Namespace) -> None:
    if args.threshold is not None and not 0 <= args.threshold <= 1:
        raise UserError(f"--threshold is a probability from 0 to 1, not {args.threshold:g}.")
    gold = read_examples(args.gold, named_columns(args), args.sheet)
    require_gold(gold, args.gold)
    examples, left_out = scorable(gold)
    predictions, notes = match_predictions(gold, args.predictions, named_prediction_columns(args))
    scores = score_predictions(examples, predictions, args.threshold, Scorer(args.scoring))
    if args.threshold is not None and "best_f1" not in scores:
        raise UserError(
            f"--threshold needs a no_answer_probability on each line, and {args.predictions} has "
            "none. Give the predictor's JSON lines."
        )
    for note in filter(None, [left_out, *notes, *_notes(examples, predictions)]):
        print(f"note: {note}", file=sys.stderr)
    print(json.dumps(scores, indent=2))


def _notes(examples: Sequence[Example], predictions: Mapping[str, Prediction]) -> Iterator[str]:
    if not any(example.answer_texts for example in examples):
        yield "every gold question is unanswerable, so abstaining always scores 100."
    abstained = sum(
        line.answer == "" and line.no_answer_probability is not None
        for line in predictions.values()
    )
    if abstained:
        yield (
            f"{abstained:,} of the lines abstained, which hides their best spans, so a threshold "
            "can only add abstentions here. For the full sweep, predict with "
            """--predictor-args '{"threshold": 1}'."""
        )
