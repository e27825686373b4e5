"""`allennlp train`, which checks the config before it makes or empties a folder."""

import argparse
import sys
from typing import Any

import torch
from allennlp.commands.subcommand import Subcommand
from allennlp.commands.train import Train, train_model
from allennlp.common import Params

from qafeatures.commands.subcommands.messages import WithMessages
from qafeatures.files import require_room
from qafeatures.models.hardware import choose_device, tune_process
from qafeatures.training.checked import NAMES
from qafeatures.training.checks import check_config, doubts
from qafeatures.training.config_file import read_config


def run(args: argparse.Namespace) -> None:
    tune_process()
    params = Params(read_config(args.param_path, args.overrides))
    if params.params.get("type") in NAMES:
        check_config(params)
        for doubt in doubts(params.params):
            print(f"warning: {doubt}", file=sys.stderr)
        _check_gpus(params.params.get("distributed") or {})
    if not args.force:
        require_room(args.serialization_dir)
    train_model(
        params,
        args.serialization_dir,
        recover=args.recover,
        force=args.force,
        node_rank=args.node_rank,
        include_package=args.include_package,
        dry_run=args.dry_run,
        file_friendly_logging=args.file_friendly_logging,
    )


def _check_gpus(distributed: dict[str, Any]) -> None:
    """A GPU is tried here only if it is bound to fail: a trial would hold its memory all run."""
    devices = distributed.get("cuda_devices")
    for device in devices if isinstance(devices, list) else ():
        if device >= 0 and not (torch.cuda.is_available() and device < torch.cuda.device_count()):
            choose_device(device, "Change distributed.cuda_devices, or make them -1")


@Subcommand.register("train", exist_ok=True)
class TrainCommand(WithMessages, Train):
    command = staticmethod(run)
