"""How much slower two-thread training is beside one busy process, on the same two cores.

    python scripts/measure_sharing.py [--seconds 10] [--rounds 3]

It needs Linux, and two cores that nothing else is using. The fair slowdown is 2 at most.
"""

import argparse
import itertools
import json
import os
import statistics
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import torch
from allennlp.common import Params
from allennlp.data import DataLoader, DatasetReader, Vocabulary
from allennlp.models import Model

import qafeatures.plugin  # noqa: F401
from qafeatures.training.spinning import SpinGovernor

ROOT = Path(__file__).parent.parent


def training_step(config: str) -> Callable[[], None]:
    """On one batch of the bundled sample, with random vectors."""
    vectors = "model.text_field_embedder.token_embedders.tokens.pretrained_file"
    params = Params.from_file(config, {vectors: None, "dataset_reader.max_instances": 32})
    reader = DatasetReader.from_params(params["dataset_reader"])
    data = str(ROOT / "sample_data" / "train.json")
    loader = DataLoader.from_params(params["data_loader"], reader=reader, data_path=data)
    model = Model.from_params(
        params["model"], vocab=Vocabulary.from_instances(loader.iter_instances())
    )
    loader.index_with(model.vocab)
    batch, optimizer = next(iter(loader)), torch.optim.Adam(model.parameters(), 1e-5, fused=True)

    def step() -> None:
        optimizer.zero_grad()
        model(**batch)["loss"].backward()
        optimizer.step()

    return step


@contextmanager
def neighbour(busy: bool) -> Iterator[None]:
    with subprocess.Popen([sys.executable, "-c", f"while {busy}: pass"]) as process:
        try:
            yield
        finally:
            process.kill()


def seconds_a_step(step: Callable[[], None], governed: bool, seconds: float) -> float:
    """The first pass is not counted: it warms up, and lets the governor take a look."""
    governor = SpinGovernor()
    for duration in (1.5, seconds):
        start, steps = time.perf_counter(), 0
        while (elapsed := time.perf_counter() - start) < duration:
            step()
            steps += 1
            if governed:
                governor.look()
    governor.close()
    return elapsed / steps


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--config", default=str(ROOT / "training_config" / "quickstart.jsonnet"))
    parser.add_argument("--seconds", type=float, default=10)
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    torch.set_num_threads(2)
    step = training_step(args.config)
    times = defaultdict(list)
    for _, busy, governed in itertools.product(range(args.rounds), (False, True), (False, True)):
        with neighbour(busy):
            times[busy, governed].append(seconds_a_step(step, governed, args.seconds))
    for governed in (False, True):
        alone, beside = (statistics.median(times[busy, governed]) for busy in (False, True))
        figures = {"alone_s": alone, "beside_s": beside, "slowdown": beside / alone}
        print(json.dumps({"governed": governed} | {k: round(v, 3) for k, v in figures.items()}))


if __name__ == "__main__":
    main()
