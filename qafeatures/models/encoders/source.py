"""The files that `model.encoder.name` stands for: a folder's, or a hub model's."""

import re
from collections.abc import Iterable
from pathlib import Path

from qafeatures.errors import MissingPiece, SetupError

CONFIG_FILE = "config.json"
_VOCABULARIES = ("tokenizer.json", "vocab.txt", "vocab.json", "*.model")
_TOKENIZER_OPTIONS = (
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
    """The config, tokenizer and weights, by file name. They alone decide what the encoder does."""
    folder = encoder_folder(name, download)
    files = _matching(folder, (CONFIG_FILE, *_VOCABULARIES, *_TOKENIZER_OPTIONS)) + _weights(folder)
    return {file.name: file for file in sorted(files)}


def encoder_folder(name: str, download: bool = False) -> Path:
    """A hub model that is in the cache is used as it is, with no look at the network."""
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

    try:
        cached = Path(snapshot_download(name, local_files_only=True))
        if not _lacking(cached):
            return cached
    except HFValidationError:
        raise MissingPiece(
            f"The encoder {name} is neither a folder nor a hub name. Check model.encoder.name."
        ) from None
    except OSError:
        pass
    if not download:
        raise MissingPiece(f"The encoder {name} is not a folder, and has not been downloaded yet.")
    try:
        for weights in _WEIGHTS:
            wanted = [CONFIG_FILE, *_VOCABULARIES, *_TOKENIZER_OPTIONS, *weights]
            folder = Path(snapshot_download(name, allow_patterns=wanted))
            if _weights(folder):
                break
    except (OSError, RuntimeError) as error:  # the hub's and the network's, and hf_xet's
        raise MissingPiece(
            f"The encoder {name} is not a folder, and the hub did not give it "
            f"({type(error).__name__}). Check model.encoder.name and the network."
        ) from None
    return folder


def _lacking(folder: Path) -> str | None:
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
