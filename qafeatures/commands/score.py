"""Score predictions against a data file, with the official SQuAD measures and AvNA.

The scores go to standard output as JSON, and notes to standard error.
"""

import argparse
import json
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from qafeatures.corpus import Example, read_examples, require_gold, scorable
from qafeatures.corpus.options import (
    add_prediction_options,
    add_reading_options,
    named_columns,
    named_prediction_columns,
)
from qafeatures.corpus.scripts import is_unspaced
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
    add_scoring_options(parser)


def add_scoring_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--scoring",
        choices=SCORINGS,
        default="auto",
        help="squad compares words, and unspaced characters (default: by each passage's script)",
    )
    add_prediction_options(parser)
    add_reading_options(parser)


class Scored(NamedTuple):
    #: The labelled questions.
    examples: list[Example]
    #: With the abstentions that `--threshold` adds.
    predictions: dict[str, Prediction]
    scorer: Scorer
    scores: dict[str, float]
    notes: list[str]


def run(args: argparse.Namespace) -> None:
    result = scored(args)
    print_notes(*result.notes, *_sweep_notes(result.predictions, args.threshold))
    print(json.dumps(result.scores | _by_confidence(result), indent=2))


def scored(args: argparse.Namespace) -> Scored:
    if args.threshold is not None and not 0 <= args.threshold <= 1:
        raise UserError(f"--threshold is a probability from 0 to 1, not {args.threshold:g}.")
    gold = read_examples(args.gold, named_columns(args), args.sheet)
    require_gold(gold, args.gold)
    examples, left_out = scorable(gold)
    predictions, notes = match_predictions(gold, args.predictions, named_prediction_columns(args))
    scorer = choose_scorer(args.scoring, examples)
    scores = score_predictions(examples, predictions, args.threshold, scorer)
    if args.threshold is not None and "best_f1" not in scores:
        raise UserError(
            f"--threshold needs a no_answer_probability on each line, and {args.predictions} has "
            "none. Give the predictor's JSON lines."
        )
    notes = [*filter(None, [left_out]), *notes]
    if not any(example.answer_texts for example in examples):
        notes.append("every gold question is unanswerable, so abstaining always scores 100.")
    for key, line in predictions.items() if args.threshold is not None else ():
        if line.answer and (line.no_answer_probability or 0) > args.threshold:
            predictions[key] = line._replace(answer="")
    return Scored(examples, predictions, scorer, scores, notes)


def print_notes(*notes: str | None) -> None:
    for note in filter(None, notes):
        print(f"note: {note}", file=sys.stderr)


def choose_scorer(name: str, examples: Sequence[Example]) -> Scorer:
    """Where the gold file has no passages, its answers together show the script."""
    if name == "auto" and not any(example.passage for example in examples):
        answers = " ".join(text for example in examples for text in example.answer_texts)
        return Scorer("unspaced" if is_unspaced(answers) else "squad")
    return Scorer(name)


def _by_confidence(result: Scored) -> dict[str, object]:
    """Nothing, unless every answer has a confidence."""
    from qafeatures.evaluation.confidence import calibration_error, cuts

    confidences, rights = [], []
    for example in result.examples:
        if (line := result.predictions.get(str(example.id))) and line.answer:
            if line.confidence is None:
                return {}
            confidences.append(line.confidence)
            rights.append(result.scorer.is_right(line.answer, example))
    if not confidences:
        return {}
    curve = cuts(confidences, rights, len(result.examples))
    tenths = (
        next((cut for cut in curve if cut.coverage >= tenth / 10), curve[-1])
        for tenth in range(1, 11)
    )
    return {
        "calibration_error": 100 * calibration_error(confidences, rights),
        "precision_by_coverage": [
            {"coverage": 100 * coverage, "precision": 100 * precision, "confidence": confidence}
            for confidence, coverage, precision in dict.fromkeys(tenths)
        ],
    }


def _sweep_notes(predictions: Mapping[str, Prediction], threshold: float | None) -> Iterator[str]:
    most = 1 if threshold is None else threshold  # the lines above it abstain in any case
    abstained = sum(
        line.answer == "" and (chance := line.no_answer_probability) is not None and chance <= most
        for line in predictions.values()
    )
    if abstained:
        yield (
            f"{abstained:,} of the lines abstained, which hides their best spans, so a threshold "
            "can only add abstentions here. For the full sweep, predict with "
            """--predictor-args '{"threshold": 1}'."""
        )
