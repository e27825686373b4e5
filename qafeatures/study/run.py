"""One job, inside its own process: train or go on training, then answer every evaluation set."""

import json
import math
import os
import platform
import time
from collections.abc import Iterable
from copy import deepcopy
from importlib.metadata import version

import torch
from allennlp.commands.train import TrainModel
from allennlp.common import Params
from allennlp.common import logging as allennlp_logging
from allennlp.common.checks import check_for_gpu
from allennlp.common.meta import META_NAME, Meta
from allennlp.common.util import prepare_environment
from allennlp.models.archival import CONFIG_NAME, load_archive
from allennlp.predictors import Predictor
from filelock import FileLock
from more_itertools import chunked
from threadpoolctl import threadpool_limits

from qafeatures import __version__
from qafeatures.corpus import read_examples
from qafeatures.errors import UserError
from qafeatures.files import write_text
from qafeatures.models.hardware import describe_device, flush_denormals
from qafeatures.study.inputs import content_hash
from qafeatures.study.isolation import describe
from qafeatures.study.jobs import CPU, Job, Outcomes, Scoring
from qafeatures.study.preload import import_packages
from qafeatures.study.records import Answers, CurvePoint, Record, score_lines
from qafeatures.training.trainer import CURVE_FILE

#: Written once training has ended. A killed run may leave any of AllenNLP's own files.
TRAINED_FILE = "trained.json"
_LIBRARIES = ("allennlp", "torch", "spacy", "nltk", "numpy")
_QUESTIONS_AT_A_TIME = 2000


def perform(job: Job, device: int | None, threads: int) -> Outcomes:
    """With no `device`, use this machine's first GPU if it has one."""
    os.chdir(job.directory)
    flush_denormals()
    threadpool_limits(threads)
    torch.set_num_threads(threads)
    import_packages(job.packages)
    if device is None:
        device = 0 if torch.cuda.device_count() else CPU
    if device != CPU:
        check_for_gpu(device)
        torch.cuda.set_device(device)

    outcomes: Outcomes = {}
    # A worker that its scheduler has given up for lost may still be writing here.
    with FileLock(job.folder / ".lock"):
        if not (job.folder / TRAINED_FILE).exists():
            _check_unchanged(job, job.paths)
            _train(job, device)
        for scoring in job.scorings:
            try:
                outcomes[scoring.run] = _record(job, scoring, device)
            except Exception as error:
                outcomes[scoring.run] = describe(error)
    return outcomes


def _check_unchanged(job: Job, roles: Iterable[str]) -> None:
    for role in roles:
        path = job.paths[role]
        if not path.exists() or content_hash(path) != job.hashes[role]:
            raise UserError(f"{path} has changed or gone since the study started. Start it again.")


def _train(job: Job, device: int) -> None:
    """What `allennlp train --recover` does, but for two things. It writes no archive, and it lets
    paths and the device differ from the last try's, since the folder's name vouches for the rest.
    """
    config = deepcopy(job.config)
    config["trainer"]["cuda_device"] = device
    write_text(job.folder / CONFIG_NAME, json.dumps(config, indent=4))
    Meta.new().to_file(job.folder / META_NAME)
    params = Params(config)
    for key in ("evaluation", "include_in_archive"):
        params.pop(key, None)
    allennlp_logging.FILE_FRIENDLY_LOGGING = True
    allennlp_logging.prepare_global_logging(job.folder)
    prepare_environment(params)
    training = TrainModel.from_params(
        params=params, serialization_dir=str(job.folder), local_rank=0, ddp_accelerator=None
    )
    metrics = training.run()
    training.finish(metrics)
    if not (job.folder / CURVE_FILE).exists():
        raise UserError('a study needs learning curves. Set trainer.type to "curves".')
    facts = {"versions": _versions(), "device": describe_device(device)}
    write_text(job.folder / TRAINED_FILE, json.dumps(facts))


def _record(job: Job, scoring: Scoring, device: int) -> Record:
    started = time.perf_counter()
    archive = load_archive(job.folder, device, overrides={"model": scoring.model})
    reader = archive.validation_dataset_reader
    reader.max_instances = None  # it shortens the validations during training, and nothing else
    predictor = Predictor.by_name(archive.model.default_predictor or "answers")(
        archive.model, reader
    )

    def answer(path: str) -> Answers:
        chunks = chunked(reader.read(path), _QUESTIONS_AT_A_TIME)
        lines = (line for chunk in chunks for line in predictor.predict_batch_instance(chunk))
        return score_lines(read_examples(path), lines)

    answers = {each.name: answer(each.path) for each in job.evaluation_sets}
    scored = {each.sha256 for each in job.evaluation_sets}
    _check_unchanged(job, (role for role, digest in job.hashes.items() if digest in scored))

    curve = [] if scoring.rescored else _read_curve(job)
    return Record(
        run=scoring.run,
        config=scoring.portable,
        data_hashes=job.hashes,
        parameters=sum(each.numel() for each in archive.model.parameters() if each.requires_grad),
        examples=curve[-1].examples if curve else 0,
        minutes=curve[-1].minutes if curve else (time.perf_counter() - started) / 60,
        curve=curve,
        answers=answers,
        **json.loads((job.folder / TRAINED_FILE).read_text(encoding="utf-8")),
    )


def _read_curve(job: Job) -> list[CurvePoint]:
    curve = []
    for line in (job.folder / CURVE_FILE).read_text(encoding="utf-8").splitlines():
        point = {k: v for k, v in json.loads(line).items() if k in CurvePoint.model_fields}
        if not math.isfinite(point["loss"]):
            point["loss"] = None
        curve.append(CurvePoint(**point))
    return curve


def _versions() -> dict[str, str]:
    own = {"python": platform.python_version(), "qafeatures": __version__}
    return own | {name: version(name) for name in _LIBRARIES}
