"""What one training of a study is expected to take here, with its validations and its scoring."""

import json
import os
from math import ceil
from pathlib import Path
from statistics import fmean

from qafeatures.study.execution import isolation
from qafeatures.study.execution.local import Shares
from qafeatures.study.planning.jobs import DECODING_DEFAULTS, Config, Job, Pace, Plan
from qafeatures.study.storage.folder import Study
from qafeatures.study.storage.manifest import Row

_TIMER = "qafeatures.study.execution.pace:measure_pace"


def usual_seconds(plan: Plan, study: Study, shares: Shares) -> float | None:
    """The mean over the rows. None if a reader of the user's own leaves the questions uncounted."""
    jobs: dict[Row, Job] = {}
    for job in plan.jobs:
        if (run := job.scorings[0].run).seed == study.manifest.seeds[0]:
            jobs.setdefault(run.row, job)
    if any(row.variant not in study.manifest.training for row in jobs):
        return None
    paces: dict[str, Pace] = {}
    for job in jobs.values():
        if (network := _network(job.config)) not in paces:
            machine = shares.devices[0], shares.threads
            paces[network] = isolation.call(_TIMER, job, *machine, log=Path(os.devnull))
    return fmean(_seconds(job, paces[_network(job.config)], study) for job in jobs.values())


def _network(config: Config) -> str:
    """What decides a run's pace. Features add little to it, so they are left out."""
    model = {key: value for key, value in config["model"].items() if key not in DECODING_DEFAULTS}
    embedder = model.pop("text_field_embedder", {}) | {"token_embedders": {}, "pair_features": {}}
    return json.dumps([model, embedder, config["data_loader"].get("batch_size")], sort_keys=True)


def _seconds(job: Job, pace: Pace, study: Study) -> float:
    run, trainer, loader = job.scorings[0].run, job.config["trainer"], job.config["data_loader"]
    questions = run.size or study.manifest.training[run.variant].used
    batches = ceil(questions / (loader.get("batch_size") or 64))
    passes = max(1, ceil(loader.get("min_batches", 0) / batches))
    epochs = trainer.get("num_epochs", 20)
    examples = epochs * passes * questions

    validations = epochs + (examples // every if (every := trainer.get("validate_every")) else 0)
    sizes = {name: len(asked.ids) for name, asked in study.questions.items()}
    selection = sizes[study.manifest.selection_set.name]
    validated = min(
        job.config["validation_dataset_reader"].get("max_instances") or selection, selection
    )
    answers = validations * validated + len(job.scorings) * sum(sizes.values())
    return examples * pace.training + answers * pace.answering
