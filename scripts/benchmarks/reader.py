"""Time the shipped readers beside their peers in ONNX Runtime on SQuAD 1.1, and print Markdown."""

import argparse
import json
import os
import random
import sys
import time
from functools import partial
from pathlib import Path

import onnxruntime

from qafeatures.corpus import Example, read_examples
from qafeatures.runtime.manifest import read_manifest
from qafeatures.runtime.shipped import DEFAULT, reader_path
from scripts.benchmarks import reader_jobs
from scripts.benchmarks.light_install import LightInstall
from scripts.benchmarks.measuring import Measurements
from scripts.benchmarks.peers import PEERS, Peer, exported_peer
from scripts.benchmarks.reader_jobs import PASSAGE, QUESTION
from scripts.benchmarks.samples import DEV, draw_passages, require_data

Workloads = dict[str, list[Example]]

OURS = ("squad1-plus", "squad1")
ASK_SMALL = "`qafeatures ask --model squad1`"
ASK = "`qafeatures ask`, with PyTorch installed"
ASK_LIGHT = "`qafeatures ask`, in the light install"
PREDICT = "`allennlp predict`, on squad1's archive"
LOAD_LONG = "`qafeatures.load()`, with PyTorch installed"
ASK_LONG = f"{ASK_LIGHT}, with its start"


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/benchmark reader", description=__doc__)
    parser.add_argument("--dev", default=DEV)
    size = parser.add_mutually_exclusive_group()
    size.add_argument("--questions", type=positive, default=1000, help="in the drawn passages")
    size.add_argument("--all", action="store_true", help="take every passage of --dev")
    parser.add_argument("--threads", type=positive, default=1, help="for each side")
    parser.add_argument("--rounds", type=positive, default=1, help="of each reader's pass")
    parser.add_argument("--starts", type=positive, default=3, help="of each command")
    parser.add_argument("--tokens", type=positive, default=100_000, help="in the long passage")
    parser.add_argument("--archive", help="squad1's archive, for `allennlp predict`")
    parser.add_argument("--light-python", help="the Python of a venv with no PyTorch")
    args = parser.parse_args()
    require_data(parser, args.dev)
    for path in filter(None, (args.archive, args.light_python)):
        if not Path(path).exists():
            parser.exit(1, f"error: {path} is missing. Check the path.\n")
    return args


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def draw_workloads(examples: list[Example], questions: int) -> Workloads:
    passages, chance = draw_passages(examples, questions), random.Random(0)
    return {
        "Passages with all their questions": [each for group in passages for each in group],
        "One question a passage": [chance.choice(group) for group in passages],
    }


def long_passage(examples: list[Example], tokens: int) -> str:
    """The file's passages end to end, cut after this many of the reader's own tokens."""
    from qafeatures.text.tokenizer import PipelineTokenizer, Tokenizer

    name = read_manifest(reader_path(DEFAULT)).text.tokenizer
    tokenize = PipelineTokenizer(name) if name else Tokenizer()
    text = "\n\n".join(dict.fromkeys(example.passage for example in examples))
    offsets = tokenize(text[: 10 * tokens])
    if len(offsets) < tokens:
        raise SystemExit(f"error: --dev gives only {len(offsets):,} tokens. Lower --tokens.")
    return text[: offsets[tokens - 1, 1]]


def measure(
    args: argparse.Namespace, workloads: Workloads, long: str, light: LightInstall | None
) -> Measurements:
    taken, asking = Measurements(), ["ask", QUESTION, "--threads", str(args.threads)]
    ask = [sys.executable, "-m", "qafeatures", *asking]
    starts = {ASK: (ask, PASSAGE), ASK_SMALL: ([*ask, "--model=squad1"], PASSAGE)}
    if light:
        starts[ASK_LIGHT] = light.command(*asking), PASSAGE
    if args.archive:
        request = json.dumps({"question": QUESTION, "passage": PASSAGE})
        starts[PREDICT] = [sys.executable, "-m", "allennlp", "predict", args.archive, "-"], request
    commands = {name: partial(reader_jobs.command, *each) for name, each in starts.items()}
    taken.take(commands, args.starts)

    load_ours = partial(reader_jobs.ours, DEFAULT, args.threads)
    taken.take({LOAD_LONG: partial(reader_jobs.answer, load_ours, [Example("", long, QUESTION)])})
    if light:
        taken.take({ASK_LONG: partial(reader_jobs.command, light.command(*asking), long)})

    loads = {name: partial(reader_jobs.ours, name, args.threads) for name in OURS}
    loads |= {name: partial(Peer, exported_peer(name), args.threads) for name in PEERS}
    for work, examples in workloads.items():
        jobs = {f"{work}, {x}": partial(reader_jobs.answer, loads[x], examples) for x in loads}
        taken.take(jobs, args.rounds)
    return taken


def print_table(header: list[str], rows: list[list[str]]) -> None:
    rule = "|---|" + "--:|" * len(header[1:])
    first, *rest = (f"| {' | '.join(cells)} |" for cells in [header, *rows])
    print("", first, rule, *rest, sep="\n")


def report(args: argparse.Namespace, workloads: Workloads, taken: Measurements) -> None:
    from qafeatures.models.hardware import describe_device

    median, spread = taken.median, taken.spread
    print(f"{describe_device(-1)}; ONNX Runtime {onnxruntime.__version__}")
    for work, examples in workloads.items():
        rows = []
        for name in (*OURS, *PEERS):
            seconds, f1 = median(f"{work}, {name}"), median(f"{work}, {name}", "f1")
            lead = median(f"{work}, DistilBERT") / seconds
            rows.append([name, f"{f1:.1f}", f"{len(examples) / seconds:.1f}", f"{lead:.1f}"])
        title = f"{work}: {len(examples):,} questions"
        print_table([title, "F1", "A second", "Times as fast as DistilBERT"], rows)

    def costs(name: str) -> list[str]:
        ran = name in taken.values
        return [name, spread(name), f"{median(name, 'gb'):.2f}"] if ran else [name, "not run", ""]

    def share(name: str) -> str:
        both = name in taken.values and PREDICT in taken.values
        return f"{median(name) / median(PREDICT):.0%}" if both else ""

    print_table(
        ["From a new process to one answer", "Seconds", "Peak GB", "Share of `predict`'s time"],
        [[*costs(name), share(name)] for name in (ASK, ASK_LIGHT, ASK_SMALL, PREDICT)],
    )
    print_table(
        [f"One passage of {args.tokens:,} tokens", "Seconds", "Peak GB"],
        [costs(LOAD_LONG), costs(ASK_LONG)],
    )


def main() -> None:
    args, start = parse_arguments(), time.perf_counter()
    os.environ["OMP_NUM_THREADS"] = str(args.threads)
    os.environ["TOKENIZERS_PARALLELISM"] = "false"
    light = LightInstall(args.light_python) if args.light_python else None
    examples = read_examples(args.dev)
    workloads = draw_workloads(examples, len(examples) if args.all else args.questions)
    report(args, workloads, measure(args, workloads, long_passage(examples, args.tokens), light))
    print()
    if light:
        print(f"- The light install takes {light.size_gb():.2f} GB.")
    print(f"- The benchmark took {(time.perf_counter() - start) / 60:.1f} minutes.")


if __name__ == "__main__":
    main()
