"""Time the encoder beside a plain transformers loop on SQuAD 1.1, and print Markdown."""

import argparse
import os
import tempfile
import time
from functools import partial
from pathlib import Path
from typing import Any

import torch

from qafeatures.models.encoders.source import encoder_folder
from qafeatures.models.hardware import describe_device, has_native_bf16
from scripts.benchmarks import encoder_jobs, jobs
from scripts.benchmarks.measuring import HEADER, Measurements
from scripts.benchmarks.samples import draw, parse_with_data
from scripts.benchmarks.systems import FEATURES, shipped


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/benchmark encoder", description=__doc__)
    parser.add_argument("--name", default="cross-encoder/ms-marco-MiniLM-L6-v2")
    parser.add_argument("--questions", type=int, default=128, help="in each timing")
    return parse_with_data(parser)


def measure(args: argparse.Namespace, scratch: Path) -> Measurements:
    train = draw(args.train, scratch / "train.json", args.questions)
    dev = draw(args.dev, scratch / "dev.json", args.questions)

    def config(precision: str, features: str = "{}", **more: Any) -> jobs.Config:
        overrides = {
            "train_data_path": train,
            "validation_data_path": None,
            "model.encoder.name": args.name,
            "model.precision": precision,
            "trainer.cuda_device": args.cuda_device,
            "trainer.checkpointer": None,
        }
        return shipped("encoder", features, overrides | more)

    taken = Measurements(preload=[jobs.__name__])
    native = has_native_bf16(torch.device("cpu" if args.cuda_device < 0 else args.cuda_device))
    for precision in ("fp32", "bf16") if native else ("fp32",):
        # As the peer does, train every weight and fill a whole window.
        same = config(
            precision,
            **{"model.encoder.freeze": "nothing", "model.windows.max_training_tokens": 360},
        )
        taken.take_in_turns(
            {
                f"train {precision}": partial(jobs.train_in_turns, same),
                f"peer train {precision}": partial(encoder_jobs.train_in_turns, same),
            }
        )
        taken.take(
            {
                f"predict {precision}": partial(jobs.predict, same, dev),
                f"peer predict {precision}": partial(encoder_jobs.predict, same, dev),
            }
        )
    longer = {"trainer.num_epochs": 2}
    close = {"plain": config("auto", **longer), "features": config("auto", FEATURES, **longer)}
    taken.take_in_turns({name: partial(jobs.train_in_turns, each) for name, each in close.items()})
    return taken


def report(args: argparse.Namespace, taken: Measurements) -> None:
    print(
        f"{args.name}; {describe_device(args.cuda_device)}; torch {torch.__version__}\n\n{HEADER}"
    )
    precisions = [each for each in ("fp32", "bf16") if f"train {each}" in taken.values]
    for work, job in ("Training", "train"), ("Batched prediction", "predict"):
        for each in precisions:
            print(taken.row(f"{work}, {each}", f"{job} {each}", f"peer {job} {each}"))
    print(
        taken.row(
            "Training with match and POS features; the peer is ours without", "features", "plain"
        )
    )
    print()
    for each in precisions:
        ours, peer = (
            args.questions / taken.median(f"{side}train {each}") for side in ("", "peer ")
        )
        one, other = (taken.median(f"{side}predict {each}", "latency_ms") for side in ("", "peer "))
        print(
            f"- In {each}, training takes {ours:.1f} examples a second, against {peer:.1f}. "
            f"One question takes {one:.0f} ms, against {other:.0f}."
        )


def main() -> None:
    args, start = parse_arguments(), time.perf_counter()
    encoder_folder(args.name, download=True)
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["QAFEATURES_CACHE"] = scratch
        report(args, measure(args, Path(scratch)))
    print(f"- The benchmark took {(time.perf_counter() - start) / 60:.1f} minutes.")


if __name__ == "__main__":
    main()
