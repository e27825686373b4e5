import pytest
import torch

from qafeatures.errors import SetupError
from qafeatures.models.layered import MixingAttention, Pointer
from tests.tiny import Built

SMALL = {"model.text_field_embedder.hidden_size": 40, "model.hidden_size": 8}


@torch.no_grad()
@pytest.mark.parametrize("skip_self", [False, True])
def test_attention_equals_a_loop_over_the_tokens_that_it_may_see(skip_self):
    torch.manual_seed(0)
    layer, text = MixingAttention(8, skip_self), torch.randn(3, 5, 8)
    memory, lengths = text if skip_self else torch.randn(3, 5, 8), [5, 3, 1]
    mixed = layer(text, memory, torch.arange(5) < torch.tensor(lengths)[:, None])
    for row, length in enumerate(lengths):
        for place, token in enumerate(text[row]):
            seen = memory[row, [i for i in range(length) if not (skip_self and i == place)]]
            if skip_self:
                scores = layer.keys(seen) @ layer.queries(token) / 2
            else:
                scores = layer.keys(seen).relu() @ layer.keys(token).relu() * 2
            attended = scores.softmax(0) @ seen
            expected = token + layer.mixing(torch.cat([token, attended, token * attended])).relu()
            torch.testing.assert_close(mixed[row, place], expected)


@torch.no_grad()
def test_an_end_is_scored_from_its_start_and_its_distance():
    torch.manual_seed(0)
    pointer, passage, question = Pointer(4, False), torch.randn(1, 30, 4), torch.randn(1, 1, 4)
    pointer.lengths.normal_()
    masks = (torch.ones(side.shape[:2], dtype=torch.bool) for side in (passage, question))
    reading = pointer(passage, question, *masks)
    (tokens,), summary = passage, question[0, 0]
    torch.testing.assert_close(reading.start_logits[0], tokens @ pointer.start(summary) / 2)
    by_length = pointer.lengths[[0] * 3 + list(range(1, 17)) + [16] * 11] * 10
    expected = tokens @ pointer.end(torch.cat([tokens[3], summary])) / 2 + by_length
    ends = pointer.end_logits(reading.end_states, torch.tensor([3]))
    torch.testing.assert_close(ends[0], expected)


@pytest.mark.parametrize(
    "key", ["word_attention", "question_attention", "self_attention", "null_token"]
)
def test_each_part_switches_off_and_leaves_no_idle_parameter(key):
    whole, built = Built("best", SMALL), Built("best", SMALL | {f"model.{key}": False})
    built.model.train()(**built.batch())["loss"].backward()
    assert all(parameter.grad is not None for parameter in built.model.parameters())
    assert len(built.model.state_dict()) < len(whole.model.state_dict())


def test_needs_a_beam():
    with pytest.raises(SetupError, match="beam"):
        Built("best", SMALL | {"model.decoder.beam": None})
