"""Starting a run from a trained model: its vocabulary, its word vectors and its weights.

`fine_tune_from` may name a shipped reader, an export, an archive or a run folder. Each is first
brought into the form of a run folder. A feature that the model lacks is added with zero weights, so
the run begins by answering exactly as that model does.
"""

import json
import shutil
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from copy import deepcopy
from pathlib import Path
from typing import Any, Union

import numpy as np
import torch
from allennlp.common import Params
from allennlp.common.params import remove_keys_from_params
from allennlp.common.util import is_distributed
from allennlp.data import DataLoader, Instance, Vocabulary
from allennlp.models import Model
from allennlp.models.archival import CONFIG_NAME, get_weights_path

from qafeatures.archive_format import ASSETS, CORRECTIONS, asset_path, check_links
from qafeatures.corpus.fingerprint import Fingerprint, read_fingerprint
from qafeatures.data.loader import BucketLoader
from qafeatures.data.own_code import restore_vocabulary
from qafeatures.errors import SetupError
from qafeatures.files import write_text
from qafeatures.models.encoders.encoder import outline_keys, stored_keys
from qafeatures.models.layers.fusion import (
    ADDED_FILE,
    WORDS,
    FeatureEmbedder,
    feature_names,
    read_added,
)
from qafeatures.models.vector_files import SPACY_PREFIX
from qafeatures.runtime.calibration import export_fingerprint
from qafeatures.runtime.manifest import (
    MANIFEST_FILE,
    TRAINING_CONFIG,
    TRAINING_WEIGHTS,
    VOCABULARY_FILE,
    LinkedVectors,
    damaged,
    is_export,
    read_manifest,
    read_namespaces,
)
from qafeatures.runtime.shipped import reader_path
from qafeatures.runtime.vector_tables import DAMAGE, carry_over
from qafeatures.runtime.word_network import check_link
from qafeatures.training.archives import open_model
from qafeatures.training.checkpointer import Weights

FINE_TUNE_KEY = "fine_tune_from"
_EMBEDDER = "text_field_embedder"


@Vocabulary.register("with_new_namespaces", constructor="from_files_and_new_features")
class _FineTuningVocabulary(Vocabulary):
    @classmethod
    def from_files_and_new_features(
        cls,
        instances: Iterable[Instance],
        directory: str,
        max_vocab_size: Union[int, dict[str, int], None] = None,
    ) -> Vocabulary:
        """The saved vocabulary, plus the namespaces that only the new features have.

        Args:
            instances: The training data, in which the new namespaces are counted.
            directory: The saved vocabulary. Its namespaces stay as they are, since the weights
                depend on them.
            max_vocab_size: The most tokens in a new namespace, for all of them or by name.
        """
        vocabulary = Vocabulary.from_files(directory)
        counts: dict[str, dict[str, int]] = defaultdict(lambda: defaultdict(int))
        for instance in instances:
            instance.count_vocab_items(counts)
        new = counts.keys() - vocabulary.get_namespaces()
        counted = {name: counts[name] for name in sorted(new)}
        vocabulary.extend_from_vocab(Vocabulary(counted, max_vocab_size=max_vocab_size))  # type: ignore[arg-type]
        return vocabulary


def find_starting_point(name: str) -> Path:
    """The path that `fine_tune_from` means. A run folder goes before a shipped reader's name."""
    return Path(name) if (Path(name) / CONFIG_NAME).exists() else reader_path(name)


def as_run_folder(name: str, scratch: Path) -> Path:
    """The run folder that `fine_tune_from` names, unpacked into `scratch` if it is not one."""
    path = find_starting_point(name)
    return open_model(unpack_export(path, scratch) if is_export(path) else path, scratch).folder


def linked_vectors(name: str) -> str | None:
    """The `pretrained_file` for a starting point that links to its word vectors, or else None."""
    path = find_starting_point(name)
    if not (is_export(path) and isinstance(link := read_manifest(path).vectors, LinkedVectors)):
        return None
    check_link(link)
    return SPACY_PREFIX + link.pipeline


@contextmanager
def starting_point(archive: str, params: Params, run: str) -> Iterator[tuple[Weights, Fingerprint]]:
    """Open a trained model, and change a config so that it builds a model to fit its weights.

    Args:
        archive: The value of `fine_tune_from`.
        params: The new run's config, which is changed in place. It names temporary files, so the
            model must be built inside the block.
        run: The new run's folder, which gets the starting model's word vectors.

    Yields:
        The starting model's weights, and the fingerprint of its training questions.
    """
    if (find_starting_point(archive) / CORRECTIONS).exists():
        print(f"note: Training starts from {archive} without its correction.", file=sys.stderr)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        source = as_run_folder(archive, Path(scratch))
        carry_over(source, run)
        model, trained = params["model"], Params.from_file(source / CONFIG_NAME)["model"]
        if _has_encoder(model) != _has_encoder(trained):
            raise _different(archive, ["the encoder"])
        if _has_encoder(model):
            model["encoder"].update(stored_keys(source))
        embedder, before = model.get(_EMBEDDER, {}), trained.get(_EMBEDDER, {})
        if feature_names(before) and embedder.get("at", "input") != before.get("at", "input"):
            raise _different(archive, [f"model.{_EMBEDDER}.at"])
        new = feature_names(embedder) - feature_names(before)
        if embedder.get("type") == "fused" and (added := {*new, *read_added(source)}):
            write_text(asset_path(run, ADDED_FILE), json.dumps(sorted(added)) + "\n")
        _drop_vector_files(model, but=new)
        if vectors := linked_vectors(archive):
            embedder["token_embedders"][WORDS]["pretrained_file"] = vectors
        sizes = (params.pop("vocabulary", None) or {}).get("max_vocab_size", None)
        params["vocabulary"] = {"type": "from_files", "directory": str(source / "vocabulary")}
        if new or is_export(find_starting_point(archive)):  # an export may have left out the words
            _require_all_data(params)
            params["vocabulary"].update({"type": "with_new_namespaces", "max_vocab_size": sizes})
        yield torch.load(get_weights_path(source), map_location="cpu"), read_fingerprint(source)


