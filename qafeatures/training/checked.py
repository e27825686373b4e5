"""`allennlp train`'s set-up, preceded by every check that needs no data."""

from typing import Any

from allennlp.commands.train import TrainModel
from allennlp.common import Params

from qafeatures.archive_format import check_format, write_format
from qafeatures.models.hardware import flush_denormals


@TrainModel.register("checked", constructor="from_partial_objects")
class CheckedTraining(TrainModel):
    @classmethod
    def from_params(cls, params: Params, *_: Any, **extras: Any) -> TrainModel:
        run = extras["serialization_dir"]
        flush_denormals()
        check_format(run)
        write_format(run)
        extras = {k: v for k, v in extras.items() if not k.startswith("constructor_to_")}
        return TrainModel.from_params(params, **extras)
