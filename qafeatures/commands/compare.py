"""Give the paired difference between two prediction files, B minus A, with its interval.

The 95% interval covers the sample of questions, clustered by article. It does not cover training
again with another seed, which takes a study. JSON goes to standard output, notes to standard error.
"""

import argparse
import json
from collections.abc import Mapping, Sequence
from pathlib import Path

from qafeatures.commands.score import add_scoring_options, choose_scorer, print_notes
from qafeatures.corpus import Example, read_examples, require_gold, scorable
from qafeatures.corpus.options import named_columns, named_prediction_columns
from qafeatures.errors import UserError
from qafeatures.evaluation.matching import Matched, match_predictions
from qafeatures.evaluation.predictions import AbsentColumn, Prediction


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("gold", type=Path, help="a data file, in any format that training reads")
    parser.add_argument("a", type=Path, help="the reference: any file that `score` takes")
    parser.add_argument("b", type=Path, help="the predictions to compare with it")
    add_scoring_options(parser)


def run(args: argparse.Namespace) -> None:
    from qafeatures.evaluation.intervals import by_article, fixed_difference
    from qafeatures.evaluation.verdicts import ALPHA, FEW_ARTICLES

    gold = read_examples(args.gold, named_columns(args), args.sheet)
    require_gold(gold, args.gold)
    examples, left_out = scorable(gold)
    if len(examples) < 2:
        raise UserError(f"{args.gold} has one question with a label, and an interval needs more.")
    files = _match_both(gold, (args.a, args.b), named_prediction_columns(args))
    print_notes(left_out, *files[0].notes, *files[1].notes)
    scorer, missing = choose_scorer(args.scoring, examples), Prediction(None)
    sides = [
        [scorer(file.predictions.get(str(one.id), missing).answer, one) for one in examples]
        for file in files
    ]
    documents = [example.document for example in examples]
    articles = len(set(documents))
    result: dict[str, object] = {"questions": len(examples), "articles": articles}
    if not any(example.passage for example in examples) and articles == 1:
        raise UserError(
            f"{args.gold} has no passages or titles, so the questions cannot be grouped by "
            "article. Give the file that the predictions were made from."
        )
    if articles == 1:
        print_notes(
            "the questions are all on one article, so the interval holds for that one alone."
        )
    elif articles < FEW_ARTICLES:
        print_notes(f"the questions are on only {articles} articles, so the interval is rough.")
    for key in ("f1", "exact", "AvNA"):
        a, b = (
            by_article([100 * getattr(score, key.lower()) for score in scores], documents)
            for scores in sides
        )
        difference = fixed_difference(b, a)
        low, high = difference.interval(ALPHA)
        result[key] = {
            "a": a.runs.item(),
            "b": b.runs.item(),
            "difference": difference.estimate,
            "low": low,
            "high": high,
        }
    print(json.dumps(result, indent=2))


def _match_both(
    gold: Sequence[Example], paths: Sequence[Path], columns: Mapping[str, str]
) -> list[Matched]:
    """The named columns may be those of one file alone."""
    files, lacking = [], None
    for path in paths:
        try:
            files.append(match_predictions(gold, path, columns))
        except AbsentColumn as error:
            if lacking:
                raise lacking from None
            lacking = error
            try:
                files.append(match_predictions(gold, path))
            except UserError as unnamed:
                raise UserError(f"{error} Without the names: {unnamed}") from None
            files[-1].notes.append(f"{path} lacks the named columns, so the usual ones are read.")
    return files
