"""The fast path against transformers' own forward pass."""

import pytest
import torch

from qafeatures.models.encoders import packed
from qafeatures.models.encoders.encoder import Encoder, read_padded
from qafeatures.models.hardware import has_native_bf16

LENGTHS = [5, 33, 16, 9, 70, 1]
PACKED = ["bert", "distilbert", "roberta", "xlm-roberta"]


def inputs(encoder):
    generator = torch.Generator().manual_seed(0)
    ids = torch.randint(4, encoder.table.num_embeddings, (sum(LENGTHS),), generator=generator)
    return encoder.table(ids), ids % 2, LENGTHS


@pytest.mark.parametrize("kind", PACKED)
def test_states_and_gradients_equal_transformers(kind, encoder):
    built = Encoder(encoder(kind), freeze="nothing", dropout=0.0).double().train()
    assert packed.can_pack(built.body)
    ours, theirs = built(*inputs(built)), read_padded(built.body, *inputs(built))
    torch.testing.assert_close(ours, theirs)
    direction, weights = torch.randn_like(ours), list(built.body.parameters())
    torch.testing.assert_close(
        *(torch.autograd.grad(s, weights, direction) for s in (ours, theirs))
    )
    with torch.no_grad():
        torch.testing.assert_close(built.eval()(*inputs(built)), theirs)


@pytest.mark.parametrize("kind", ["bert", "distilbert"])
def test_dropout_moves_the_states_as_far_as_transformers_does(kind, encoder):
    built = Encoder(encoder(kind))
    torch.manual_seed(0)
    with torch.no_grad():
        exact = built.eval()(*inputs(built))
        built.train()
        ours = torch.stack([built(*inputs(built)) for _ in range(20)])
        theirs = torch.stack([read_padded(built.body, *inputs(built)) for _ in range(20)])
    assert float((ours - exact).std() / (theirs - exact).std()) == pytest.approx(1, abs=0.05)


def test_a_mask_follows_the_seed_and_keeps_the_mean():
    like = torch.empty(300, 300)
    torch.manual_seed(0)
    first, second = packed.dropout_mask(like, 0.25), packed.dropout_mask(like, 0.25)
    torch.manual_seed(0)
    assert torch.equal(first, packed.dropout_mask(like, 0.25))
    assert first.mean() == pytest.approx(1, abs=0.01)
    assert ((first == 0) & (second == 0)).float().mean() == pytest.approx(0.25**2, abs=0.005)


@torch.no_grad()
def test_prediction_never_uses_stale_weights(encoder):
    built = Encoder(encoder()).eval()
    saved = {name: value.clone() for name, value in built.state_dict().items()}
    first = built(*inputs(built))
    built.body.encoder.layer[0].attention.self.value.weight.data.mul_(2)  # as a moving average does
    assert not torch.allclose(built.eval()(*inputs(built)), first)
    built.load_state_dict(saved)
    assert torch.equal(built(*inputs(built)), first)


@pytest.mark.skipif(not has_native_bf16(torch.device("cpu")), reason="needs native bf16")
def test_products_in_bf16_equal_torchs_in_fp32(monkeypatch):
    monkeypatch.setattr(packed, "BLOCK_ROWS", 16)
    torch.manual_seed(0)
    linears = torch.nn.ModuleList([torch.nn.Linear(24, 8), torch.nn.Linear(24, 16)])
    rows, direction = torch.randn(50, 24, requires_grad=True), torch.randn(50, 24)
    exact = torch.cat([linear(rows) for linear in linears], dim=1)
    ours = packed.product(linears, torch.bfloat16, constant=False)(rows.bfloat16()).float()
    with torch.no_grad():
        constant = packed.product(linears, torch.bfloat16, constant=True)(rows.bfloat16())
    torch.testing.assert_close([ours, constant.float()], [exact, exact], atol=0.02, rtol=0)
    gradients = (
        torch.autograd.grad(y, [rows, *linears.parameters()], direction) for y in (ours, exact)
    )
    torch.testing.assert_close(*gradients, atol=0.15, rtol=0.02)
