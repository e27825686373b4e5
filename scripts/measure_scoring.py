"""The CPU time of `score` and `compare`, on 100 and 10,000 questions in each form that they take.

python scripts/measure_scoring.py data/dev-v2.0.json
"""

import json
import random
import sys
import tempfile
import time
import timeit
from functools import partial
from pathlib import Path

import pandas as pd

import qafeatures
from qafeatures.corpus import Data, Example, read_examples


def row(example: Example) -> dict[str, object]:
    texts = list(example.answer_texts)
    return {
        "id": example.id,
        "title": example.document,
        "context": example.passage,
        "question": example.question,
        "answers": {"text": texts, "answer_start": [example.passage.find(text) for text in texts]},
    }


def line(example: Example, chance: random.Random) -> dict[str, object]:
    """A made-up model's output, which is right for about half of the answerable questions."""
    answer = chance.choice([example.passage[:20], *example.answer_texts[:1]])
    probabilities = {key: chance.random() for key in ("confidence", "no_answer_probability")}
    return {"id": example.id, "answer": answer, **probabilities}


def report(form: str, gold: Data, lines: Data) -> None:
    least = partial(timeit.repeat, timer=time.process_time, repeat=3, number=1)
    scoring = min(least(lambda: qafeatures.score(gold, lines).measures))
    comparing = min(least(lambda: qafeatures.compare(gold, lines, lines).rows))
    print(f"  {form:<10} score {scoring:.3f} s, compare {comparing:.3f} s")


def main() -> None:
    examples, chance = read_examples(sys.argv[1]), random.Random(0)
    for size in (100, 10_000):
        asked = examples[:size]
        tables = [row(each) for each in asked], [line(each, chance) for each in asked]
        print(f"{len(asked):,} questions")
        with tempfile.TemporaryDirectory() as folder:
            paths = Path(folder, "gold.jsonl"), Path(folder, "answers.jsonl")
            for path, table in zip(paths, tables, strict=True):
                path.write_text("\n".join(map(json.dumps, table)))
            report("path", *paths)
        report("list", *tables)
        report("DataFrame", *map(pd.DataFrame, tables))


if __name__ == "__main__":
    main()
