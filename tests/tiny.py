"""Shipped configs, shrunk until they train in a moment."""

import json
import logging
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest
import torch
from allennlp.commands.train import train_model
from allennlp.common import Params
from allennlp.common.params import evaluate_snippet, with_overrides
from allennlp.data import DatasetReader, Vocabulary
from allennlp.models import Model

import qafeatures.plugin  # noqa: F401
from qafeatures.corpus import Example, read_examples
from qafeatures.data.annotators import NltkAnnotator
from qafeatures.data.fields import collate
from qafeatures.errors import MissingPiece

ROOT = Path(__file__).parent.parent
CONFIGS = ROOT / "training_config"
DATA = ROOT / "fixtures" / "questions.json"
VECTORS = ROOT / "fixtures" / "vectors.txt"
ALLENNLP = [sys.executable, "-m", "allennlp"]
PRETRAINED = "model.text_field_embedder.token_embedders.tokens.pretrained_file"

torch.set_num_threads(1)


def config(name, overrides=None, plus=None):
    """A shipped config, `plus` a jsonnet expression that may use `features`."""
    source = (
        f"local features = import {json.dumps(str(CONFIGS / 'lib/features.libsonnet'))};"
        f"(import {json.dumps(str(CONFIGS / f'{name}.jsonnet'))}) + {plus or '{}'}"
    )
    whole = json.loads(evaluate_snippet("", source))
    tiny = {
        "train_data_path": str(DATA),
        "validation_data_path": str(DATA),
        PRETRAINED: str(VECTORS),
        "data_loader.batch_size": 4,
        "trainer.num_epochs": 1,
        "trainer.cuda_device": -1,
    }
    if not name.startswith("stock"):
        tiny |= {"model.text_field_embedder.hidden_size": 12, "model.precision": "fp32"}
    return Params(with_overrides(with_overrides(whole, tiny), overrides or {}))


@contextmanager
def contained():
    """Undo what training does to the whole process."""
    handlers, hook, level = logging.root.handlers[:], sys.excepthook, logging.root.level
    try:
        yield
    finally:
        logging.root.handlers[:], sys.excepthook = handlers, hook
        logging.root.setLevel(level)
        torch.set_flush_denormal(False)


def train(name, run, overrides=None, plus=None, **options):
    with contained():
        train_model(config(name, overrides, plus), run, **options)
    return run


class Built:
    """An untrained model in eval mode, with its reader."""

    def __init__(self, name, overrides=None, plus=None):
        params = config(name, overrides, plus)
        self.reader = DatasetReader.from_params(params["dataset_reader"])
        self.examples = read_examples(DATA)
        self.vocab = Vocabulary.from_instances(self.reader.examples_to_instances(self.examples))
        torch.manual_seed(0)
        self.model = Model.from_params(params["model"], vocab=self.vocab).eval()

    def instances(self, examples=None):
        instances = self.reader.examples_to_instances(examples or self.examples)
        for instance in instances:
            instance.index_fields(self.vocab)
        return instances

    def batch(self, examples=None):
        return collate(self.instances(examples))

    def values(self, feature, passage, question, side="passage", **more):
        batch = self.batch([Example("a", passage, question, **more)])
        return batch[side][feature]["tokens"][0].tolist()


def write_questions(path, rows):
    """Rows of (passage, question, answer text or None)."""
    lines = [
        {
            "id": f"q{number}",
            "context": passage,
            "question": question,
            "answers": {
                "text": [answer] if answer else [],
                "answer_start": [max(0, passage.find(answer))] if answer else [],
            },
        }
        for number, (passage, question, answer) in enumerate(rows)
    ]
    path.write_text("".join(json.dumps(line) + "\n" for line in lines), encoding="utf-8")
    return str(path)


def read_lines(path):
    return [json.loads(line) for line in Path(path).read_text(encoding="utf-8").splitlines()]


def require_nltk():
    try:
        NltkAnnotator().signature("tag")
    except MissingPiece:
        pytest.skip("NLTK's tagger and WordNet are not installed")
