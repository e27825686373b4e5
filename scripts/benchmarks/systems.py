"""The systems that are compared, as AllenNLP configs."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from allennlp.common.params import evaluate_snippet, with_overrides

CONFIGS = Path(__file__).resolve().parents[2] / "training_config"
WORDS = "model.text_field_embedder.token_embedders.tokens."
FEATURES = "features.exact_match() + features.lemma_match() + features.pos(6)"


@dataclass(frozen=True)
class Setting:
    train: str
    dev: str
    #: Drawn across the articles of `train` and `dev`.
    train_sample: str
    dev_sample: str
    vectors: str
    device: int


def shipped(name: str, features: str, overrides: dict[str, Any]) -> dict[str, Any]:
    """A shipped config plus a jsonnet expression, for one epoch with no callbacks."""
    source = (
        f"local features = import {json.dumps(str(CONFIGS / 'lib/features.libsonnet'))};"
        f"(import {json.dumps(str(CONFIGS / f'{name}.jsonnet'))}) + {features}"
    )
    overrides = {"trainer.num_epochs": 1, "trainer.callbacks": []} | overrides
    return with_overrides(json.loads(evaluate_snippet("", source)), overrides)


def ours(setting: Setting, features: str = "{}", **model: Any) -> dict[str, Any]:
    overrides = {
        "train_data_path": setting.train_sample,
        "validation_data_path": setting.dev_sample,
        "dataset_reader.filters": {},  # the peer has none
        WORDS + "pretrained_file": setting.vectors,
        WORDS + "max_words": 0,  # as the peer, only the training words
        "trainer.cuda_device": setting.device,
    }
    overrides |= {f"model.{key}": value for key, value in ({"precision": "fp32"} | model).items()}
    return shipped("bidaf/baseline", features, overrides)


def peer(setting: Setting, mask_lstms: bool = True) -> dict[str, Any]:
    """allennlp-models' BiDAF at hidden size 100 on words alone, with buckets and no tagger.

    Its frozen vectors are random, which costs the same, since it cannot read a spaCy pipeline.
    """

    def lstm(inputs: int, layers: int = 1) -> dict[str, Any]:
        shape = {"input_size": inputs, "hidden_size": 100, "num_layers": layers}
        return {"type": "lstm", "bidirectional": True, "dropout": 0.2 * (layers > 1), **shape}

    words = {"type": "embedding", "embedding_dim": 300, "projection_dim": 100, "trainable": False}
    # A trained pipeline runs its network even with every tag off, and gives the same tokens.
    tokenizer = {"type": "spacy", "language": "blank:en", "pos_tags": False}
    buckets = {"type": "bucket", "batch_size": 64, "sorting_keys": ["passage"]}
    return {
        "dataset_reader": {"type": "squad", "tokenizer": tokenizer},
        "train_data_path": setting.train_sample,
        "validation_data_path": setting.dev_sample,
        "data_loader": {"batch_sampler": buckets | {"padding_noise": 0.03}},
        "model": {
            "type": "bidaf",
            "text_field_embedder": {"token_embedders": {"tokens": words}},
            "num_highway_layers": 2,
            "phrase_layer": lstm(100),
            "matrix_attention": {"type": "linear", "combination": "x,y,x*y"}
            | {"tensor_1_dim": 200, "tensor_2_dim": 200},
            "modeling_layer": lstm(800, layers=2),
            "span_end_encoder": lstm(1400),
            "mask_lstms": mask_lstms,
        },
        "trainer": {
            "num_epochs": 1,
            "cuda_device": setting.device,
            "optimizer": {"type": "adadelta", "lr": 0.5},
            "grad_norm": 5.0,
            "moving_average": {"type": "exponential", "decay": 0.999},
            "validation_metric": "+f1",
            "run_confidence_checks": False,
            "enable_default_callbacks": False,
        },
    }
