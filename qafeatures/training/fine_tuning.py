"""Starting a run from a trained model: its vocabulary, its word vectors and its weights.

A feature that the archive lacks is added from a zero start, so the run begins as that model.
"""

import json
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from copy import deepcopy
from pathlib import Path
from typing import Any, Union

import torch
from allennlp.common import Params
from allennlp.common.params import remove_keys_from_params
from allennlp.common.util import is_distributed
from allennlp.data import DataLoader, Instance, Vocabulary
from allennlp.models import Model
from allennlp.models.archival import CONFIG_NAME, get_weights_path

from qafeatures.archive_format import asset_path
from qafeatures.corpus.fingerprint import Fingerprint, read_fingerprint
from qafeatures.data.loader import BucketLoader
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
from qafeatures.runtime.manifest import is_export
from qafeatures.runtime.vector_tables import carry_over
from qafeatures.training.starting_points import as_run_folder, find_starting_point, linked_vectors

FINE_TUNE_KEY = "fine_tune_from"
_EMBEDDER = "text_field_embedder"

Weights = dict[str, torch.Tensor]


@Vocabulary.register("with_new_namespaces", constructor="from_files_and_new_features")
class _FineTuningVocabulary(Vocabulary):
    @classmethod
    def from_files_and_new_features(
        cls,
        instances: Iterable[Instance],
        directory: str,
        max_vocab_size: Union[int, dict[str, int], None] = None,
    ) -> Vocabulary:
        """The saved namespaces as they are, since weights depend on them, and any new ones."""
        vocabulary = Vocabulary.from_files(directory)
        counts: dict[str, dict[str, int]] = defaultdict(lambda: defaultdict(int))
        for instance in instances:
            instance.count_vocab_items(counts)
        new = counts.keys() - vocabulary.get_namespaces()
        counted = {name: counts[name] for name in sorted(new)}
        vocabulary.extend_from_vocab(Vocabulary(counted, max_vocab_size=max_vocab_size))  # type: ignore[arg-type]
        return vocabulary


@contextmanager
def starting_point(archive: str, params: Params, run: str) -> Iterator[tuple[Weights, Fingerprint]]:
    """Yield the weights and their fingerprint. In the block, `params` builds a model to fit."""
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
    """The archive's weights, and the model's own for the features that it adds."""
    fresh: list[str] = []
    for place, module in model.named_modules():
        if isinstance(module, FeatureEmbedder):
            for name in module.zero_start:
                if f"{place}.zero_start.{name}.weight" not in weights:
                    fresh += (f"{place}.{path}." for path in module.paths_of(name))
    ours = model.state_dict()
    weights = weights | {key: ours[key] for key in ours if key.startswith(tuple(fresh))}
    check_fit(model, weights, archive)
    return weights


def check_fit(model: Model, weights: Weights, archive: str) -> None:
    ours, theirs = (
        {(k, v.shape) for k, v in each.items()} for each in (model.state_dict(), weights)
    )
    if different := sorted({name for name, _ in ours ^ theirs}):
        raise _different(archive, different)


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
    """The archive has the vectors, but for those of a new feature."""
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
