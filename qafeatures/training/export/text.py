"""What an export needs outside its graphs: features, the annotator, and word vectors."""

from typing import Any

import numpy as np
from allennlp.data import TokenIndexer

from qafeatures.data.annotators import NltkAnnotator, SpacyAnnotator
from qafeatures.data.built_in import ShuffledIndexer
from qafeatures.errors import MissingPiece
from qafeatures.features.catalogue import CLASSES, SHORTHANDS
from qafeatures.features.vocabulary import UNKNOWN_ID
from qafeatures.models.layers.fusion import WORDS
from qafeatures.models.vectors.files import SPACY_PREFIX
from qafeatures.runtime.manifest import LinkedVectors, OwnCode, TextKeys
from qafeatures.runtime.vector_tables import in_blocks
from qafeatures.runtime.vectors import PipelineTable, vectors_hash
from qafeatures.text.vectors import NO_ROW
from qafeatures.training.export.sources import Config, Trained

_ANNOTATORS: dict[type, str] = {SpacyAnnotator: "spacy", NltkAnnotator: "nltk"}


def describe_text(trained: Trained) -> tuple[TextKeys, OwnCode]:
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
    elif config["type"] not in SHORTHANDS:  # a config may also name it by its dotted path
        config["type"] = next(name for name, plain in CLASSES.items() if issubclass(kind, plain))
    if isinstance(indexer, ShuffledIndexer):
        config["indexer"] = _describe_indexer(config["indexer"], indexer.indexer, modules)
    return config


def _as_object(keys: Config | str) -> Config:
    return {"type": keys} if isinstance(keys, str) else dict(keys)


def link_vectors(trained: Trained, words: Any) -> LinkedVectors | None:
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
