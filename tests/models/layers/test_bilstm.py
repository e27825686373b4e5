import pytest
import torch
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from qafeatures.models.layers.bilstm import BiLstm
from tests.references import as_torch_lstm


@pytest.fixture(params=[1, 2], autouse=True)
def threads(request):
    """With two, the directions run side by side."""
    torch.set_num_threads(request.param)
    yield
    assert torch.get_num_threads() == request.param
    torch.set_num_threads(1)


def test_takes_on_the_callers_autocast_and_grad_mode():
    lstm, inputs, mask = BiLstm(5, 6), torch.randn(2, 3, 5), torch.ones(2, 3, dtype=torch.bool)
    exact = lstm(inputs, mask)
    with torch.no_grad(), torch.autocast("cpu", torch.bfloat16):
        rounded = lstm(inputs, mask)
    assert exact.requires_grad
    assert not rounded.requires_grad
    assert 0 < (exact - rounded).abs().max() < 0.02


@pytest.mark.parametrize("lengths", [[7, 1, 4, 7, 2], [1], [3, 3]])
@pytest.mark.parametrize("layers", [1, 2])
def test_equals_a_packed_lstm_in_values_and_gradients(lengths, layers):
    torch.manual_seed(0)
    dense = BiLstm(5, 6, layers)
    packed = torch.nn.LSTM(5, 6, layers, batch_first=True, bidirectional=True)
    packed.load_state_dict(as_torch_lstm(dense))
    inputs = torch.randn(len(lengths), max(lengths), 5, requires_grad=True)
    mask = torch.arange(max(lengths)) < torch.tensor(lengths)[:, None]

    ours = dense(inputs, mask) * mask[..., None]
    rows = pack_padded_sequence(inputs, lengths, batch_first=True, enforce_sorted=False)
    expected, _ = pad_packed_sequence(packed(rows)[0], batch_first=True)
    torch.testing.assert_close(ours, expected)

    direction = torch.randn_like(ours)
    torch.testing.assert_close(
        torch.autograd.grad(ours, [inputs, *dense.parameters()], direction),
        torch.autograd.grad(expected, [inputs, *packed.parameters()], direction),
    )
