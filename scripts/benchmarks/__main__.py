"""Time qafeatures beside its peers on real SQuAD 1.1, and print the results as Markdown."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import torch
from allennlp.common.params import with_overrides

from qafeatures.corpus import read_examples
from qafeatures.models.hardware import describe_device, has_native_bf16
from scripts.benchmarks import jobs
from scripts.benchmarks.measuring import HEADER, Measurements
from scripts.benchmarks.peers import DISTILBERT as TRANSFORMER
from scripts.benchmarks.samples import draw, parse_with_data, write_squad
from scripts.benchmarks.systems import FEATURES, Setting, ours, peer


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="scripts/benchmark",
        description=__doc__,
        epilog="`scripts/benchmark reader` times the shipped reader, and "
        "`scripts/benchmark encoder` an encoder.",
    )
    parser.add_argument("--vectors", default="spacy:en_core_web_lg")
    parser.add_argument("--archive", help=f"a trained model, to set beside {TRANSFORMER}")
    parser.add_argument("--questions", type=int, default=2000, help="in the timed epoch")
    parser.add_argument("--rounds", type=int, default=1, help="of the peer's slow epoch")
    return parse_with_data(parser)


def measure(args: argparse.Namespace, scratch: Path) -> Measurements:
    device, taken = args.cuda_device, Measurements(preload=[jobs.__name__])
    samples = (
        draw(args.train, scratch / "train.json", args.questions),
        draw(args.dev, scratch / "dev.json", args.questions // 8),
    )
    setting = Setting(args.train, args.dev, *samples, args.vectors, device)
    baseline, stock = ours(setting), peer(setting)
    native = has_native_bf16(torch.device("cpu" if device < 0 else device))
    taken.take({"smith peak": partial(jobs.matrix_peak, device, torch.float32)})

    taken.take({"tagging": partial(jobs.read, ours(setting, FEATURES), setting.train_sample)})
    training = {
        "smith": partial(jobs.train, baseline, count_work=True),
        "seo": partial(jobs.train, ours(setting, form="seo", null_token=False)),
    }
    if native:
        taken.take({"bf16 peak": partial(jobs.matrix_peak, device, torch.bfloat16)})
        training["bf16"] = partial(jobs.train, ours(setting, precision="bf16"))
    taken.take(training)
    taken.take({"peer": partial(jobs.train, stock)} | training, args.rounds)
    taken.take({"unmasked": partial(jobs.train, peer(setting, mask_lstms=False))})
    close = {"no features": baseline, "features": ours(setting, FEATURES)}
    twice = {name: with_overrides(each, {"trainer.num_epochs": 2}) for name, each in close.items()}
    taken.take_in_turns({name: partial(jobs.train_in_turns, each) for name, each in twice.items()})

    examples = read_examples(args.train)
    whole, tenth = str(scratch / "whole.json"), str(scratch / "tenth.json")
    write_squad(Path(whole), examples)
    write_squad(Path(tenth), examples[: len(examples) // 10])
    read = partial(jobs.read, baseline, cache=str(scratch / "second cache"))
    taken.take({"cold": partial(read, whole), "stock read": partial(jobs.read, stock, whole)})
    warm = {"warm": partial(read, whole, feed=True), "tenth": partial(read, tenth)}
    taken.take(warm, 3)
    small = baseline | {
        "train_data_path": draw(samples[0], scratch / "small.json", args.questions // 10),
        "validation_data_path": draw(samples[1], scratch / "small-dev.json", args.questions // 80),
    }
    taken.take({"small epoch": partial(jobs.train, small)})

    predictors = {"predict": baseline, "stock predict": stock}
    if native:
        predictors["bf16 predict"] = ours(setting, precision="bf16")
    predicting = {
        name: partial(jobs.predict, config, setting.dev_sample)
        for name, config in predictors.items()
    }
    taken.take(predicting, 3)
    if args.archive:
        trained = {
            "trained": partial(jobs.predict_trained, args.archive, setting.dev_sample, device),
            "transformer": partial(
                jobs.predict_transformer, TRANSFORMER, setting.dev_sample, device
            ),
        }
        taken.take(trained)
    return taken


def start_up(*command: str, request: str = "") -> float:
    start = time.perf_counter()
    subprocess.run(
        [sys.executable, "-m", *command], input=request.encode(), capture_output=True, check=True
    )
    return time.perf_counter() - start


def report(args: argparse.Namespace, taken: Measurements) -> None:
    median, spread = taken.median, taken.spread
    print(f"{describe_device(args.cuda_device)}; torch {torch.__version__}\n")
    print(HEADER)
    for work, name, other in [
        ("Training Smith's baseline, fp32", "smith", "peer"),
        ("The same in bf16", "bf16", "peer"),
        ("Training Seo's form, fp32", "seo", "peer"),
        ("Smith's baseline; the peer with `mask_lstms: false`", "smith", "unmasked"),
        ("Match and POS features on; the peer is our baseline", "features", "no features"),
        ("Reading and indexing the training file, warm cache", "warm", "stock read"),
        ("The same, cold cache", "cold", "stock read"),
        ("Batched prediction, fp32", "predict", "stock predict"),
        ("The same in bf16", "bf16 predict", "stock predict"),
        ("Prediction by the trained model; the peer is DistilBERT", "trained", "transformer"),
    ]:
        print(
            taken.row(work, name, other) if name in taken.values else f"| {work} | not run | | | |"
        )

    notes = []
    for precision, name in (("fp32", "smith"), ("bf16", "bf16")):
        if name in taken.values:
            rate, peak = median("smith", "gflop") / median(name), median(f"{name} peak", "gflops")
            notes.append(
                f"Training in {precision}: {args.questions / median(name):.0f} examples a second, "
                f"or {rate:.0f} GFLOP/s: {rate / peak:.0%} of the matrix-product peak, {peak:.0f}."
            )
    notes += [
        f"The loader pads {median('warm', 'fed_per_second'):,.0f} examples a second on one core.",
        f"The epoch's questions, read cold with tags and lemmas: {median('tagging'):.0f} s.",
        f"One question: {spread('predict', 'latency_ms')} ms; "
        f"the peer, {spread('stock predict', 'latency_ms')} ms.",
        f"`qafeatures --help`: {start_up('qafeatures', '--help'):.1f} s.",
    ]
    for work, *sizes in (("Reading", "tenth", "warm"), ("An epoch", "small epoch", "smith")):
        costs = (f"{median(size):.1f} s and {median(size, 'gb'):.1f} GB" for size in sizes)
        notes.append(f"{work}, with a tenth of the data and with all: {'; '.join(costs)}.")
    if args.archive:
        request = '{"passage": "It opened in 1914.", "question": "When did it open?"}'
        seconds = start_up("allennlp", "predict", args.archive, "-", request=request)
        notes += [
            f"`allennlp predict`, to start, load the archive and answer once: {seconds:.0f} s.",
            f"F1 on the {args.questions // 8} dev questions: ours {median('trained', 'f1'):.1f}, "
            f"DistilBERT {median('transformer', 'f1'):.1f}.",
        ]
    print("", *(f"- {note}" for note in notes), sep="\n")


def main() -> None:
    args, start = parse_arguments(), time.perf_counter()
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["QAFEATURES_CACHE"] = scratch
        report(args, measure(args, Path(scratch)))
    print(f"- The benchmark took {(time.perf_counter() - start) / 60:.0f} minutes.")


if __name__ == "__main__":
    main()