def fitted_weights(model: Model, weights: Weights, archive: str) -> Weights:
    """A state dict for `model`: the archive's `weights`, and its own for the features that it adds.

    Raises SetupError if the two differ in any other way.
    """
    fresh: list[str] = []
    for place, module in model.named_modules():
        if isinstance(module, FeatureEmbedder):
            for name in module.zero_start:
                if f"{place}.zero_start.{name}.weight" not in weights:
                    fresh += (f"{place}.{path}." for path in module.paths_of(name))
    ours = model.state_dict()
    weights = weights | {key: ours[key] for key in ours if key.startswith(tuple(fresh))}
    shapes, stored = ({(k, v.shape) for k, v in each.items()} for each in (ours, weights))
    if different := sorted({name for name, _ in shapes ^ stored}):
        raise _different(archive, different)
    return weights


def model_outline(config: Mapping[str, Any], require_files: bool) -> dict[str, Any]:
    """The config's `model`, changed so that it can be built with no weights and no archive."""
    model = deepcopy(config["model"])
    fine_tuning, embedder = config.get(FINE_TUNE_KEY), model.get(_EMBEDDER)
    if _has_encoder(model):
        if "load_weights" in model["encoder"]:  # it would train on whatever was in memory
            raise SetupError("model.encoder.load_weights is set by qafeatures itself. Remove it.")
        name = model["encoder"].get("name")
        model["encoder"] |= outline_keys(name, require_files, unread=bool(fine_tuning))
    elif fine_tuning and isinstance(embedder, dict) and embedder.get("type") == "fused":
        embedder["added"] = sorted(feature_names(embedder))  # any of them may be
    return model


def why_not_trainable(export: Path) -> str | None:
    """Why an export cannot be fine-tuned, or None if it can be."""
    if (export / TRAINING_CONFIG).exists():
        return None
    return (
        f"{export} has no weights to train. Name the archive that it came from, or export that "
        "again with --trainable."
    )


def unpack_export(export: Path, folder: Path) -> Path:
    """Make `folder` into a run folder, from an export that kept its trainable weights."""
    read_manifest(export)
    if reason := why_not_trainable(export):
        raise SetupError(reason)
    check_links(export, MANIFEST_FILE)
    namespaces = read_namespaces(export)
    if any(Path(name).name != name for name in namespaces):  # each becomes a file's name
        raise damaged(export / VOCABULARY_FILE, ValueError("a namespace is a path"))
    shutil.copyfile(export / TRAINING_CONFIG, folder / CONFIG_NAME)
    if (export / ASSETS).exists():
        shutil.copytree(export / ASSETS, folder / ASSETS)
    export_fingerprint(export).write(folder)
    restore_vocabulary(namespaces).save_to_files(str(folder / "vocabulary"))
    try:
        with np.load(export / TRAINING_WEIGHTS) as saved:
            weights = {name: torch.from_numpy(values) for name, values in saved.items()}
    except DAMAGE as error:
        raise damaged(export / TRAINING_WEIGHTS, error) from None
    widened = {name: w.float() if w.is_floating_point() else w for name, w in weights.items()}
    torch.save(widened, folder / "weights.th")
    return folder


def _require_all_data(params: Params) -> None:
    """Each process counts the new namespaces itself, and all must count the same."""
    if not is_distributed():
        return
    name = params["data_loader"].get("type", DataLoader.default_implementation)
    if not issubclass(DataLoader.resolve_class_name(name)[0], BucketLoader):
        raise SetupError(
            "Distributed fine-tuning from an export, or with a new feature, needs the "
            'data_loader.type "length_buckets".'
        )


def _has_encoder(model: Mapping[str, Any]) -> bool:
    return model.get("type") == "encoder_reader" and isinstance(model.get("encoder"), Mapping)


def _drop_vector_files(model: Params, but: set[str]) -> None:
    """Remove every `pretrained_file` but a new feature's, since the archive has those vectors."""
    embedders = model.get(_EMBEDDER, {}).get("token_embedders", {})
    new = {name: embedders.pop(name).as_dict(quiet=True) for name in but if name in embedders}
    remove_keys_from_params(model, ["pretrained_file"])
    embedders.update(new)


def _different(archive: str, places: list[str]) -> SetupError:
    return SetupError(
        f"This model differs from the one in {archive}, at {', '.join(places[:3])}. Fine-tuning "
        "can add features, but cannot remove them or change sizes: build the config on that run's "
        f"config.json and leave those alone, or remove {FINE_TUNE_KEY} to train from scratch."
    )
