import copy

import pytest
import torch
from allennlp.modules import Embedding

from qafeatures.training.muon import Muon, orthogonalise


@pytest.mark.parametrize("shape", [(3, 16, 40), (3, 40, 16)])
def test_orthogonalising_keeps_the_singular_vectors_and_levels_their_values(shape):
    matrices = torch.randn(shape, generator=torch.Generator().manual_seed(0)) * 50
    left, _, right = torch.linalg.svd(matrices, full_matrices=False)
    middle = left.mT @ orthogonalise(matrices) @ right.mT
    values = middle.diagonal(dim1=1, dim2=2)
    torch.testing.assert_close(middle, values.diag_embed(), atol=1e-4, rtol=0)
    assert 0.65 < values.min() <= values.max() < 1.25


def test_a_zero_gradient_gives_a_zero_step():
    assert not orthogonalise(torch.zeros(1, 16, 16)).any()


def network():
    torch.manual_seed(0)
    parts = {"lstm": torch.nn.LSTM(24, 16), "embedding": torch.nn.Embedding(20, 24)}
    return torch.nn.ModuleDict(parts | {"a": torch.nn.Linear(16, 32), "b": torch.nn.Linear(32, 1)})


def step(optimizer, model, seed):
    torch.manual_seed(seed)
    for parameter in model.parameters():
        parameter.grad = torch.randn_like(parameter)
    optimizer.step()


def test_equals_torchs_muon_on_each_gate_and_adam_on_the_rest():
    model = network()
    ours = Muon(list(model.named_parameters()), lr=0.01, weight_decay=0.5)
    gates = {"lstm.weight_ih_l0": 4, "lstm.weight_hh_l0": 4, "a.weight": 1}
    copies = {
        name: [piece.clone() for piece in value.detach().chunk(gates.get(name, 1))]
        for name, value in model.named_parameters()
    }
    matrices = [piece for name in gates for piece in copies[name]]
    others = [pieces[0] for name, pieces in copies.items() if name not in gates]
    references = [
        torch.optim.Muon(matrices, lr=0.01, weight_decay=0.5, adjust_lr_fn="match_rms_adamw"),
        torch.optim.Adam(others, lr=0.01, betas=(0.9, 0.99)),
    ]
    for seed in range(3):
        step(ours, model, seed)
        for name, value in model.named_parameters():
            for piece, gradient in zip(
                copies[name], value.grad.chunk(len(copies[name])), strict=True
            ):
                piece.grad = gradient.clone()
        for reference in references:
            reference.step()
    for name, value in model.named_parameters():
        # Torch's is in bf16. A step is about 2e-3.
        tolerance = 4e-4 if name in gates else 1e-6
        torch.testing.assert_close(value.detach(), torch.cat(copies[name]), atol=tolerance, rtol=0)


def test_goes_on_exactly_from_its_saved_state():
    model = network()
    optimizer = Muon(list(model.named_parameters()))
    step(optimizer, model, 0)
    twin = copy.deepcopy(model)
    restored = Muon(list(twin.named_parameters()))
    restored.load_state_dict(copy.deepcopy(optimizer.state_dict()))
    step(optimizer, model, 1)
    step(restored, twin, 1)
    torch.testing.assert_close(twin.state_dict(), model.state_dict(), atol=0, rtol=0)


@pytest.mark.parametrize(
    "name",
    [
        "embedder.words.weight",
        "_text_field_embedder.token_embedder_tokens.weight",
        "_text_field_embedder.token_embedder_characters._embedding._module.weight",
        "encoder.body.embeddings.word_embeddings.weight",
        "encoder.body.embeddings.position_embeddings.weight",
        "embedder.zero_start.pos.weight",
        "of_any_name.weight",
    ],
)
def test_a_lookup_table_is_left_to_adam(name):
    """An orthogonalised step would differ in size from row to row. Adam's first one does not."""
    table = Embedding(embedding_dim=24, num_embeddings=20)
    before, optimizer = table.weight.detach().clone(), Muon([(name, table.weight)], lr=0.01)
    if name == "of_any_name.weight":
        optimizer.leave_tables_to_adam(table)
    step(optimizer, table, 0)
    torch.testing.assert_close(before - table.weight.detach(), 0.01 * table.weight.grad.sign())
