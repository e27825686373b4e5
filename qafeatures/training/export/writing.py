"""Writing an exported reader's folder, whole or not at all."""

import json
import math
import shutil
import sys
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from allennlp.common.params import Params, remove_keys_from_params
from allennlp.data import TokenIndexer

from qafeatures.archive_format import ASSETS
from qafeatures.corpus import Example
from qafeatures.data.annotators import NltkAnnotator, SpacyAnnotator
from qafeatures.data.built_in import FunctionIndexer, ShuffledIndexer
from qafeatures.data.fields import collate
from qafeatures.data.own_code import code_of_text_classes
from qafeatures.errors import MissingPiece, SetupError
from qafeatures.features.base import UNKNOWN_ID, unshuffled
from qafeatures.features.catalogue import CLASSES
from qafeatures.features.function import FunctionFeature
from qafeatures.features.kept_code import OWN_CLASSES, keep_code, keep_function, read_record
from qafeatures.features.marks import shown
from qafeatures.features.user_code import UserCode
from qafeatures.files import whole_folder, write_text
from qafeatures.models.encoders.model import EncoderModel
from qafeatures.models.layers.fusion import WORDS
from qafeatures.models.span_model import SpanModel
from qafeatures.models.vector_files import SPACY_PREFIX
from qafeatures.models.word_vectors import WordVectors
from qafeatures.runtime.manifest import (
    MANIFEST_FILE,
    READ_GRAPH,
    TRAINING_CONFIG,
    TRAINING_WEIGHTS,
    VOCABULARY_FILE,
    ExportManifest,
    LinkedVectors,
    OwnCode,
    TextKeys,
)
from qafeatures.runtime.reader import Reader
from qafeatures.runtime.spans.lines import Line
from qafeatures.runtime.vector_tables import in_blocks
from qafeatures.runtime.word_network import PipelineTable, vectors_hash
from qafeatures.text.pipelines import NO_ROW
from qafeatures.training.export.networks import (
    Traces,
    quantize,
    quantize_pieces,
    write_piece_graphs,
    write_word_graphs,
)
from qafeatures.training.export.sources import Config, TrainedModel

_ANNOTATORS: dict[type, str] = {SpacyAnnotator: "spacy", NltkAnnotator: "nltk"}
#: The first is traced. The second has other lengths, and must score as it does in the model.
_TRACED = Example(0, "Ann Lee rowed the mail across to Skarn in 1914, and back.", "Who rowed it?")
_PROBE = Example(
    1, "A ferryman named Ivo sold figs there.", "What did the old ferryman sell there?"
)


@dataclass(frozen=True)
class ExportOptions:
    """How an export stores its weights and vectors. `export_model` describes each."""

    int8: bool = False
    trainable: bool = False
    copy_vectors: bool = False


@dataclass
class SharedWork:
    """What the exports of one network have in common, however its trainable weights differ.

    Tracing and comparing the word vectors take most of an export's time, so they are done once.
    """

    traces: Traces = field(default_factory=dict)
    link: LinkedVectors | None = None


def write_reader(
    trained: TrainedModel,
    target: Path,
    options: ExportOptions | None = None,
    shared: SharedWork | None = None,
) -> ExportManifest:
    """Export a trained model, and check that the export answers as the model does.

    Args:
        trained: The model, which is changed in place and cannot be used afterwards.
        target: A folder that is absent or empty.
        options: How to store the weights and the vectors.
        shared: To export several trainings of one config quickly, give each the same object.

    Returns:
        The export's manifest.
    """
    with whole_folder(target, MANIFEST_FILE) as folder, torch.no_grad():
        return _write(trained, folder, options or ExportOptions(), shared or SharedWork())


