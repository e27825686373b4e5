"""Time `qafeatures.screen` and `find_errors` beside squad1's answering, and print Markdown."""

import argparse
import os
import tempfile
import time
from collections.abc import Callable
from functools import partial

import qafeatures
from qafeatures.corpus import Example, read_examples
from qafeatures.loading import import_spacy_alone
from scripts.benchmarks.measuring import Figures, Measurements

FEATURES = 30
#: Left out of the library, which leaves thirty that need nothing beyond the light install.
_LEFT_OUT = "noise synonym_match uncased_match in_noun_chunk stop_word in_entity noun_or_number"


def timed(work: Callable[[], object]) -> Figures:
    started = time.process_time()
    work()
    return {"seconds": time.process_time() - started}


def library() -> list[str]:
    import_spacy_alone()
    from qafeatures.features.finding import library_functions

    return [name for name in library_functions() if name not in _LEFT_OUT.split()][:FEATURES]


def prefix_match(letters: int) -> Callable:
    """A feature as a notebook would hold it. Another number of letters stands for an edit."""

    def feature(passage, question):
        asked = {word[:letters] for word in question.lowercase_words}
        return [word[:letters] in asked for word in passage.lowercase_words]

    return feature


def answer(examples: list[Example]) -> Figures:
    import_spacy_alone()
    reader = qafeatures.load("squad1", threads=1)
    return timed(lambda: list(reader.answer(examples)))


def screen(examples: list[Example], after_an_edit: bool = False) -> Figures:
    names = library()[1:]
    run = partial(qafeatures.screen, examples, "squad1", threads=1)
    if after_an_edit:
        run([prefix_match(3), *names])
    return timed(lambda: run([prefix_match(4), *names]))


def find_errors(examples: list[Example]) -> Figures:
    names = library()
    lines = list(qafeatures.load("squad1", threads=1).answer(examples))
    return timed(lambda: qafeatures.find_errors(examples, lines, features=names))


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/benchmark screen", description=__doc__)
    parser.add_argument("--dev", default="data/dev-v1.1.json")
    parser.add_argument("--questions", type=int, default=3000)
    args = parser.parse_args()
    examples = read_examples(args.dev)[: args.questions]
    jobs = {
        f"`squad1` answers {len(examples):,} questions": partial(answer, examples),
        f"{FEATURES} features on them, from nothing": partial(screen, examples),
        "Again in a new process, from the caches": partial(screen, examples),
        "Again in the same process, with one function edited": partial(screen, examples, True),
        f"`find_errors` with {FEATURES} features": partial(find_errors, examples),
    }
    with tempfile.TemporaryDirectory() as scratch:
        os.environ |= {"QAFEATURES_CACHE": scratch, "OMP_NUM_THREADS": "1"}
        taken = Measurements()
        taken.take(jobs)
    print("| Work | CPU seconds | Peak GB |\n|---|--:|--:|")
    for name in jobs:
        print(f"| {name} | {taken.median(name):.1f} | {taken.median(name, 'gb'):.2f} |")


if __name__ == "__main__":
    main()
