"""Finding the files of the encoder that `model.encoder.name` names, in a folder or on the hub.

This module imports no PyTorch, so that a light install can find a checkpoint too.
"""

import re
from collections.abc import Iterable
from pathlib import Path

from qafeatures.errors import MissingPiece, SetupError

CONFIG_FILE = "config.json"
_VOCABULARIES = ("tokenizer.json", "vocab.txt", "vocab.json", "*.model")
#: Every file but the weights.
_SETTINGS = (
    CONFIG_FILE,
    *_VOCABULARIES,
    "merges.txt",
    "tokenizer_config.json",
    "special_tokens_map.json",
    "added_tokens.json",
)
#: In the order in which transformers looks for them. Each may be one file, or shards and an index.
_WEIGHTS = (
    ("model.safetensors", "model-*.safetensors", "model.safetensors.index.json"),
    ("pytorch_model.bin", "pytorch_model-*.bin", "pytorch_model.bin.index.json"),
)


def encoder_files(name: str, download: bool = False) -> dict[str, Path]:
    """The files that decide what an encoder does: its config, tokenizer and weights, by name.

    The arguments are those of `encoder_folder`.
    """
    folder = encoder_folder(name, download)
    files = _matching(folder, _SETTINGS) + _weights(folder)
    return {file.name: file for file in sorted(files)}


def encoder_folder(name: str, download: bool = False) -> Path:
    """The folder that holds an encoder. A cached hub model is used without asking the network.

    Args:
        name: A folder, or a model's name on the Hugging Face hub.
        download: Fetch a hub model that is not in the cache, in place of raising `MissingPiece`.
    """
    folder = Path(name).expanduser()
    if not folder.is_dir():
        folder = _from_hub(name, download)
    if lacking := _lacking(folder):
        raise SetupError(
            f"The encoder {name} has no {lacking}. It needs the files that `save_pretrained` "
            "writes for a model and for its tokenizer."
        )
    return folder


def _from_hub(name: str, download: bool) -> Path:
    from huggingface_hub import snapshot_download
    from huggingface_hub.errors import HFValidationError

    # Only one kind of weights is fetched. The hub judges a cached model by the same patterns.
    choices = [[*_SETTINGS, *weights] for weights in _WEIGHTS]
    for patterns in choices:
        try:
            folder = Path(snapshot_download(name, allow_patterns=patterns, local_files_only=True))
        except HFValidationError:
            raise MissingPiece(
                f"The encoder {name} is neither a folder nor a hub name. Check model.encoder.name."
            ) from None
        except OSError:  # it is not in the cache, or only in part
            continue
        if not _lacking(folder):
            return folder
    if not download:
        raise MissingPiece(f"The encoder {name} is not a folder, and has not been downloaded yet.")
    for patterns in choices:
        try:
            folder = Path(snapshot_download(name, allow_patterns=patterns))
        except Exception as error:  # each release of the hub raises another HTTP library's errors
            raise MissingPiece(
                f"The encoder {name} is not a folder, and the hub did not give it "
                f"({type(error).__name__}). Check model.encoder.name, the network and the free "
                "disk space."
            ) from None
        if _weights(folder):
            break
    return folder


def _lacking(folder: Path) -> str | None:
    """The first part of a checkpoint that `folder` lacks, in words, or None."""
    parts = {
        CONFIG_FILE: (folder / CONFIG_FILE).exists(),
        "tokenizer": _matching(folder, _VOCABULARIES),
        "PyTorch weights": _weights(folder),
        "whole set of shards": _is_whole(_weights(folder)),
    }
    return next((part for part, found in parts.items() if not found), None)


def _is_whole(weights: list[Path]) -> bool:
    """A download may have stopped between shards, whose names say how many there are."""
    totals = [int(found[1]) for file in weights if (found := re.search(r"-of-(\d+)\.", file.name))]
    has_index = any(file.suffix == ".json" for file in weights)
    return has_index == bool(totals) and all(total == len(totals) for total in totals)


def _weights(folder: Path) -> list[Path]:
    return next(filter(None, (_matching(folder, patterns) for patterns in _WEIGHTS)), [])


def _matching(folder: Path, patterns: Iterable[str]) -> list[Path]:
    return [file for pattern in patterns for file in folder.glob(pattern) if file.is_file()]
