import math
from dataclasses import replace

import pytest
import torch

from qafeatures.corpus import Example, ValueSpan
from qafeatures.errors import SetupError
from qafeatures.models.reading import Windows
from qafeatures.models.teacher import Teacher
from tests.tiny import Built

PASSAGE = "so " * 20 + "old Ivo sold figs"
OLD, IVO, SOLD = (60, 63), (64, 67), (68, 72)
OPINION = {
    "teacher_start": (ValueSpan(*IVO, 0.81), ValueSpan(*OLD, 0.09), ValueSpan(0, 2, 0.04)),
    "teacher_end": (ValueSpan(*IVO, 0.64), ValueSpan(*OLD, 0.25), ValueSpan(*SOLD, 0.04)),
}
TAUGHT = Example("a", PASSAGE, "Who?", answer_texts=("Ivo",), label=IVO, features=OPINION)


@pytest.fixture(scope="module")
def built():
    keys = {"model.dropout": 0, "model.text_field_embedder.dropout": 0}
    return Built("bidaf/baseline", keys | {"model.teacher": {"weight": 0.25, "temperature": 2}})


def test_the_loss_is_the_formula(built):
    batch = built.batch([TAUGHT, replace(TAUGHT, label=None, answer_texts=(), features={})])
    plain = built.model.eval()(**batch)
    starts, ends = (
        (plain[f"span_{side}_logits"][0, 1:] / 2).log_softmax(0) for side in ("start", "end")
    )
    taught = -(0.9 * starts[21] + 0.3 * starts[20] + 0.2 * starts[0]) / 1.4
    taught -= (0.8 * ends[21] + 0.5 * ends[20] + 0.2 * ends[22]) / 1.5
    expected = 0.75 * plain["loss"] + 0.25 * 4 * taught / 2
    torch.testing.assert_close(built.model.train()(**batch)["loss"], expected)


def test_only_tokens_that_are_read_and_ends_after_the_start_count(built):
    logits = torch.tensor([[[0.0, 1, 2, 3]] * 2])
    metadata = built.batch([TAUGHT])["metadata"]
    loss = Teacher(0.5, 2).mix(torch.zeros(1), logits, metadata, [(20, 24)], conditional_end=True)
    total = math.log(sum(math.exp(n / 2) for n in range(4)))
    assert loss.item() == pytest.approx(2 * (2 * total - 0.75 * 0.5 - 0.8 * 0.5 - 0.2 * 1))


def test_a_short_stretch_trains(built, monkeypatch):
    monkeypatch.setattr(built.model, "windows", Windows(max_training_tokens=3))
    assert built.model.train()(**built.batch([TAUGHT]))["loss"].isfinite()


def test_data_with_no_teacher_is_refused(built):
    with pytest.raises(SetupError, match='no precomputed feature "teacher_start"'):
        built.model.train()(**built.batch())


def test_bad_keys():
    with pytest.raises(SetupError, match="below 1"):
        Teacher(weight=1)
