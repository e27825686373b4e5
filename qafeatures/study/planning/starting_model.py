"""The model that a study fine-tunes is scored untouched, so that harm done to it shows."""

from dataclasses import replace

from qafeatures.study.planning.jobs import Config, Job, Scoring, model_key, scoring_key
from qafeatures.study.storage.folder import StudyFolder
from qafeatures.study.storage.manifest import Run

_NAME = "starting_model"
_NO_TRAINING = {"type": "curves", "num_epochs": 0, "optimizer": "adam", "validation_metric": "+f1"}


def starting_job(baseline: Job, folder: StudyFolder) -> Job:
    """One of the baseline's jobs, without its training."""
    portable = _untrained(baseline.portable)
    key = scoring_key(portable, portable, baseline.hashes, baseline.choose_threshold)
    run = Run(variant=_NAME, seed=0, key=key)
    return replace(
        baseline,
        config=_untrained(baseline.config),
        portable=portable,
        folder=folder.run_path(
            run.model_copy(update={"key": model_key(portable, baseline.hashes)})
        ),
        scorings=[Scoring(run, baseline.config["model"], portable, rescored=False)],
    )


def _untrained(config: Config) -> Config:
    """There is nothing to select, so its one validation can be as short as may be."""
    reader = config["validation_dataset_reader"] | {"max_instances": 1}
    return config | {"trainer": _NO_TRAINING, "validation_dataset_reader": reader}
