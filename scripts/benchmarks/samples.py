"""The data that the benchmarks are given, and the samples that they draw from it."""

import argparse
import json
import random
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from qafeatures.corpus import Example, read_examples
from qafeatures.evaluation.squad import score_answer

DEV = "data/dev-v1.1.json"


def parse_with_data(parser: argparse.ArgumentParser) -> argparse.Namespace:
    """Adds the options that the benchmarks of training have."""
    import torch  # here, since the reader's benchmark must not hold it in memory

    parser.add_argument("--train", default="data/train-v1.1.json")
    parser.add_argument("--dev", default=DEV)
    parser.add_argument("--cuda-device", type=int, default=0 if torch.cuda.is_available() else -1)
    args = parser.parse_args()
    require_data(parser, args.train, args.dev)
    return args


def require_data(parser: argparse.ArgumentParser, *paths: str) -> None:
    for path in paths:
        if not Path(path).exists():
            parser.exit(1, f"error: {path} is missing. Run `qafeatures download squad1`.\n")


def write_squad(target: Path, examples: list[Example]) -> None:
    """In the official layout, which is all that the stock reader takes."""
    questions: dict[str, list[dict]] = {}
    for example in examples:
        start, end = example.label or (0, 0)
        texts = [example.passage[start:end], *example.answer_texts[1:]]
        answers = [{"text": text, "answer_start": example.passage.find(text)} for text in texts]
        answers[0]["answer_start"] = start
        question = {"id": example.id, "question": example.question, "answers": answers}
        questions.setdefault(example.passage, []).append(question)
    paragraphs = [{"context": passage, "qas": qas} for passage, qas in questions.items()]
    target.write_text(json.dumps({"data": [{"title": "all", "paragraphs": paragraphs}]}))


def draw(source: str, target: Path, count: int) -> str:
    """Questions from all over the file, in no order, so that few share a passage."""
    write_squad(target, random.Random(0).sample(read_examples(source), count))
    return str(target)


def draw_passages(examples: list[Example], questions: int) -> list[list[Example]]:
    """Passages from all over the file, each with all its questions, until there are enough."""
    by_passage = defaultdict(list)
    for example in examples:
        by_passage[example.passage].append(example)
    drawn, total = [], 0
    for group in random.Random(0).sample(list(by_passage.values()), len(by_passage)):
        if total >= questions:
            break
        drawn.append(group)
        total += len(group)
    return drawn


def mean_f1(answers: Iterable[str], examples: list[Example]) -> float:
    pairs = zip(answers, examples, strict=True)
    total = sum(score_answer(answer, example.answer_texts).f1 for answer, example in pairs)
    return 100 * total / len(examples)
