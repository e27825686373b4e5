"""One job, inside its own process: train or go on training, then answer every evaluation set."""

import json
import math
import os
import platform
import resource
import sys
import time
from collections.abc import Iterable
from importlib.metadata import version
from pathlib import Path
from typing import Any, cast

import torch
from allennlp.commands.train import TrainModel
from allennlp.common import logging as allennlp_logging
from allennlp.models.archival import load_archive
from allennlp.predictors import Predictor
from filelock import FileLock
from more_itertools import chunked, ilen
from threadpoolctl import threadpool_limits

from qafeatures import __version__
from qafeatures.errors import UserError
from qafeatures.evaluation.squad import DEFAULT_SCORER, Scorer
from qafeatures.features.cache import keeping_values
from qafeatures.files import content_hash, write_text
from qafeatures.models.hardware import choose_device, describe_device, tune_process
from qafeatures.models.span_model import NEVER_ABSTAIN
from qafeatures.packages import import_packages
from qafeatures.predictor import AnswerPredictor
from qafeatures.study.execution.isolation import describe
from qafeatures.study.execution.thresholds import best_threshold, score_at
from qafeatures.study.planning.jobs import CPU, TRAINED_FILE, Config, Job, Outcomes, Scoring
from qafeatures.study.planning.own_code import code_hashes
from qafeatures.study.storage.questions import read_scored
from qafeatures.study.storage.records import Answers, CurvePoint, RunRecord, score_lines
from qafeatures.training.checked import set_up
from qafeatures.training.checkpointer import is_whole
from qafeatures.training.trainer import ARTICLES_FILE, CURVE_FILE, CurveTrainer

_LIBRARIES = ("allennlp", "torch", "spacy", "nltk", "numpy")
_QUESTIONS_AT_A_TIME = 2000


def perform(job: Job, device: int, threads: int) -> Outcomes:
    enter(job, threads)
    if not code_hashes(job.config).items() <= job.hashes.items():
        raise UserError("your code has changed since the study started. Start it again.")
    device = choose_device(device)
    if device != CPU:
        torch.cuda.set_device(device)

    outcomes: Outcomes = {}
    # A worker that its scheduler has given up for lost may still be writing here.
    with FileLock(job.folder / ".lock"), keeping_values(job.folder.parent):
        if not _is_whole(job):
            _check_unchanged(job, job.paths)
            _train(job, device)
        for scoring in job.scorings:
            try:
                outcomes[scoring.run] = _record(job, scoring, device)
            except Exception as error:
                outcomes[scoring.run] = describe(error)
    return outcomes


def enter(job: Job, threads: int) -> None:
    os.chdir(job.directory)
    tune_process()
    threadpool_limits(threads)
    torch.set_num_threads(threads)
    import_packages(job.packages)


def load_predictor(job: Job, scoring: Scoring, device: int) -> Predictor:
    archive = load_archive(job.folder, device, overrides={"model": scoring.model})
    reader = archive.validation_dataset_reader
    reader.max_instances = None  # it shortens the validations during training, and nothing else
    return Predictor.by_name(archive.model.default_predictor or "answers")(archive.model, reader)


def _is_whole(job: Job) -> bool:
    """Whether all that training leaves is there. If not, it goes on from its last checkpoint."""
    try:
        json.loads((job.folder / TRAINED_FILE).read_bytes())
        return is_whole(job.folder / "best.th") and bool(_read_curve(job))
    except (OSError, ValueError):
        return False


def _check_unchanged(job: Job, roles: Iterable[str]) -> None:
    for role in roles:
        path = job.paths[role]
        if not path.exists() or content_hash(path) != job.hashes[role]:
            raise UserError(f"{path} has changed or gone since the study started. Start it again.")


def set_up_training(config: Config, folder: Path, device: int) -> TrainModel:
    """The folder's name vouches for its config, so a new try may change paths and device."""
    allennlp_logging.FILE_FRIENDLY_LOGGING = True
    allennlp_logging.prepare_global_logging(folder)
    return set_up(config | {"trainer": config["trainer"] | {"cuda_device": device}}, folder)


def _train(job: Job, device: int) -> None:
    (job.folder / TRAINED_FILE).unlink(missing_ok=True)
    training = set_up_training(job.config, job.folder, device)
    metrics = training.run()
    training.finish(metrics)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    facts = {
        "versions": _versions(),
        "device": describe_device(device),
        "training_questions": ilen(
            cast(CurveTrainer, training.trainer).data_loader.iter_instances()
        ),
        "peak_memory": peak if sys.platform == "darwin" else peak * 1024,
    }
    write_text(job.folder / TRAINED_FILE, json.dumps(facts))


def _record(job: Job, scoring: Scoring, device: int) -> RunRecord:
    started = time.perf_counter()
    predictor = load_predictor(job, scoring, device)
    scorer = getattr(predictor._model, "scorer", DEFAULT_SCORER)
    answers, threshold = _answer(job, predictor, scorer)
    scored = {each.sha256 for each in job.evaluation_sets}
    _check_unchanged(job, (role for role, digest in job.hashes.items() if digest in scored))

    curve = [] if scoring.rescored else _read_curve(job)
    return RunRecord(
        run=scoring.run,
        config=scoring.portable,
        data_hashes=job.hashes,
        parameters=sum(p.numel() for p in predictor._model.parameters() if p.requires_grad),
        examples=curve[-1].examples if curve else 0,
        minutes=curve[-1].minutes if curve else (time.perf_counter() - started) / 60,
        curve=curve,
        answers=answers,
        chosen_threshold=threshold if job.choose_threshold else None,
        scoring=scorer.name,
        **json.loads((job.folder / TRAINED_FILE).read_text(encoding="utf-8")),
    )


def _answer(
    job: Job, predictor: Predictor, scorer: Scorer
) -> tuple[dict[str, Answers], float | None]:
    """Each set's scores, and their threshold. A user's own predictor abstains in its own way."""
    model: Any = predictor._model
    threshold = None
    if type(predictor) is AnswerPredictor:
        threshold, model.no_answer_threshold = model.no_answer_threshold, NEVER_ABSTAIN
    answers = {}
    for each in sorted(job.evaluation_sets, key=lambda each: each.role != "selection"):
        chunks = chunked(predictor._dataset_reader.read(each.path), _QUESTIONS_AT_A_TIME)
        lines = [line for chunk in chunks for line in predictor.predict_batch_instance(chunk)]
        examples = read_scored(each.path)
        if job.choose_threshold and each.role == "selection":
            threshold = best_threshold(examples, lines, scorer)
        answers[each.name] = (
            score_lines(examples, lines, scorer)
            if threshold is None
            else score_at(threshold, examples, lines, scorer)
        )
    return answers, threshold


def _read_curve(job: Job) -> list[CurvePoint]:
    by_article = job.folder / ARTICLES_FILE  # which a run begun in format 1 lacks
    sums = (
        {each.pop("examples"): each for each in _lines(by_article)} if by_article.exists() else {}
    )
    curve = []
    for line in _lines(job.folder / CURVE_FILE):
        point = {key: value for key, value in line.items() if key in CurvePoint.model_fields}
        if not math.isfinite(point["loss"]):
            point["loss"] = None
        if articles := sums.get(point["examples"]):
            point |= {"answerable": articles.pop("answerable", None), "articles": articles}
        curve.append(CurvePoint.model_validate(point))
    return curve


def _lines(path: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


def _versions() -> dict[str, str]:
    own = {"python": platform.python_version(), "qafeatures": __version__}
    return own | {name: version(name) for name in _LIBRARIES}
