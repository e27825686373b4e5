"""The data that the benchmarks are given, and the samples that they draw from it."""

import argparse
import json
import random
from pathlib import Path

import torch

from qafeatures.corpus import Example, read_examples


def parse_with_data(parser: argparse.ArgumentParser) -> argparse.Namespace:
    """Adds the options that every benchmark has."""
    parser.add_argument("--train", default="data/train-v1.1.json")
    parser.add_argument("--dev", default="data/dev-v1.1.json")
    parser.add_argument("--cuda-device", type=int, default=0 if torch.cuda.is_available() else -1)
    args = parser.parse_args()
    for path in (args.train, args.dev):
        if not Path(path).exists():
            parser.exit(1, f"error: {path} is missing. Run `qafeatures download squad1`.\n")
    return args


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
