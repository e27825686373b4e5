"""What a run does inside its own process: train or resume, then answer every evaluation set.

The model answers with abstaining turned off, and the threshold is applied afterwards. So one pass
gives the scores both with and without abstaining.
"""

import json
import math
import os
import platform
import resource
import sys
import tempfile
import time
from collections.abc import Collection, Iterable, Mapping, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any, cast

import torch
from allennlp.commands.train import TrainModel
from allennlp.common import logging as allennlp_logging
from allennlp.models.archival import Archive, load_archive
from allennlp.predictors import Predictor
from filelock import FileLock
from more_itertools import chunked, ilen
from threadpoolctl import threadpool_limits

from qafeatures import __version__
from qafeatures.corpus import Example
from qafeatures.errors import UserError
from qafeatures.evaluation.scoring import score
from qafeatures.evaluation.squad import DEFAULT_SCORER, Scorer
from qafeatures.features.cache import keeping_values
from qafeatures.files import content_hash, write_text
from qafeatures.models.hardware import choose_device, describe_device, tune_process
from qafeatures.models.span_model import NEVER_ABSTAIN
from qafeatures.packages import import_packages
from qafeatures.predictor import AnswerPredictor
from qafeatures.runtime.manifest import is_export
from qafeatures.runtime.reader import Reader
from qafeatures.study.execution.isolation import describe
from qafeatures.study.planning.configs import code_hashes
from qafeatures.study.planning.jobs import CPU, TRAINED_FILE, Config, Job, Outcomes, Scoring
from qafeatures.study.storage.manifest import StudyManifest
from qafeatures.study.storage.records import (
    CurvePoint,
    RunRecord,
    StartingModel,
    StoredAnswers,
    read_scored,
    score_lines,
)
from qafeatures.training.archives import open_model
from qafeatures.training.checked import set_up
from qafeatures.training.checkpointer import is_whole
from qafeatures.training.fine_tuning import find_starting_point
from qafeatures.training.trainer import ARTICLES_FILE, CURVE_FILE, CurveTrainer

_LIBRARIES = ("allennlp", "torch", "spacy", "nltk", "numpy")
_QUESTIONS_AT_A_TIME = 2000

Lines = Sequence[Mapping[str, Any]]


def perform(job: Job, device: int, threads: int) -> Outcomes:
    """Train a job's model unless that is done, and score each of its runs.

    Args:
        job: The job.
        device: A GPU's number, or `CPU`.
        threads: How many threads to compute with.
    """
    enter(job, threads)
    _check_code_unchanged(job)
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


def score_starting_model(
    job: Job, manifest: StudyManifest, device: int, threads: int
) -> StartingModel:
    """Score the answers that the model in `fine_tune_from` really gives.

    It keeps its own decoder, threshold and calibration, whatever the study's config says, so its
    F1 is the one that `qafeatures score` gives for its predictions.

    Args:
        job: Any of the baseline's jobs.
        manifest: Names the model, its key and the evaluation sets.
        device: Where an archive is loaded. An export always runs on the CPU.
        threads: How many threads to compute with.
    """
    enter(job, threads)
    name, key = cast(str, manifest.fine_tunes), cast(str, manifest.starting_key)
    place = find_starting_point(name)
    examples = {each.path: read_scored(each.path) for each in manifest.evaluation_sets}
    lines: dict[str, Lines]
    if is_export(place):
        reader = Reader(place, threads, job.packages)
        lines = {path: list(reader.answer(questions)) for path, questions in examples.items()}
    else:
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
            run = open_model(place, Path(scratch))
            run.check_code(run.config, job.packages)
            predictor = _predictor(load_archive(run.folder, choose_device(device)))
            lines = {path: _predict(predictor, path) for path in examples}
    answers = {
        each.name: score_lines(examples[each.path], lines[each.path], Scorer(job.scoring))
        for each in manifest.evaluation_sets
    }
    return StartingModel(name=name, key=key, answers=answers)


def enter(job: Job, threads: int) -> None:
    """Set this process up as the job needs: its working folder, threads and packages."""
    os.chdir(job.directory)
    tune_process()
    threadpool_limits(threads)
    torch.set_num_threads(threads)
    import_packages(job.packages)


def load_predictor(job: Job, scoring: Scoring, device: int) -> Predictor:
    """Load a job's trained model, to decode as one of its runs does."""
    return _predictor(load_archive(job.folder, device, overrides={"model": scoring.model}))


