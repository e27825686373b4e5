"""The timed pieces of work. Each runs in a process of its own, and returns its figures."""

import os
import tempfile
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import allennlp_models.rc  # noqa: F401
import torch
from allennlp.commands.train import TrainModel
from allennlp.common import Params
from allennlp.data import DataLoader, DatasetReader, Vocabulary
from allennlp.models import Model, load_archive
from allennlp.predictors import Predictor
from more_itertools import chunked

import qafeatures.plugin  # noqa: F401
from qafeatures.corpus import Example, read_examples
from qafeatures.models.hardware import tune_process
from scripts.benchmarks.measuring import Figures, Turn
from scripts.benchmarks.peers import InTransformers
from scripts.benchmarks.samples import mean_f1
from scripts.benchmarks.turns import TurnClock

Config = dict[str, Any]


def timed(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()
    return time.perf_counter() - start


def matrix_peak(device: int, dtype: torch.dtype) -> Figures:
    """The best rate over a few large products. On AMD, oneDNN can be far quicker than the BLAS."""
    rates = []
    for size in (1024, 2048) if device < 0 else (8192,):
        matrix = torch.randn(size, size, dtype=dtype, device="cpu" if device < 0 else device)
        operands = [(matrix, matrix), (matrix, matrix.T)]
        if device < 0 and torch.backends.mkldnn.is_available():
            operands.append((matrix.to_mkldnn(), matrix.to_mkldnn()))
        for pair in operands:
            product = partial(torch.nn.functional.linear, *pair)
            rates.append(2 * size**3 / min(timed(product) for _ in range(8)) / 1e9)
    return {"gflops": max(rates)}


def train(config: Config, count_work: bool = False) -> Figures:
    """One epoch and its validation, through the trainer. Reading the data is not timed."""
    with tempfile.TemporaryDirectory() as run:
        training = _prepare(config, run)
        figures = {"seconds": timed(training.run)}
    if count_work:
        figures["gflop"] = _work(training) / 1e9
    return figures


def train_in_turns(config: Config, turn: Turn) -> Figures:
    with tempfile.TemporaryDirectory() as run:
        training = _prepare(config, run)
        with TurnClock(turn) as clock:
            training.trainer._callbacks.append(clock)
            training.run()
    return {"seconds": clock.seconds}


def _tune(config: Config) -> None:
    """As our commands do. The peer's do not."""
    if config["dataset_reader"]["type"].startswith("qafeatures."):
        tune_process()


def _prepare(config: Config, run: str) -> Any:
    _tune(config)
    params = Params(config)
    params.to_file(os.path.join(run, "config.json"))
    params.pop("include_in_archive", None)
    return TrainModel.from_params(params, serialization_dir=run, local_rank=0)


def _work(training: Any) -> float:
    """Two operations for each weight and real token, and three times that with gradients."""
    model = training.model
    total = sum(parameter.numel() for parameter in model.parameters())
    shared = (model.embedder, model.highway, model.encoder)
    for_questions = sum(p.numel() for module in shared for p in module.parameters())
    loaders = (3, training.trainer.data_loader), (1, training.trainer._validation_data_loader)
    return sum(
        2 * passes * (total * len(each["passage"]) + for_questions * len(each["question"]))
        for passes, loader in loaders
        for each in loader.iter_instances()
    )


def read(config: Config, path: str, cache: str | None = None, feed: bool = False) -> Figures:
    """From the file to indexed instances, and then, with `feed`, on to padded batches."""
    if cache:
        os.environ["QAFEATURES_CACHE"] = cache
    reader = DatasetReader.from_params(Params(config["dataset_reader"]))
    start = time.perf_counter()
    loader = DataLoader.from_params(Params(config["data_loader"]), reader=reader, data_path=path)
    loader.index_with(Vocabulary.from_instances(loader.iter_instances()))
    figures = {"seconds": time.perf_counter() - start}
    if feed:
        torch.set_num_threads(1)
        questions = sum(1 for _ in loader.iter_instances())
        figures["fed_per_second"] = questions / timed(lambda: all(loader))
    return figures


def predict(config: Config, path: str) -> Figures:
    """Raw text to answers in batches of 64, and then one question at a time. Weights are fresh."""
    _tune(config)
    reader = DatasetReader.from_params(Params(config["dataset_reader"]))
    vocab = Vocabulary.from_instances(reader.read(config["train_data_path"]))
    model = Model.from_params(Params(config["model"]), vocab=vocab)
    if (device := config["trainer"]["cuda_device"]) >= 0:
        model.cuda(device)
    predictor = Predictor.by_name(model.default_predictor)(model, reader)
    requests = list(map(_request, read_examples(path)))
    predictor.predict_json(requests[-1])
    seconds = timed(lambda: list(map(predictor.predict_batch_json, chunked(requests, 64))))
    singles = sorted(timed(lambda: predictor.predict_json(each)) for each in requests[:31])  # noqa: B023
    return {"seconds": seconds, "latency_ms": 1000 * singles[len(singles) // 2]}


def predict_trained(archive: str, path: str, device: int) -> Figures:
    predictor = Predictor.from_archive(load_archive(archive, device), extra_args={"threshold": 1})
    return _accuracy(predictor.predict_batch_json, path)


def predict_transformer(name: str, path: str, device: int) -> Figures:
    return _accuracy(InTransformers(name, device), path)


def _request(example: Example) -> dict[str, str]:
    return {"passage": example.passage, "question": example.question}


def _accuracy(answer: Callable[[list[dict]], list[dict]], path: str) -> Figures:
    examples, lines = read_examples(path), []
    requests = list(map(_request, examples))
    answer(requests[-2:])
    seconds = timed(lambda: lines.extend(answer(requests)))
    return {"seconds": seconds, "f1": mean_f1([line["answer"] for line in lines], examples)}
