"""Time the default reader on whole articles and on a large folder, and print Markdown."""

import argparse
import os
import random
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from functools import partial
from itertools import cycle
from pathlib import Path

import qafeatures
from qafeatures.adaptation.calibrating import in_its_document
from qafeatures.corpus import Example, read_examples
from qafeatures.corpus.splitting import SMITH_DEV_ARTICLES
from qafeatures.runtime.documents.index import LastIndex, best_hits
from scripts.benchmarks import reader_jobs
from scripts.benchmarks.measuring import Figures, Measurements
from scripts.benchmarks.peers import Peer, exported_peer
from scripts.benchmarks.samples import DEV, require_data

FILE_CHARACTERS = 5000


def ours(whole: bool) -> reader_jobs.Answering:
    """A call for each question, so that none gains from another's index or tokens."""
    reader = qafeatures.load(threads=1)

    def answer(question: str, text: str) -> str:
        reader(reader_jobs.QUESTION, "Ivo")  # it remembers its last passage
        return reader(question, text, threshold=1, whole=whole)["answer"]

    return lambda questions, texts: list(map(answer, questions, texts))


def peer(folder: Path) -> reader_jobs.Answering:
    """DistilBERT's best span by its summed logits, in the passages that our ranking picks."""
    model = Peer(folder, 1)

    def answer(question: str, text: str) -> str:
        with closing(LastIndex()) as index_of:
            hits = best_hits(question, [index_of(text)])
        return max(model.scored_answer(question, hit.passage.text) for hit in hits)[1]

    return lambda questions, texts: list(map(answer, questions, texts))


def write_folder(folder: Path, examples: list[Example], files: int) -> None:
    """The passages in turn, again and again, so a word is in more files than it really would be."""
    passages = cycle(dict.fromkeys(example.passage for example in examples))
    for number in range(files):
        text = ""
        while len(text) < FILE_CHARACTERS - 400:
            text += f"{next(passages)} ({number})\n\n"
        path = folder / str(number // 100) / f"{number}.txt"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")


def search_folder(folder: Path, examples: list[Example]) -> Figures:
    reader, one = qafeatures.load(threads=1), folder / "0" / "0.txt"
    reader.search(examples[0].question, one)

    def seconds(source: Path, example: Example) -> float:
        start = time.perf_counter()
        reader.search(example.question, source)
        return time.perf_counter() - start

    figures = {"first": seconds(folder, examples[0])}
    for name, source in (("folder", folder), ("file", one)):
        figures[name] = statistics.median(seconds(source, example) for example in examples[:30])
    return figures


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/benchmark documents", description=__doc__)
    parser.add_argument("--dev", default=DEV)
    parser.add_argument("--questions", type=int, default=200, help="on whole articles")
    parser.add_argument("--files", type=int, default=10_000, help="of about 5 kB each")
    parser.add_argument("--no-peer", action="store_true", help="leave DistilBERT out")
    args = parser.parse_args()
    require_data(parser, args.dev)
    return args


def main() -> None:
    args, taken = parse_arguments(), Measurements()
    os.environ |= {"OMP_NUM_THREADS": "1", "TOKENIZERS_PARALLELISM": "false"}
    examples = read_examples(args.dev)
    unseen = [example for example in examples if example.document not in SMITH_DEV_ARTICLES]
    asked = in_its_document(random.Random(0).sample(unseen, args.questions), unseen)
    systems: dict[str, Callable[[], reader_jobs.Answering]] = {
        "Searched, the default": partial(ours, False),
        "Read whole": partial(ours, True),
    }
    if not args.no_peer:
        folder = exported_peer("DistilBERT")
        systems["int8 DistilBERT, on the same five passages"] = partial(peer, folder)
    taken.take({name: partial(reader_jobs.answer, load, asked) for name, load in systems.items()})
    print(f"| {args.questions} questions on their whole article | F1 | ms each |\n|---|--:|--:|")
    for name in systems:
        each = 1000 * taken.median(name) / len(asked)
        print(f"| {name} | {taken.median(name, 'f1'):.1f} | {each:.0f} |")

    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "folder")
        write_folder(folder, examples, args.files)
        size = sum(path.stat().st_size for path in folder.rglob("*.txt")) / 1e6
        ask = [sys.executable, "-m", "qafeatures", "ask", asked[0].question, "--threads=1"]
        cache = str(Path(scratch, "cache"))
        taken.take({"python": partial(in_cache, cache, search_folder, folder, asked)})
        for name, path in (("folder", folder), ("file", folder / "0" / "0.txt")):
            job = partial(in_cache, cache, reader_jobs.command, [*ask, f"--file={path}"], "")
            taken.take({name: job}, 3)
    python = partial(taken.median, "python")
    print(f"\n| {args.files:,} files, {size:.0f} MB | Seconds | One file, seconds |\n|---|--:|--:|")
    print(f"| The first question, at a peak of {python('gb'):.2f} GB | {python('first'):.1f} | |")
    print(f"| A later one, by `ask` | {taken.median('folder'):.2f} | {taken.median('file'):.2f} |")
    print(f"| A later one, from Python | {python('folder'):.3f} | {python('file'):.3f} |")


def in_cache(cache: str, job: Callable[..., Figures], *arguments: object) -> Figures:
    """The folder's index must not outlive the benchmark."""
    os.environ["QAFEATURES_CACHE"] = cache
    return job(*arguments)


if __name__ == "__main__":
    main()
