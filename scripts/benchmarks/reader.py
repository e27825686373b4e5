"""Time the default reader beside DistilBERT in ONNX Runtime on SQuAD 1.1, and print Markdown."""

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
from qafeatures.files import cache_directory, file_hash
from qafeatures.models.encoders.source import encoder_folder
from qafeatures.runtime.manifest import read_manifest
from qafeatures.runtime.shipped import NAMES, reader_path
from scripts.benchmarks import distilbert, reader_jobs
from scripts.benchmarks.light_install import LightInstall
from scripts.benchmarks.measuring import Measurements
from scripts.benchmarks.reader_jobs import PASSAGE, QUESTION
from scripts.benchmarks.samples import DEV, draw_passages, require_data

Workloads = dict[str, list[Example]]

ASK = "`qafeatures ask`, with PyTorch installed"
ASK_LIGHT = "`qafeatures ask`, in the light install"
PREDICT = "`allennlp predict`, on the same model's archive"
LOAD_LONG = "`qafeatures.load()`, with PyTorch installed"
ASK_LONG = f"{ASK_LIGHT}, with its start"


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/benchmark reader", description=__doc__)
    parser.add_argument("--dev", default=DEV)
    size = parser.add_mutually_exclusive_group()
    size.add_argument("--questions", type=positive, default=1000, help="in the drawn passages")
    size.add_argument("--all", action="store_true", help="take every passage of --dev")
    parser.add_argument("--threads", type=positive, default=1, help="for each side")
    parser.add_argument("--rounds", type=positive, default=1, help="of the peer's slow pass")
    parser.add_argument("--starts", type=positive, default=3, help="of each command")
    parser.add_argument("--tokens", type=positive, default=100_000, help="in the long passage")
    parser.add_argument("--archive", help="the reader's archive, for `allennlp predict`")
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


def exported_peer() -> Path:
    """It is kept until the checkpoint, the code that exports it or ONNX Runtime changes."""
    checkpoint = encoder_folder(distilbert.NAME, download=True)
    key = f"{checkpoint.name[:12]}-{file_hash(distilbert.__file__)[:12]}-{onnxruntime.__version__}"
    folder = cache_directory() / "benchmark" / f"distilbert-{key}"
    if not folder.exists():
        print("Exporting DistilBERT, which is done only once ...", file=sys.stderr)
        distilbert.export(checkpoint, folder)
    return folder


def draw_workloads(examples: list[Example], questions: int) -> Workloads:
    passages, chance = draw_passages(examples, questions), random.Random(0)
    return {
        "Passages with all their questions": [each for group in passages for each in group],
        "One question a passage": [chance.choice(group) for group in passages],
    }


def long_passage(examples: list[Example], tokens: int) -> str:
    """The file's passages end to end, cut after this many of the reader's own tokens."""
    from qafeatures.text.tokenizer import PipelineTokenizer, Tokenizer

    name = read_manifest(reader_path(NAMES[0])).text.tokenizer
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
    starts = {ASK: ([sys.executable, "-m", "qafeatures", *asking], PASSAGE)}
    if light:
        starts[ASK_LIGHT] = light.command(*asking), PASSAGE
    if args.archive:
        request = json.dumps({"question": QUESTION, "passage": PASSAGE})
        starts[PREDICT] = [sys.executable, "-m", "allennlp", "predict", args.archive, "-"], request
    commands = {name: partial(reader_jobs.command, *each) for name, each in starts.items()}
    taken.take(commands, args.starts)

    load_ours = partial(reader_jobs.ours, args.threads)
    taken.take({LOAD_LONG: partial(reader_jobs.answer, load_ours, [Example("", long, QUESTION)])})
    if light:
        taken.take({ASK_LONG: partial(reader_jobs.command, light.command(*asking), long)})

    load_peer = partial(distilbert.DistilBert, exported_peer(), args.threads)
    for name, examples in workloads.items():
        ours = {name: partial(reader_jobs.answer, load_ours, examples)}
        peer = {f"{name}, peer": partial(reader_jobs.answer, load_peer, examples)}
        taken.take(ours)
        taken.take(peer | ours, args.rounds)
    return taken


def print_table(header: list[str], rows: list[list[str]]) -> None:
    rule = "|---|" + "--:|" * len(header[1:])
    first, *rest = (f"| {' | '.join(cells)} |" for cells in [header, *rows])
    print("", first, rule, *rest, sep="\n")


def report(args: argparse.Namespace, workloads: Workloads, taken: Measurements) -> None:
    from qafeatures.models.hardware import describe_device

    median, spread = taken.median, taken.spread
    print(f"{describe_device(-1)}; ONNX Runtime {onnxruntime.__version__}")
    rows = []
    for name, examples in workloads.items():
        sides = name, f"{name}, peer"
        rates = [f"{len(examples) / median(side):.1f}" for side in sides]
        ratio = f"{median(sides[1]) / median(name):.1f}"
        scores = " / ".join(f"{median(side, 'f1'):.1f}" for side in sides)
        rows.append([name, f"{len(examples):,}", *rates, ratio, scores])
    rates = ["Ours, a second", "DistilBERT, a second"]
    print_table(["Dev 1.1", "Questions", *rates, "Times as fast", "F1, ours / DistilBERT"], rows)

    def costs(name: str) -> list[str]:
        ran = name in taken.values
        return [name, spread(name), f"{median(name, 'gb'):.2f}"] if ran else [name, "not run", ""]

    def share(name: str) -> str:
        both = name in taken.values and PREDICT in taken.values
        return f"{median(name) / median(PREDICT):.0%}" if both else ""

    print_table(
        ["From a new process to one answer", "Seconds", "Peak GB", "Share of `predict`'s time"],
        [[*costs(name), share(name)] for name in (ASK, ASK_LIGHT, PREDICT)],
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
        print(f"- The light install takes {light.size_gb():.2f} GB, with its vectors.")
    print(f"- The benchmark took {(time.perf_counter() - start) / 60:.1f} minutes.")


if __name__ == "__main__":
    main()
