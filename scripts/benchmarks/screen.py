"""Time `qafeatures screen` beside squad1's answering, on one core, and print Markdown."""

import argparse
import os
import tempfile
import time
from dataclasses import replace
from functools import partial
from pathlib import Path

from qafeatures.corpus import Example, read_examples
from qafeatures.loading import import_spacy_alone, load_reader
from scripts.benchmarks.measuring import Figures, Measurements

FEATURES = 30
#: Left out of the library, which leaves thirty that need nothing beyond the light install.
_LEFT_OUT = "noise synonym_match uncased_match in_noun_chunk stop_word in_entity noun_or_number"


def answer(examples: list[Example]) -> Figures:
    import_spacy_alone()
    reader = load_reader("squad1", threads=1)
    started = time.process_time()
    list(reader.answer(examples))
    return {"seconds": time.process_time() - started}


def screen(examples: list[Example], copies: int, folder: Path) -> Figures:
    """Copies differ in trailing spaces, so each is held apart, but tagged from the cache."""
    import_spacy_alone()
    import numpy as np

    from qafeatures.features.finding import library_functions
    from qafeatures.screening import models, report
    from qafeatures.screening.candidates import Candidates
    from qafeatures.screening.screen import run_screen

    names = [name for name in library_functions() if name not in _LEFT_OUT.split()][:FEATURES]
    reader = load_reader("squad1", threads=1)
    started = time.process_time()
    model = models.ask_reader("squad1", reader, examples, Path(), folder)
    arrays = (np.concatenate([each] * copies) for each in vars(model.candidates).values())
    model = replace(model, candidates=Candidates(*arrays))
    examples = [
        replace(each, passage=each.passage + " " * copy, question=each.question + " " * copy)
        for copy in range(copies)
        for each in examples
    ]
    result = run_screen(examples, [model], names)
    report.write_report(result, Path("benchmark"), folder)
    return {"seconds": time.process_time() - started, "features": len(names)}


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/benchmark screen", description=__doc__)
    parser.add_argument("--dev", default="data/dev-v1.1.json")
    parser.add_argument("--questions", type=int, default=3000)
    parser.add_argument("--copies", type=int, default=10, help="of them, for the large screen")
    args = parser.parse_args()
    examples = read_examples(args.dev)[: args.questions]
    count = len(examples)
    with tempfile.TemporaryDirectory() as scratch:
        os.environ |= {"QAFEATURES_CACHE": scratch, "OMP_NUM_THREADS": "1"}
        run = partial(screen, examples, folder=Path(scratch))
        jobs = {
            f"`squad1` answers {count:,} questions": partial(answer, examples),
            f"{FEATURES} features, from nothing": partial(run, 1),
            "Again, from kept candidates and annotations": partial(run, 1),
        }
        if args.copies > 1:
            jobs[f"The same on {count * args.copies:,} questions"] = partial(run, args.copies)
        taken = Measurements()
        taken.take(jobs)
    print("| Work | CPU seconds | Peak GB |\n|---|--:|--:|")
    for name in jobs:
        print(f"| {name} | {taken.median(name):.0f} | {taken.median(name, 'gb'):.2f} |")


if __name__ == "__main__":
    main()
