"""Score predictions against a data file, with the official SQuAD measures and AvNA.

The scores go to standard output as JSON, and notes to standard error.
"""

import argparse
import json
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from qafeatures.corpus import Example, lacks_gold, read_examples, require_gold
from qafeatures.corpus.record import quote
from qafeatures.errors import UserError
from qafeatures.evaluation.predictions import Prediction, read_predictions
from qafeatures.evaluation.squad import SCORINGS, score_predictions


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
        default="squad",
        help="unspaced compares characters in scripts such as Chinese (default: squad)",
    )


def run(args: argparse.Namespace) -> None:
    if args.threshold is not None and not 0 <= args.threshold <= 1:
        raise UserError(f"--threshold is a probability from 0 to 1, not {args.threshold:g}.")
    examples = read_examples(args.gold)
    require_gold(examples, args.gold)
    predictions = read_predictions(args.predictions)
    if not any(str(example.id) in predictions for example in examples):
        raise UserError(
            f"no prediction in {args.predictions} has an id from {args.gold}, such as "
            f"{quote(examples[0].id)}. Predict from that file, with `allennlp predict "
            "--use-dataset-reader`."
        )
    scores = score_predictions(examples, predictions, args.threshold, args.scoring)
    if args.threshold is not None and "best_f1" not in scores:
        raise UserError(
            f"--threshold needs a no_answer_probability on each line, and {args.predictions} has "
            "none. Give the predictor's JSON lines."
        )
    for note in _notes(examples, predictions):
        print(f"note: {note}", file=sys.stderr)
    print(json.dumps(scores, indent=2))


def _notes(examples: Sequence[Example], predictions: Mapping[str, Prediction]) -> Iterator[str]:
    ids = [str(example.id) for example in examples]
    found = {key: predictions[key] for key in ids if key in predictions}
    kinds = {
        "questions with no prediction count as wrong": [key for key in ids if key not in found],
        "error lines count as wrong": [key for key, line in found.items() if line.answer is None],
        "predictions for ids that the gold file lacks are ignored": [
            key for key in predictions if key not in found
        ],
        "questions whose gold answers are missing or unreadable are scored as having none": [
            str(example.id) for example in examples if lacks_gold(example)
        ],
    }
    for kind, keys in kinds.items():
        if keys:
            yield f"{kind}: {len(keys):,}, such as {quote(keys[0])}."
    if not any(example.answer_texts for example in examples):
        yield "every gold question is unanswerable, so abstaining always scores 100."
    abstained = sum(
        line.answer == "" and line.no_answer_probability is not None for line in found.values()
    )
    if abstained:
        yield (
            f"{abstained:,} of the lines abstained, which hides their best spans, so a threshold "
            "can only add abstentions here. For the full sweep, predict with "
            """--predictor-args '{"threshold": 1}'."""
        )
