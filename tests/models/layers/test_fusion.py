import pytest
import torch

from qafeatures.errors import SetupError
from tests.tiny import PRETRAINED, Built

EMBEDDER = "model.text_field_embedder."


@pytest.mark.parametrize(
    ("fusion", "width"), [("narrow", 12), ("project", 12), ("widen", 14), ("concatenate", 10)]
)
def test_widths(fusion, width):
    built = Built("bidaf/exact_lemma", {EMBEDDER + "fusion": fusion})
    passage = built.batch()["passage"]
    fused = built.model.embedder(passage)
    assert fused.size(2) == built.model.embedder.get_output_dim() == width
    if fusion != "project":
        assert torch.equal(fused[..., -2], passage["exact_match"]["tokens"])


def test_features_too_wide_to_narrow_for():
    with pytest.raises(SetupError, match=r"45 wide.*hidden_size of 12"):
        Built("bidaf/pos_onehot", {EMBEDDER + "fusion": "narrow"})


@pytest.mark.parametrize("kind", ["tokens", "dimensions"])
def test_kinds_of_dropout(kind):
    overrides = {EMBEDDER + "dropout_kind": kind, PRETRAINED: None}
    built = Built("fastqa/wu", overrides)
    batch = built.batch(built.examples[:1])
    passage, question = built.model.train().embedder.embed_pair(batch["passage"], batch["question"])
    dropped = torch.cat([passage, question], dim=1)[0, :, :300] == 0
    alike = dropped[:, :1] if kind == "tokens" else dropped[:1]
    assert (dropped == alike).all()
    assert 0 < dropped.float().mean() < 1
    assert torch.equal(passage[..., 300], batch["passage"]["exact_match"]["tokens"])
    assert (question[..., 300:] == 1).all()


def test_the_stock_embedding_can_stand_for_the_words():
    stock = {"type": "embedding", "embedding_dim": 5}
    built = Built("bidaf/exact_match", {EMBEDDER + "token_embedders.tokens": stock})
    built.model(**built.batch())["loss"].backward()
    assert built.model.embedder.words.weight.grad.any()


@pytest.mark.parametrize("before", [True, False])
def test_a_pair_feature_can_see_the_vectors_before_dropout(before):
    overrides = {EMBEDDER + "pair_features_before_dropout": before, PRETRAINED: None}
    built = Built("fastqa/wu", overrides)
    batch, embedder = built.batch(), built.model.embedder
    whole, _ = embedder.eval().embed_pair(batch["passage"], batch["question"])
    dropped, _ = embedder.train().embed_pair(batch["passage"], batch["question"])
    assert not torch.equal(whole[..., :300], dropped[..., :300])
    assert torch.equal(whole[..., 301], dropped[..., 301]) == before
