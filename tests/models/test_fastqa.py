import pytest
import torch

from qafeatures.errors import SetupError
from tests.tiny import Built


@torch.no_grad()
@pytest.mark.parametrize("name", ["wu", "weissenborn"])
def test_follows_its_equations(name):
    built = Built(f"fastqa/{name}")
    model = built.model
    batch = built.batch(built.examples[1:2])
    x, y = model.embedder.embed_pair(batch["passage"], batch["question"])

    def encode(side):  # each projection starts as [I; I]
        ahead, behind = model.encoder(side, torch.ones(side.shape[:2], dtype=torch.bool))[0].chunk(
            2, 1
        )
        return (ahead + behind).tanh()

    def layer(interaction):
        return torch.cat([interaction.tokens.weight, interaction.vector.weight], dim=1)

    h, q = encode(x), encode(y)
    z = (model.question_pooling(q)[:, 0].softmax(0) @ q).expand_as(h)
    inputs = torch.cat([h, h * z, z], dim=1)
    start = model.start(
        (inputs @ layer(model.start_layer).T + model.start_layer.vector.bias).relu()
    )
    first, last = batch["span_start"].item(), batch["span_end"].item()
    hidden = inputs @ layer(model.end_layer).T + model.end_layer.vector.bias
    if name == "weissenborn":
        hidden += torch.cat([h * h[first], h[first].expand_as(h)], 1) @ layer(model.given_start).T
    expected = -start.log_softmax(0)[first] - model.end(hidden.relu()).log_softmax(0)[last]
    torch.testing.assert_close(model(**batch)["loss"], expected[0])


def test_a_conditional_end_needs_a_beam():
    with pytest.raises(SetupError, match="beam"):
        Built("fastqa/weissenborn", {"model.decoder.beam": None})
