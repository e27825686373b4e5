import pytest
import torch

from qafeatures.errors import SetupError
from qafeatures.models.layers.dropout import Dropout


@pytest.mark.parametrize("rate", [0.2, 0.5])
def test_drops_its_share_and_keeps_the_mean(rate):
    torch.manual_seed(0)
    dropped = Dropout(rate)(torch.ones(101, 33, 31))
    assert dropped.unique().tolist() == pytest.approx([0, 1 / (1 - rate)])
    assert (dropped == 0).float().mean() == pytest.approx(rate, abs=0.005)
    neighbours = torch.stack([dropped.ravel()[1:], dropped.ravel()[:-1]])
    assert abs(neighbours.corrcoef()[0, 1]) < 0.01


def test_the_seed_decides_the_masks_in_any_memory_layout():
    dropout, inputs = Dropout(0.5), torch.rand(9, 4, 8).transpose(0, 1) + 1
    torch.manual_seed(1)
    first, second = dropout(inputs), dropout(inputs)
    torch.manual_seed(1)
    assert torch.equal(dropout(inputs), first)
    assert not torch.equal(first, second)
    assert ((first == 0) | (first == 2 * inputs)).all()
    assert dropout.eval()(inputs) is inputs


def test_refuses_a_percentage():
    with pytest.raises(SetupError, match="below 1"):
        Dropout(20)
