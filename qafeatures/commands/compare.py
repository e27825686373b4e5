"""Give the paired difference between two prediction files, B minus A, with its interval.

The 95% interval covers the sample of questions, clustered by article. It does not cover training
again with another seed, which takes a study. JSON goes to standard output, notes to standard error.
"""

import argparse
import json
import sys
from collections.abc import Sequence
from pathlib import Path

from qafeatures.corpus import Example, lacks_gold, read_examples, require_gold
from qafeatures.corpus.record import quote
from qafeatures.errors import UserError
from qafeatures.evaluation.predictions import read_predictions
from qafeatures.evaluation.squad import SCORINGS, AnswerScore, score_answer


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("gold", type=Path, help="a data file, in any format that training reads")
    parser.add_argument("a", type=Path, help="the reference: any file that `score` takes")
    parser.add_argument("b", type=Path, help="the predictions to compare with it")
    parser.add_argument(
        "--scoring",
        choices=SCORINGS,
        default="squad",
        help="unspaced compares characters in scripts such as Chinese (default: squad)",
    )


def run(args: argparse.Namespace) -> None:
    from qafeatures.evaluation.intervals import by_article, fixed_difference
    from qafeatures.evaluation.verdicts import ALPHA, FEW_ARTICLES

    examples = read_examples(args.gold)
    require_gold(examples, args.gold)
    if len(examples) < 2:
        raise UserError(f"{args.gold} has one question, and an interval needs more.")
    if unlabelled := [example.id for example in examples if lacks_gold(example)]:
        _note(
            "questions whose gold answers are missing or unreadable are scored as having none: "
            f"{len(unlabelled):,}, such as {quote(unlabelled[0])}."
        )
    sides = [_scores(examples, args.gold, path, args.scoring) for path in (args.a, args.b)]
    documents = [example.document for example in examples]
    articles = len(set(documents))
    result: dict[str, object] = {"questions": len(examples), "articles": articles}
    if articles == 1:
        _note("the questions are all on one article, so the interval holds for that one alone.")
    elif articles < FEW_ARTICLES:
        _note(f"the questions are on only {articles} articles, so the interval is rough.")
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


def _scores(examples: Sequence[Example], gold: Path, path: Path, scoring: str) -> list[AnswerScore]:
    answers = {key: found.answer for key, found in read_predictions(path).items()}
    ids = [str(example.id) for example in examples]
    if answers.keys().isdisjoint(ids):
        raise UserError(
            f"no prediction in {path} has an id from {gold}, such as {quote(ids[0])}. "
            "Predict from that file, with `allennlp predict --use-dataset-reader`."
        )
    if absent := [key for key in ids if answers.get(key) is None]:
        _note(
            f"questions with an error or no prediction in {path} count as wrong: "
            f"{len(absent):,}, such as {quote(absent[0])}."
        )
    return [score_answer(answers.get(str(one.id)), one.answer_texts, scoring) for one in examples]


def _note(text: str) -> None:
    print(f"note: {text}", file=sys.stderr)
