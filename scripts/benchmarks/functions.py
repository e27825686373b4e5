"""Time each Python function beside its command, on few and on many questions, and print Markdown.

Every timing has a new process and an empty cache. A function's leaves out starting Python and
reading the file, as in a notebook, and a command's includes both. The study trains four tiny
models and scores each on the questions. Its runs have processes of their own, whose memory is
not counted.
"""

import argparse
import json
import os
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import qafeatures
from qafeatures.corpus import Example, read_examples
from scripts.benchmarks.measuring import Figures, Job, Measurements
from scripts.benchmarks.reader_jobs import command, output_of
from scripts.benchmarks.samples import DEV, draw_passages, require_data

FEATURES = ["exact_match", "bigram_match", "best_sentence"]
QAFEATURES = [sys.executable, "-m", "qafeatures"]
STUDY = "training_config/studies/quickstart.jsonnet"
#: Training is cut to four batches, so that the time is mostly that of the study around it.
SHORT_RUNS = {"seeds": 2, "trainer.num_epochs": 1, "dataset_reader.max_instances": 128}


@dataclass(frozen=True)
class Paths:
    """The files of one timing."""

    data: Path
    lines: Path
    #: A new folder for the job to write.
    out: Path
    #: The folder that `run_study` wrote.
    study: Path


def run_study(rows: list, _: list, paths: Paths) -> object:
    held_out = {"test": rows}
    return qafeatures.run_study(
        STUDY, paths.out, held_out=held_out, overrides=SHORT_RUNS, jobs=1, threads=1
    )


#: Each job as a call on rows, output lines and `Paths`, and as a command on those paths.
JOBS: dict[str, tuple[Callable[[list, list, Paths], object], str]] = {
    "score": (lambda rows, lines, _: qafeatures.score(rows, lines), "score {data} {lines}"),
    "compare": (
        lambda rows, lines, _: qafeatures.compare(rows, lines, lines),
        "compare {data} {lines} {lines}",
    ),
    "find_errors": (
        lambda rows, lines, _: qafeatures.find_errors(rows, lines, features=FEATURES),
        "errors {data} {lines} -o {out} --features " + " ".join(FEATURES),
    ),
    "screen": (
        lambda rows, *_: qafeatures.screen(rows, "squad1", FEATURES, threads=1),
        "screen {data} -o {out} --model squad1 --threads 1 --features " + " ".join(FEATURES),
    ),
    "calibrate": (
        lambda rows, *_: qafeatures.adapt(rows, method="calibrate", threads=1),
        "adapt {data} -o {out} --method calibrate --threads 1",
    ),
    "correct": (
        lambda rows, *_: qafeatures.adapt(rows, method="correct", threads=1),
        "adapt {data} -o {out} --method correct --threads 1",
    ),
    "auto": (
        lambda rows, *_: qafeatures.adapt(rows, threads=1),
        "adapt {data} -o {out} --threads 1",
    ),
    "fine-tune": (
        lambda rows, *_: qafeatures.adapt(rows, method="fine-tune", threads=1),
        "adapt {data} -o {out} --method fine-tune --threads 1",
    ),
    "run_study": (run_study, "study " + STUDY + " -s {out} -o {overrides} --jobs 1 --threads 1"),
    "read_study": (lambda _, __, paths: qafeatures.read_study(paths.study), "report {study}"),
}


def row(example: Example) -> dict[str, object]:
    return {
        "id": example.id,
        "title": example.document,
        "context": example.passage,
        "question": example.question,
        "answers": list(example.answer_texts),
    }


def call(job: str, paths: Paths) -> Figures:
    files = paths.data, paths.lines
    rows, lines = (list(map(json.loads, path.read_text().splitlines())) for path in files)
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["QAFEATURES_CACHE"] = scratch
        start = time.perf_counter()
        repr(JOBS[job][0](rows, lines, paths))
        return {"seconds": time.perf_counter() - start}


def run(job: str, paths: Paths) -> Figures:
    overrides = json.dumps(SHORT_RUNS | {"held_out.test": str(paths.data)})
    words = [word.format(overrides=overrides, **vars(paths)) for word in JOBS[job][1].split()]
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["QAFEATURES_CACHE"] = scratch
        return command([*QAFEATURES, *words], "")


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/benchmark functions", description=__doc__)
    parser.add_argument("--data", default=DEV, help="labelled questions that squad1 never saw")
    parser.add_argument("--questions", type=int, nargs="+", default=[100, 10_000])
    quick = [job for job in JOBS if job not in ("auto", "fine-tune")]
    parser.add_argument("--jobs", nargs="+", choices=JOBS, default=quick)
    args = parser.parse_args()
    require_data(parser, args.data)
    if "read_study" in args.jobs and "run_study" not in args.jobs:
        parser.error("read_study reads what run_study writes, so give both")
    os.environ["OMP_NUM_THREADS"] = "1"
    examples, taken = read_examples(args.data), Measurements()

    print("| Job | Questions | Function, s | Command, s | Peak GB, function / command |")
    print("|---|--:|--:|--:|--:|")
    for count in args.questions:
        drawn = [each for passage in draw_passages(examples, count) for each in passage][:count]
        with tempfile.TemporaryDirectory() as folder:
            data, lines = Path(folder, "data.jsonl"), Path(folder, "lines.jsonl")
            data.write_text("".join(json.dumps(row(each)) + "\n" for each in drawn))
            ask = [*QAFEATURES, "ask", "--model=squad1", "--data", str(data)]
            needs_lines = any("{lines}" in JOBS[job][1] for job in args.jobs)
            lines.write_text(output_of(ask) if needs_lines else "")
            for job in sorted(args.jobs, key=list(JOBS).index):
                ways: dict[str, Job] = {}
                for way in (call, run):
                    out, study = (Path(folder, f"{x} {way.__name__}") for x in (job, "run_study"))
                    paths = Paths(data, lines, out, study)
                    ways[f"{job} {count} {way.__name__}"] = partial(way, job, paths)
                taken.take(ways)
                seconds = " | ".join(f"{taken.median(name):.1f}" for name in ways)
                memory = " / ".join(f"{taken.median(name, 'gb'):.2f}" for name in ways)
                print(f"| {job} | {len(drawn):,} | {seconds} | {memory} |", flush=True)


if __name__ == "__main__":
    main()