def _predictor(archive: Archive) -> Predictor:
    dataset_reader = archive.validation_dataset_reader
    dataset_reader.max_instances = None  # it only shortens the validations during training
    kind = Predictor.by_name(archive.model.default_predictor or "answers")
    return kind(archive.model, dataset_reader)


def _predict(predictor: Predictor, path: str) -> Lines:
    chunks = chunked(predictor._dataset_reader.read(path), _QUESTIONS_AT_A_TIME)
    return [line for chunk in chunks for line in predictor.predict_batch_instance(chunk)]


def _is_whole(job: Job) -> bool:
    """Whether training has ended and left whole files. If not, it resumes from a checkpoint."""
    try:
        json.loads((job.folder / TRAINED_FILE).read_bytes())
        return is_whole(job.folder / "best.th") and bool(read_curve(job.folder))
    except (OSError, ValueError):
        return False


def _check_code_unchanged(job: Job) -> None:
    if not code_hashes(job.config).items() <= job.code.items():
        raise UserError(
            "your code, or a file that it reads, has changed since the study started. "
            "Start it again."
        )


def _check_unchanged(job: Job, roles: Iterable[str]) -> None:
    for role in roles:
        path = job.paths[role]
        if not path.exists() or content_hash(path) != job.hashes[role]:
            raise UserError(f"{path} has changed or gone since the study started. Start it again.")


def set_up_training(config: Config, folder: Path, device: int) -> TrainModel:
    """Build the training, or resume it. Paths and device may differ from the last attempt's."""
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
    _check_code_unchanged(job)

    curve = [] if scoring.rescored else read_curve(job.folder)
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
) -> tuple[dict[str, StoredAnswers], float | None]:
    """Score each set, and return the threshold used. A user's own predictor has none."""
    model: Any = predictor._model
    threshold = None
    if type(predictor) is AnswerPredictor:
        threshold, model.no_answer_threshold = model.no_answer_threshold, NEVER_ABSTAIN
    answers = {}
    for each in sorted(job.evaluation_sets, key=lambda each: each.role != "selection"):
        examples, lines = read_scored(each.path), _predict(predictor, each.path)
        if job.choose_threshold and each.role == "selection":
            threshold = best_threshold(examples, lines, scorer, each.seen_ids)
        answers[each.name] = (
            score_lines(examples, lines, scorer)
            if threshold is None
            else score_at(threshold, examples, lines, scorer)
        )
    return answers, threshold


def read_curve(folder: Path) -> list[CurvePoint]:
    """The validations that a run folder has so far, as a record keeps them."""
    sums = {each.pop("examples"): each for each in _lines(folder / ARTICLES_FILE)}
    curve = []
    for line in _lines(folder / CURVE_FILE):
        point = {key: value for key, value in line.items() if key in CurvePoint.model_fields}
        if not math.isfinite(point["loss"]):
            point["loss"] = None
        if articles := sums.get(point["examples"]):
            point |= {"answerable": articles.pop("answerable", None), "articles": articles}
        curve.append(CurvePoint.model_validate(point))
    return curve


def _lines(path: Path) -> list[dict[str, Any]]:
    text = path.read_text(encoding="utf-8") if path.exists() else ""
    return [json.loads(line) for line in text.splitlines()]


def _versions() -> dict[str, str]:
    own = {"python": platform.python_version(), "qafeatures": __version__}
    return own | {name: version(name) for name in _LIBRARIES}


def best_threshold(
    examples: Sequence[Example], lines: Lines, scorer: Scorer, seen: Collection[str] = ()
) -> float:
    """The no-answer threshold with the best F1, which `qafeatures score` calls `best_f1_thresh`.

    The questions whose ids are in `seen` have no say, since the model has learnt their answers.
    """
    examples = [example for example in examples if str(example.id) not in seen]
    lines = [line for line in lines if str(line.get("id")) not in seen]
    measures = score(examples, lines, scoring=scorer.name).measures
    return measures.get("best_f1_thresh", 0.0)  # there is none if every line is an error


def score_at(
    threshold: float, examples: Sequence[Example], lines: Lines, scorer: Scorer
) -> StoredAnswers:
    """Score lines that never abstain, both as they are and at a no-answer threshold."""
    answers = score_lines(examples, lines, scorer, threshold)
    if all(example.answer_texts for example in examples):
        return answers
    return answers.model_copy(update={"forced_f1": score_lines(examples, lines, scorer).f1})