def _write(
    trained: TrainedModel, folder: Path, options: ExportOptions, shared: SharedWork
) -> ExportManifest:
    model, is_new_trace = trained.model, not shared.traces

    def announce(step: str) -> None:
        if isinstance(model, EncoderModel):  # each of whose steps may take a minute
            print(f"{step} ...", file=sys.stderr, flush=True)

    announce("Tracing the network")
    (folder / ASSETS).mkdir(parents=True)
    if options.trainable:
        _write_weights(trained, folder)
    expected = model(**_batch(trained, _PROBE), no_answer_threshold=1)["prediction"][0]
    text, own = _describe_text(trained)
    table, batch = _pretrained_table(model), _batch(trained, _TRACED)
    if isinstance(model, EncoderModel):
        inputs = write_piece_graphs(model, batch, folder, shared.traces)
    else:
        inputs = write_word_graphs(model, batch, table is not None, folder, shared.traces)

    # The words' vocabulary is large, and is kept only for whatever reads their ids.
    reads_ids = own.modules or any(name.endswith(f".{WORDS}.tokens") for name in inputs)
    may_link = table and not (reads_ids or options.copy_vectors)
    link = shared.link = (shared.link or _link_vectors(trained, table)) if may_link else None
    if not reads_ids and (link or not table):
        del text.token_indexers[WORDS]
    _write_vocabulary(trained, text.token_indexers, folder)
    _copy_assets(trained.folder, folder, f"vectors-{table.namespace}.*" if table and link else "")
    _carry_code(trained, text, folder)
    vectors: LinkedVectors | str | None = table.namespace if table else None
    if link:  # a shared link may be that of a reader with a compact copy, which this one lacks
        vectors = link.model_copy(update={"compact": False})
    manifest = ExportManifest(
        kind="pieces" if isinstance(model, EncoderModel) else "words",
        int8=options.int8,
        text=text,
        own=own,
        vectors=vectors,
        null_token=model.null_token,
        conditional_end=model.conditional_end,
        no_answer_threshold=model.no_answer_threshold,
        decoder=vars(model.decoder),
        window_size=model.windows.size,
        window_overlap=model.windows.overlap,
    )
    manifest.write(folder)
    if is_new_trace:
        announce("Checking the export against the model")
        _check(trained, folder, expected)
    if options.int8:
        announce("Quantizing")
        quantize(folder / READ_GRAPH)
        if manifest.kind == "pieces":
            quantize_pieces(folder)
    return manifest


def _describe_text(trained: TrainedModel) -> tuple[TextKeys, OwnCode]:
    """The keys for tokens, annotations and features, and which of those need AllenNLP."""
    keys, built, own = trained.text_keys, trained.dataset_reader, OwnCode()
    modules: set[str] = set()
    indexers = {}
    for name, indexer in built.token_indexers.items():
        needed: set[str] = set()
        indexers[name] = _describe_indexer(keys["token_indexers"][name], indexer, needed)
        own.features += [name] if needed else []
        modules |= needed
    annotator = {"type": "spacy"}
    if built.layers:
        annotator = _as_object(keys.get("annotator") or {})
        if type(built.annotator) in _ANNOTATORS:
            annotator["type"] = _ANNOTATORS[type(built.annotator)]
        else:
            own.annotator = True
            modules.add(type(built.annotator).__module__)
    own.modules = sorted(modules)
    text = TextKeys(
        tokenizer=keys.get("tokenizer"),
        annotator=annotator,
        layers=built.layers,
        lowercase=keys.get("lowercase", False),
        drop_punctuation=keys.get("drop_punctuation", False),
        token_indexers=indexers,
    )
    return text, own


def _describe_indexer(keys: Config | str, indexer: TokenIndexer, modules: set[str]) -> Config:
    """Adds to `modules` those whose classes need AllenNLP."""
    config, kind = _as_object(keys), type(indexer)
    if not kind.__module__.startswith("qafeatures."):
        modules.add(kind.__module__)
    elif isinstance(indexer, FunctionIndexer):  # a config may also name it by its dotted path
        config["type"] = indexer.type_name
    else:
        config["type"] = next(name for name, plain in CLASSES.items() if issubclass(kind, plain))
    if isinstance(indexer, ShuffledIndexer):
        config["indexer"] = _describe_indexer(config["indexer"], indexer.indexer, modules)
    return config


def _as_object(keys: Config | str) -> Config:
    return {"type": keys} if isinstance(keys, str) else dict(keys)


def _link_vectors(trained: TrainedModel, words: Any) -> LinkedVectors | None:
    """The installed package that gives every known word the vector that `words` does, if any."""
    source = trained.model_keys["text_field_embedder"]["token_embedders"][WORDS]
    pipeline = (source.get("pretrained_file") or "").removeprefix(SPACY_PREFIX)
    if not pipeline.isidentifier():  # a path would mean nothing on another machine
        return None
    try:
        installed = PipelineTable(pipeline)
    except MissingPiece:
        return None
    rows, table = words.arrays()
    if table.shape != installed.table.shape:
        return None
    blocks = zip(in_blocks(table), in_blocks(installed.table), strict=True)
    tokens = trained.model.vocab.get_index_to_token_vocabulary(words.namespace)
    found = installed.find([tokens[n] for n in range(len(tokens))])
    found[: UNKNOWN_ID + 1] = NO_ROW
    same = all(np.array_equal(ours, theirs.astype(np.float16)) for ours, theirs in blocks)
    if not (same and np.array_equal(rows, found)):
        return None
    return LinkedVectors(pipeline=pipeline, sha256=vectors_hash(pipeline))


