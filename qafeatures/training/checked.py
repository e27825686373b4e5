"""`allennlp train`'s set-up, preceded by every check that needs no data."""

import os
from pathlib import Path
from typing import Any

import torch
from allennlp.commands.train import TrainModel
from allennlp.common import Params
from allennlp.common.util import is_distributed

from qafeatures.archive_format import ASSETS, check_format, write_format
from qafeatures.errors import SetupError
from qafeatures.files import remove_partial_files
from qafeatures.models.hardware import flush_denormals, share_threads
from qafeatures.training.checks import check_config
from qafeatures.training.fine_tuning import FINE_TUNE_KEY, check_fit, starting_point
from qafeatures.training.trainer import CurveTrainer


@TrainModel.register("checked")
class CheckedTraining(TrainModel):
    """Takes the stock top-level keys, and `fine_tune_from`, an archive or a run folder."""

    @classmethod
    def from_params(  # type: ignore[override]
        cls,
        params: Params,
        serialization_dir: str,
        constructor_to_call: object = None,
        constructor_to_inspect: object = None,
        **extras: Any,
    ) -> TrainModel:
        flush_denormals()
        if is_distributed():
            share_threads(int(os.environ["ALLENNLP_PROCS_PER_NODE"]))
        check_format(serialization_dir)
        _check(params, Path(serialization_dir))
        if extras["local_rank"] == 0:
            remove_partial_files(serialization_dir)
        if is_distributed():
            torch.distributed.barrier()
        write_format(serialization_dir)
        extras["serialization_dir"] = serialization_dir
        archive = params.pop(FINE_TUNE_KEY, None)
        if archive is None:
            return TrainModel.from_params(params, **extras)
        with starting_point(archive, params, serialization_dir) as weights:
            training = TrainModel.from_params(params, **extras)
        if not isinstance(training.trainer, CurveTrainer):
            raise SetupError(f'{FINE_TUNE_KEY} needs trainer.type "curves".')
        check_fit(training.model, weights, archive)
        training.trainer.start_from(weights)
        return training


def _check(params: Params, run: Path) -> None:
    try:
        check_config(params)
        _check_archive_contents(run)
    except SetupError as error:
        # AllenNLP has already made the folder, and will refuse it next time. But `--force` is
        # bad advice for a run that is being recovered.
        if not (run / ASSETS).exists():
            error.code = f"{error.code} Then add --force, to reuse {run}."
        raise


def _check_archive_contents(run: Path) -> None:
    """AllenNLP has taken `include_in_archive` out of the params by now, but has saved it."""
    saved = Params.from_file(run / "config.json").params
    if ASSETS not in (saved.get("include_in_archive") or ()):
        raise SetupError(
            f'The archive would lack its vectors. Add include_in_archive: ["{ASSETS}"].'
        )
