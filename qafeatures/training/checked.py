"""`allennlp train`'s set-up, preceded by every check that needs no training data."""

import json
import os
from copy import deepcopy
from functools import reduce
from operator import or_
from pathlib import Path
from typing import Any

import torch
from allennlp.commands.train import TrainModel
from allennlp.common import Params
from allennlp.common.meta import META_NAME, Meta
from allennlp.common.util import is_distributed, is_global_primary, prepare_environment
from allennlp.models.archival import CONFIG_NAME
from allennlp.training import GradientDescentTrainer, Trainer

from qafeatures.archive_format import ASSETS, check_format, write_format
from qafeatures.corpus import read_examples, require_gold
from qafeatures.corpus.fingerprint import Fingerprint
from qafeatures.errors import SetupError, UserError
from qafeatures.files import remove_partial_files, require_room, write_text
from qafeatures.models.hardware import choose_device, share_threads, tune_process
from qafeatures.packages import remember
from qafeatures.text.pair import Metadata
from qafeatures.training.checks import check_config
from qafeatures.training.evaluator import QuestionEvaluator, check_gold
from qafeatures.training.fine_tuning import FINE_TUNE_KEY, fitted_weights, starting_point
from qafeatures.training.inputs import check_inputs, record_inputs
from qafeatures.training.trainer import CurveTrainer

#: How a config names this class.
NAMES = ("checked", "qafeatures.plugin.CheckedTraining")
#: How it names the dataset reader whose files `read_examples` can check.
_DATASET_READER_NAMES = ("questions", "qafeatures.plugin.QuestionReader")


@TrainModel.register("checked")
class CheckedTraining(TrainModel):
    """AllenNLP's training, which first checks the config and records what the run is made from.

    It takes the stock top-level keys, and `fine_tune_from`: an archive, a run folder, an export or
    a shipped reader to start from. It writes the format's version, the hashes of the input files
    and the fingerprint of the training questions into the run's folder.
    """

    @classmethod
    def from_params(  # type: ignore[override]
        cls,
        params: Params,
        serialization_dir: str,
        constructor_to_call: object = None,
        constructor_to_inspect: object = None,
        **extras: Any,
    ) -> TrainModel:
        if is_distributed():  # so this is a process that AllenNLP started for it
            tune_process()
            share_threads(int(os.environ["ALLENNLP_PROCS_PER_NODE"]))
        run = Path(serialization_dir)
        check_format(run)
        # AllenNLP has taken `include_in_archive` out of the params by now, but has saved it.
        saved = Params.from_file(run / CONFIG_NAME).params
        hashes = _check(params, saved, run)
        remember(saved)
        if extras["local_rank"] == 0:
            remove_partial_files(run)
        if is_distributed():
            torch.distributed.barrier()
        write_format(run)
        record_inputs(hashes, run)
        extras["serialization_dir"] = serialization_dir
        training, inherited = _build(params, extras)
        (inherited | _training_questions(training.trainer)).write(run)
        return cls(**vars(training))

    def finish(self, metrics: dict[str, Any]) -> None:
        """Score the test set as validation does, and then write `metrics` as AllenNLP does."""
        loader = self.evaluation_data_loader
        if self.evaluate_on_test and loader is not None:
            evaluate = QuestionEvaluator(cuda_device=self.trainer.cuda_device)
            scores = evaluate(self.model, loader, self.batch_weight_key)
            metrics |= {f"test_{key}": value for key, value in scores.items()}
            self.evaluation_data_loader = None  # type: ignore[assignment]
        super().finish(metrics)


def set_up(config: dict[str, Any], run: Path) -> TrainModel:
    """Do what `allennlp train --recover` does before it trains, but for setting up its logs."""
    write_text(run / CONFIG_NAME, json.dumps(config, indent=4))
    Meta.new().to_file(run / META_NAME)
    params = Params(deepcopy(config))
    for key in ("evaluation", "include_in_archive"):
        params.pop(key, None)
    prepare_environment(params)
    return TrainModel.from_params(
        params=params, serialization_dir=str(run), local_rank=0, ddp_accelerator=None
    )


def _build(params: Params, extras: dict[str, Any]) -> tuple[TrainModel, Fingerprint]:
    """The training, and the fingerprint of the model that it starts from."""
    archive = params.pop(FINE_TUNE_KEY, None)
    if archive is None:
        return TrainModel.from_params(params, **extras), Fingerprint()
    with starting_point(archive, params, extras["serialization_dir"]) as (weights, inherited):
        training = TrainModel.from_params(params, **extras)
    if not isinstance(training.trainer, CurveTrainer):
        raise SetupError(f'{FINE_TUNE_KEY} needs trainer.type "curves".')
    training.trainer.start_from(fitted_weights(training.model, weights, archive))
    return training, inherited


def _training_questions(trainer: Trainer) -> Fingerprint:
    """The questions that the trainer will see, after the dataset reader's filters and limit."""
    if not (isinstance(trainer, GradientDescentTrainer) and trainer._num_epochs):
        return Fingerprint()
    fields = (instance.fields.get("metadata") for instance in trainer.data_loader.iter_instances())
    metadata = (getattr(field, "metadata", None) for field in fields)
    shards = [Fingerprint.of(each.example for each in metadata if isinstance(each, Metadata))]
    if is_distributed():  # a stock data loader holds only its own process's share
        shards *= torch.distributed.get_world_size()
        torch.distributed.all_gather_object(shards, shards[0])
    return reduce(or_, shards)


def _check(params: Params, saved: dict[str, Any], run: Path) -> dict[str, str]:
    """Check the config and choose its device. Returns the hash of each file that the run reads."""
    try:
        require_room(run)
        check_config(params)
        _check_archive_contents(saved)
        _choose_device(params["trainer"])
        hashes = check_inputs(saved, run)
        _check_gold(saved)
    except SetupError as error:
        # AllenNLP has already made the folder, and will refuse it next time. But `--force` is
        # bad advice for a run that is being recovered.
        if not (run / ASSETS).exists():
            error.code = f"{error.code} Then add --force, to reuse {run}."
        raise
    return hashes


def _check_archive_contents(config: dict[str, Any]) -> None:
    if ASSETS not in (config.get("include_in_archive") or ()):
        raise SetupError(
            f'The archive would lack its vectors. Add include_in_archive: ["{ASSETS}"].'
        )


def _choose_device(trainer: Params) -> None:
    trainer["cuda_device"] = device = choose_device(trainer.get("cuda_device", None))
    if device >= 0:
        torch.cuda.set_device(device)  # or pinned memory and autocast would use GPU 0


def _check_gold(config: dict[str, Any]) -> None:
    if config["validation_dataset_reader"].get("type") not in _DATASET_READER_NAMES:
        return
    test = config.get("evaluate_on_test") and config.get("test_data_path")
    for path in filter(None, (config.get("validation_data_path"), test)):
        try:
            (check_gold if is_global_primary() else require_gold)(read_examples(path), path)
        except UserError as error:
            raise SetupError(str(error)) from None
