import pytest
import torch
from allennlp.common import Params
from allennlp.models import Model
from allennlp_models.rc.models import BidirectionalAttentionFlow

from tests.references import as_torch_lstm
from tests.tiny import PRETRAINED, Built, config


def test_the_baseline_has_the_papers_parameter_count(tmp_path):
    (tmp_path / "v.txt").write_text("the" + " 0.5" * 300)
    overrides = {PRETRAINED: str(tmp_path / "v.txt"), "model.text_field_embedder.hidden_size": 100}
    model = Built("bidaf/baseline", overrides).model
    assert sum(p.numel() for p in model.parameters() if p.requires_grad) == 1_439_405


def test_seos_form_gives_the_stock_models_logits():
    overrides = {"model.form": "seo", "model.null_token": False}
    overrides["model.text_field_embedder.hidden_size"] = 100
    built = Built("bidaf/exact_match", overrides, plus="features.pos(6)")
    ours = built.model
    stock = Model.from_params(
        Params(config("stock/bidaf_features")["model"].params), vocab=built.vocab
    )
    assert isinstance(stock, BidirectionalAttentionFlow)
    with torch.no_grad():
        for parameter in ours.parameters():  # fresh weights give logits that hardly differ
            parameter.mul_(2.5)
        stock._matrix_attention._weight_vector.copy_(ours.attention.similarity.weight.ravel())
    for theirs, state in [
        (stock._text_field_embedder, ours.embedder.state_dict()),
        (stock._highway_layer._module, ours.highway.state_dict()),
        (stock._phrase_layer._module, as_torch_lstm(ours.encoder)),
        (stock._modeling_layer._module, as_torch_lstm(ours.modeling)),
        (stock._span_end_encoder._module, as_torch_lstm(ours.pointer.end_encoder)),
        (stock._span_start_predictor._module, ours.pointer.start.state_dict()),
        (stock._span_end_predictor._module, ours.pointer.end.state_dict()),
    ]:
        theirs.load_state_dict(state)
    assert sum(p.numel() for p in stock.parameters()) == sum(p.numel() for p in ours.parameters())

    batch = built.batch([example for example in built.examples if example.label])
    mask = batch["passage"]["tokens"]["mask"]
    expected, actual = stock.eval()(**batch), ours(**batch)
    for key in ("span_start_logits", "span_end_logits"):
        assert expected[key][mask].std() > 0.05
        torch.testing.assert_close(actual[key][mask], expected[key][mask], atol=1e-4, rtol=0)
    assert actual["loss"].item() == pytest.approx(expected["loss"].item(), abs=1e-4)


@torch.no_grad()
def test_smiths_form_follows_its_equations():
    built = Built("bidaf/baseline")
    model = built.model
    batch = built.batch(built.examples[:1])

    def run(lstm, rows):
        return lstm(rows[None], torch.ones(1, len(rows), dtype=torch.bool))[0]

    def encode(side):
        words = torch.cat([torch.zeros(1, 12), model.embedder(batch[side])[0]])
        return run(model.encoder, model.highway(words))

    c, q = encode("passage"), encode("question")
    weight, bias = model.attention.similarity.weight.ravel(), model.attention.similarity.bias
    s = torch.tensor([[weight @ torch.cat([x, y, x * y]) + bias for y in q] for x in c])
    a, b = s.softmax(1) @ q, (s.softmax(1) @ s.softmax(0).T) @ c
    g = torch.cat([c, a, c * a, c * b], dim=1)
    m = run(model.modeling, g)
    pointer, outputs = model.pointer, model(**batch)
    start = pointer.from_attention(g)[:, 0] + pointer.start(m)[:, 0]
    end = pointer.from_attention(g)[:, 1] + pointer.end(run(pointer.end_encoder, m))[:, 0]
    torch.testing.assert_close(outputs["span_start_logits"][0], start)
    torch.testing.assert_close(outputs["span_end_logits"][0], end)
    # "1884" is token 6, after the null token at 0.
    torch.testing.assert_close(outputs["loss"], -start.log_softmax(0)[7] - end.log_softmax(0)[7])
