"""Time `qafeatures.adapt` beside squad1's answering, on one core, and print Markdown."""

import argparse
import os
import random
import time
from functools import partial

import qafeatures
from qafeatures.corpus import Example, read_examples
from scripts.benchmarks.measuring import Figures, Measurements

_ANSWERING = "answering"


def work(examples: list[Example], method: str) -> Figures:
    """The time leaves out loading the reader, and includes importing what the method needs."""
    reader = qafeatures.load("squad1", threads=1)
    started = time.process_time()
    if method == _ANSWERING:
        list(reader.answer(examples))
    else:
        qafeatures.adapt(examples, reader, method=method, threads=1)
    return {"seconds": time.process_time() - started}


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/benchmark adapt", description=__doc__)
    parser.add_argument("--data", default="data/dev-v1.1.json", help="any labelled file")
    parser.add_argument("--questions", type=int, nargs="+", default=[100, 1000])
    parser.add_argument("--methods", nargs="+", default=["calibrate", "auto"])
    args = parser.parse_args()
    examples = read_examples(args.data)
    os.environ["OMP_NUM_THREADS"] = "1"
    jobs = {
        f"{count:,} | {method}": partial(work, random.Random(0).sample(examples, count), method)
        for count in args.questions
        for method in (_ANSWERING, *args.methods)
    }
    taken = Measurements()
    taken.take(jobs)
    print("| Questions | Work | CPU seconds | Peak GB |\n|--:|---|--:|--:|")
    for name in jobs:
        print(f"| {name} | {taken.median(name):.1f} | {taken.median(name, 'gb'):.2f} |")


if __name__ == "__main__":
    main()