def _carry_code(trained: TrainedModel, text: TextKeys, folder: Path) -> None:
    """The run's copies of the user's code have come with its assets. Where the model did not use
    a copy, as one from an earlier release does not, copy the code that it did use."""
    for indexer in map(unshuffled, shown(trained.dataset_reader.token_indexers).values()):
        if isinstance(indexer, FunctionFeature) and type(indexer.code) is UserCode:
            keep_function(indexer, folder)
    record = read_record(folder, OWN_CLASSES)
    if not (record and record.may_run) and (code := code_of_text_classes(dict(text), folder)):
        keep_code(code, OWN_CLASSES, folder)


def _pretrained_table(model: SpanModel) -> WordVectors | None:
    """The words' frozen table, which stays outside the graph."""
    words = getattr(model.embedder, "words", None)
    return words if type(words) is WordVectors and words.embedding is None else None


def _probe(trained: TrainedModel, example: Example) -> Example:
    """With each precomputed feature that the model reads, marking nothing."""
    indexers = trained.dataset_reader.token_indexers.values()
    return replace(example, features={n: () for i in indexers for n in getattr(i, "needs", ())})


def _batch(trained: TrainedModel, example: Example) -> dict[str, Any]:
    (instance,) = trained.dataset_reader.examples_to_instances([_probe(trained, example)])
    instance.index_fields(trained.model.vocab)
    batch = collate([instance])
    return {key: batch[key] for key in ("question", "passage", "metadata")}


def _write_vocabulary(trained: TrainedModel, kept: Collection[str], folder: Path) -> None:
    """Without the namespaces that only the indexers outside `kept` read."""
    vocabulary, indexers = trained.model.vocab, trained.dataset_reader.token_indexers
    read = {name: _namespace(indexer) for name, indexer in indexers.items()}
    unused = set(read.values()) - {read[name] for name in kept}
    tokens = {
        name: [token for _, token in sorted(vocabulary.get_index_to_token_vocabulary(name).items())]
        for name in sorted(vocabulary.get_namespaces() - unused)
    }
    write_text(folder / VOCABULARY_FILE, json.dumps(tokens, indent=0) + "\n")


def _namespace(indexer: object) -> str | None:
    return getattr(getattr(indexer, "indexer", indexer), "namespace", None)  # it may be shuffled


def _copy_assets(run: Path, folder: Path, but: str) -> None:
    if (run / ASSETS).is_dir():
        skipped = shutil.ignore_patterns(but, "format.json")
        shutil.copytree(run / ASSETS, folder / ASSETS, ignore=skipped, dirs_exist_ok=True)


def _write_weights(trained: TrainedModel, folder: Path) -> None:
    keys = Params(trained.model_keys).duplicate()
    remove_keys_from_params(keys, ["pretrained_file"])
    config = {"model": keys.as_dict(quiet=True)}
    write_text(folder / TRAINING_CONFIG, json.dumps(config, indent=2) + "\n")
    weights = {
        name: (each.half() if each.is_floating_point() else each).numpy()
        for name, each in trained.model.state_dict().items()
    }
    np.savez_compressed(folder / TRAINING_WEIGHTS, allow_pickle=False, **weights)


def _check(trained: TrainedModel, folder: Path, expected: Line) -> None:
    """Compare the export with the model on a second question, since tracing follows only one path
    through each module."""
    (found,) = Reader(folder, 1, trained.packages).answer([_probe(trained, _PROBE)], threshold=1)
    keys = "score", "no_answer_probability"
    if not all(math.isclose(found[key], expected[key], abs_tol=1e-3) for key in keys):
        raise SetupError(
            f"The export scores a test question at {found['score']:.4f}, and the model at "
            f"{expected['score']:.4f}. A module of your own may depend on padding, on chance, "
            "or on the length of the text that it was traced with."
        )
