"""Time each Python function beside its command, on few and on many questions, and print Markdown.

Every timing has a new process and an empty cache. A function's leaves out starting Python and
reading the file, as in a notebook, and a command's includes both.
"""

import argparse
import json
import os
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import qafeatures
from qafeatures.corpus import Example, read_examples
from scripts.benchmarks.measuring import Figures, Measurements
from scripts.benchmarks.reader_jobs import command, output_of
from scripts.benchmarks.samples import DEV, draw_passages, require_data

FEATURES = ["exact_match", "bigram_match", "best_sentence"]
QAFEATURES = [sys.executable, "-m", "qafeatures"]

#: Each job as a call on rows and output lines, and as a command on DATA and LINES that writes OUT.
JOBS: dict[str, tuple[Callable[[list, list], object], str]] = {
    "score": (lambda rows, lines: qafeatures.score(rows, lines), "score DATA LINES"),
    "compare": (
        lambda rows, lines: qafeatures.compare(rows, lines, lines),
        "compare DATA LINES LINES",
    ),
    "find_errors": (
        lambda rows, lines: qafeatures.find_errors(rows, lines, features=FEATURES),
        f"errors DATA LINES -o OUT --features {' '.join(FEATURES)}",
    ),
    "screen": (
        lambda rows, _: qafeatures.screen(rows, "squad1", FEATURES, threads=1),
        f"screen DATA -o OUT --model squad1 --threads 1 --features {' '.join(FEATURES)}",
    ),
    "calibrate": (
        lambda rows, _: qafeatures.adapt(rows, method="calibrate", threads=1),
        "adapt DATA -o OUT --method calibrate --threads 1",
    ),
    "fine-tune": (
        lambda rows, _: qafeatures.adapt(rows, method="fine-tune", threads=1),
        "adapt DATA -o OUT --method fine-tune --threads 1",
    ),
}


def row(example: Example) -> dict[str, object]:
    return {
        "id": example.id,
        "title": example.document,
        "context": example.passage,
        "question": example.question,
        "answers": list(example.answer_texts),
    }


def call(job: str, data: Path, lines: Path) -> Figures:
    tables = [list(map(json.loads, path.read_text().splitlines())) for path in (data, lines)]
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["QAFEATURES_CACHE"] = scratch
        start = time.perf_counter()
        repr(JOBS[job][0](*tables))
        return {"seconds": time.perf_counter() - start}


def run(job: str, data: Path, lines: Path) -> Figures:
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["QAFEATURES_CACHE"] = scratch
        paths = {"DATA": str(data), "LINES": str(lines), "OUT": f"{scratch}/out"}
        return command([*QAFEATURES, *(paths.get(word, word) for word in JOBS[job][1].split())], "")


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/benchmark functions", description=__doc__)
    parser.add_argument("--data", default=DEV, help="labelled questions that squad1 never saw")
    parser.add_argument("--questions", type=int, nargs="+", default=[100, 10_000])
    quick = [job for job in JOBS if job != "fine-tune"]
    parser.add_argument("--jobs", nargs="+", choices=JOBS, default=quick)
    args = parser.parse_args()
    require_data(parser, args.data)
    os.environ["OMP_NUM_THREADS"] = "1"
    examples, taken = read_examples(args.data), Measurements()

    print("| Job | Questions | Function, s | Command, s | Peak GB, function / command |")
    print("|---|--:|--:|--:|--:|")
    for count in args.questions:
        drawn = [each for passage in draw_passages(examples, count) for each in passage][:count]
        with tempfile.TemporaryDirectory() as folder:
            data, lines = Path(folder, "data.jsonl"), Path(folder, "lines.jsonl")
            data.write_text("".join(json.dumps(row(each)) + "\n" for each in drawn))
            lines.write_text(output_of([*QAFEATURES, "ask", "--data", str(data)]))
            for job in args.jobs:
                ways = {f"{job} {count} {way.__name__}": way for way in (call, run)}
                taken.take({name: partial(way, job, data, lines) for name, way in ways.items()})
                seconds = " | ".join(f"{taken.median(name):.1f}" for name in ways)
                memory = " / ".join(f"{taken.median(name, 'gb'):.2f}" for name in ways)
                print(f"| {job} | {len(drawn):,} | {seconds} | {memory} |", flush=True)


if __name__ == "__main__":
    main()
