"""An export, set beside the model that it came from."""

from dataclasses import replace

import pytest
import torch
from allennlp.data import DatasetReader, Vocabulary
from allennlp.models import Model

from qafeatures.corpus import Example, read_examples
from qafeatures.predictor import AnswerPredictor
from qafeatures.runtime.reader import Reader
from qafeatures.training.export.sources import TrainedModel
from qafeatures.training.export.writing import write_reader
from tests.tiny import DATA

LONG = " ".join(f"In {1800 + n} the tide came in, and Bo built mill {n}." for n in range(20))
ODD = [
    Example("one word", "Ivo", "Who"),
    Example("emoji", "🙂 Zoë\u00a0Kahn rowed\r\nto 北京 in 1914.[3]", "Where did Zoë row?"),
    Example("long", LONG, "Who built the mill?"),
    Example("broken", "", "", error="the passage is blank"),
]


def assert_same_lines(found, expected):
    """Untrained models give ties, so spans are compared only where one is ahead."""
    for ours, theirs in zip(found, expected, strict=True):
        our_top, their_top = (
            [span["score"] for span in line.pop("top_answers", [])] for line in (ours, theirs)
        )
        assert our_top == pytest.approx(their_top, rel=1e-3)
        assert ours.keys() == theirs.keys()
        for key in ours.keys() & {"score", "no_answer_probability"}:
            assert ours.pop(key) == pytest.approx(theirs.pop(key), rel=1e-3)
        assert ours == theirs or their_top[1] > 0.999 * their_top[0]


def assert_export_equals_model(params, folder, packages=()):
    """Builds the config's model with random weights, exports it, and gives the reader."""
    keys, run = params.duplicate().as_dict(quiet=True), str(folder / "run")
    dataset_reader = DatasetReader.from_params(params["dataset_reader"], serialization_dir=run)
    examples = [replace(each, features={"mine": ()}) for each in (*read_examples(DATA), *ODD)]
    vocabulary = Vocabulary.from_instances(dataset_reader.examples_to_instances(examples[:9]))
    torch.manual_seed(0)
    model = Model.from_params(params["model"], vocab=vocabulary, serialization_dir=run).eval()
    for weight in model.parameters():
        weight.data += 0.1 * torch.randn_like(weight)  # some start at zero

    predictor = AnswerPredictor(model, dataset_reader, top_k=3)
    expected = predictor.predict_batch_instance(dataset_reader.examples_to_instances(examples))
    trained = TrainedModel(
        model, dataset_reader, keys["model"], keys["dataset_reader"], folder / "run"
    )
    write_reader(replace(trained, packages=packages), folder / "reader")
    reader = Reader(folder / "reader", 2, packages)
    assert_same_lines(list(reader.answer(examples, top_k=3)), expected)
    return reader
