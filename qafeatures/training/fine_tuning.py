"""Starting a run from a trained archive: its vocabulary, its word vectors and its weights."""

import shutil
import tarfile
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import torch
from allennlp.common import Params
from allennlp.common.params import remove_keys_from_params
from allennlp.models import Model
from allennlp.models.archival import get_weights_path

from qafeatures.archive_format import ASSETS, asset_path, check_format
from qafeatures.errors import SetupError
from qafeatures.files import atomic_path

FINE_TUNE_KEY = "fine_tune_from"

Weights = dict[str, torch.Tensor]


@contextmanager
def starting_point(archive: str, params: Params, run: str) -> Iterator[Weights]:
    """Yield the weights. While the block lasts, `params` builds a model that they fit."""
    with tempfile.TemporaryDirectory() as scratch:
        source = Path(archive) if Path(archive).is_dir() else _unpack(archive, Path(scratch))
        if not Path(get_weights_path(source)).exists():
            raise SetupError(f"{archive} holds no trained model. Name a model.tar.gz.")
        check_format(source)
        for vectors in (source / ASSETS).glob("vectors-*"):
            with atomic_path(asset_path(run, vectors.name)) as partial:
                shutil.copyfile(vectors, partial)
        remove_keys_from_params(params["model"], ["pretrained_file"])
        params["vocabulary"] = {"type": "from_files", "directory": str(source / "vocabulary")}
        yield torch.load(get_weights_path(source), map_location="cpu")


def check_fit(model: Model, weights: Weights, archive: str) -> None:
    ours, theirs = (
        {(k, v.shape) for k, v in each.items()} for each in (model.state_dict(), weights)
    )
    if different := sorted({name for name, _ in ours ^ theirs}):
        raise SetupError(
            f"This model differs from the one in {archive}, at {', '.join(different[:3])}. "
            "Fine-tuning cannot change features or sizes: build the config on that run's "
            f"config.json and leave those alone, or remove {FINE_TUNE_KEY} to train from scratch."
        )


def _unpack(archive: str, folder: Path) -> Path:
    try:
        with tarfile.open(archive) as packed:
            packed.extractall(folder, filter="data")
    except (tarfile.TarError, EOFError, zlib.error) as error:
        raise SetupError(f"{archive} is not a whole model archive: {error}") from None
    return folder
