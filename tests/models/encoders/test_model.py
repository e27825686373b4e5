import unicodedata

import pytest
import torch
from torch.utils._pytree import tree_map_only
from transformers import AutoModelForQuestionAnswering, AutoTokenizer

from qafeatures.corpus import Example
from qafeatures.errors import SetupError
from qafeatures.models import hardware, reading
from qafeatures.models.reading import Windows
from tests.models.encoders.tiny_encoders import KINDS, BuiltEncoder
from tests.models.test_span_model import EVERY_FEATURE, OneDevice, answers

AT = "model.text_field_embedder.at"


def with_live_features(folder, overrides=None):
    built = BuiltEncoder(folder, overrides, EVERY_FEATURE)
    for weight in built.model.embedder.zero_start.parameters():
        torch.nn.init.normal_(weight, std=0.05)
    return built


@pytest.mark.parametrize("kind", KINDS)
def test_a_kept_head_gives_each_word_the_probability_that_transformers_gives_its_pieces(
    kind, encoder
):
    folder = encoder(kind, head=True)
    built = BuiltEncoder(folder)
    example = Example("a", "Bo Lind built the mill in 1790 near Varga", "Who built the mill?")
    ours = built.model(**built.batch([example, *built.examples[:2]]))

    pair = AutoTokenizer.from_pretrained(folder)(
        example.question,
        example.passage,
        return_tensors="pt",
        return_token_type_ids=kind not in ("distilbert", "modernbert"),
    )
    theirs = AutoModelForQuestionAnswering.from_pretrained(folder)(**pair)
    words = example.passage.split()
    for side in "start", "end":
        logits = theirs[f"{side}_logits"][0]
        expected = [logits[0]]
        for word in words:
            start = example.passage.index(
                word, example.passage.index(f" {word}") if word == "in" else 0
            )
            own = [
                n
                for n, (low, high) in enumerate(pair.encodings[0].offsets)
                if pair.sequence_ids()[n] == 1 and max(low, start) < min(high, start + len(word))
            ]
            expected.append(logits[own].logsumexp(0))
        actual = ours[f"span_{side}_logits"][0, : len(expected)]
        torch.testing.assert_close(actual, torch.stack(expected), atol=1e-4, rtol=0)


@pytest.mark.parametrize("at", ["input", "head"])
def test_at_step_0_every_feature_leaves_the_model_as_it_was_and_then_learns(at, encoder):
    losses = []
    for plus in None, EVERY_FEATURE:
        built = BuiltEncoder(encoder("electra" if at == "head" else "bert"), {AT: at}, plus)
        torch.manual_seed(1)
        losses.append(built.model.train()(**built.batch())["loss"])
    assert torch.equal(*losses)
    losses[1].backward()
    projections = built.model.embedder.zero_start
    assert len(projections) == 9
    assert all(each.weight.grad.any() for each in projections.values())
    assert all(p.grad is not None for p in built.model.parameters() if p.requires_grad)


@pytest.mark.parametrize("kind", ["bert", "roberta", "xlm-roberta"])
@pytest.mark.parametrize("training", [False, True])
def test_windows_put_each_feature_and_logit_at_its_own_word(kind, training, encoder):
    """With a head that points at the matched word, any slip in the offsets shows."""
    built = BuiltEncoder(encoder(kind), {AT: "head"}, "features.exact_match()")
    built.model.windows = Windows(24, overlap=4, max_training_tokens=30)
    torch.nn.init.constant_(built.model.embedder.zero_start["exact_match"].weight, 50)
    torch.nn.init.constant_(built.model.encoder.new_head.weight, 1 / 24)
    examples = [
        Example(n, "ab " * n + "tomb" + " mill" * (30 - n), "tomb", label=(3 * n, 3 * n + 4))
        for n in range(31)
    ]
    outputs = built.model.train(training)(**built.batch(examples))
    assert outputs["loss"] < 1e-6
    if not training:
        spans = [(line["start"], line["end"]) for line in outputs["prediction"]]
        assert spans == [example.label for example in examples]


@pytest.mark.parametrize(
    ("kind", "size"), [("bert", 384), ("roberta", 40), ("electra", 40), ("modernbert", 40)]
)
def test_an_answer_does_not_depend_on_its_batch(kind, size, encoder, monkeypatch):
    built = with_live_features(encoder(kind))
    built.model.windows = Windows(size, overlap=4)
    alone = [pytest.approx(answers(built, [example])[0], abs=1e-5) for example in built.examples]
    assert answers(built) == alone
    monkeypatch.setitem(reading.CHUNK_TOKENS, "cpu", 70)
    assert answers(built) == alone


def test_the_window_least_sure_of_no_answer_speaks_for_the_passage(encoder):
    built = BuiltEncoder(encoder())
    built.model.windows = Windows(24, overlap=4)
    seen, point = [], built.model.encoder.point
    built.model.encoder.point = lambda states: seen.append(point(states)) or seen[0]
    outputs = built.model(**built.batch(built.examples[:1]))
    nulls = seen[0][::24, :, 0].sum(1)
    assert len(nulls) > 2
    assert outputs["span_start_logits"][0, 0] + outputs["span_end_logits"][0, 0] == nulls.min()


@pytest.mark.parametrize("kind", ["bert", "roberta", "xlm-roberta"])
def test_odd_texts_are_answered_with_exact_offsets(kind, encoder):
    built = with_live_features(
        encoder(kind), {"dataset_reader.drop_punctuation": kind == "roberta"}
    )
    passages = ["x\u200b", " 😀 e\u0301\r\n[SEP] ﬁn ", "😀a" * 400, "a" + "!" * 900]
    examples = [Example(n, text, "what " * 600) for n, text in enumerate(passages)]
    examples.append(Example("broken", "", "", error="blank", rejection="blank"))
    *lines, broken = answers(built, examples, no_answer_threshold=1)
    assert broken == {"id": "broken", "error": "blank"}
    for line, passage in zip(lines, passages, strict=True):
        assert line["answer"] == passage[line["start"] : line["end"]] != ""
    assert built.model.train()(**built.batch(examples))["loss"].isfinite()


def test_bf16_returns_fp32_close_to_the_exact_result(encoder, monkeypatch):
    monkeypatch.setattr(hardware, "has_native_bf16", lambda device: True)
    built = with_live_features(encoder())
    exact = built.model(**built.batch())["span_start_logits"]
    built.model.precision = "bf16"
    rounded = built.model(**built.batch())
    rounded["loss"].backward()
    assert not torch.equal(rounded["span_start_logits"], exact)
    torch.testing.assert_close(rounded["span_start_logits"], exact, atol=0.2, rtol=0)


def test_a_step_stays_on_its_device(encoder, monkeypatch):
    built = with_live_features(encoder())
    built.model.windows = Windows(40, overlap=4)
    # Unless it is tracing, transformers reads the mask's values to see if there is any padding.
    monkeypatch.setattr("transformers.masking_utils.is_tracing", lambda *_: True)
    batch = tree_map_only(torch.Tensor, lambda t: t.to("meta"), built.batch(built.examples[4:6]))
    model = built.model.to("meta").train()
    with OneDevice():
        loss = model(**batch)["loss"]
        loss.backward()
    assert loss.device.type == "meta"


@pytest.mark.parametrize("kind", KINDS)
def test_one_dropout_rate_replaces_all_the_encoders_own(kind, encoder):
    for rate in 0.0, 0.5:
        built = BuiltEncoder(encoder(kind), {"model.encoder.dropout": rate})
        batch = built.batch(built.examples[:1])
        first, second = (built.model.train()(**batch)["loss"] for _ in range(2))
        assert torch.equal(first, second) == (rate == 0)


@pytest.mark.parametrize("kind", ["bert", "distilbert"])
@pytest.mark.parametrize(
    ("freeze", "moving"),
    [
        ("nothing", ["word_embeddings", "position_embeddings", "layer.0", "layer.1"]),
        ("pieces", ["position_embeddings", "layer.0", "layer.1"]),
        (0, ["layer.0", "layer.1"]),
        (1, ["layer.1"]),
        ("all", []),
    ],
)
def test_freezing(kind, freeze, moving, encoder):
    built = BuiltEncoder(encoder(kind), {"model.encoder.freeze": freeze})
    built.model.train()(**built.batch(built.examples[:2]))["loss"].backward()
    names = " ".join(name for name, p in built.model.named_parameters() if p.grad is not None)
    parts = ["word_embeddings", "position_embeddings", "layer.0", "layer.1", "new_head"]
    assert [part for part in parts if part in names] == [*moving, "new_head"]


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"model.encoder.freeze": 3}, "has 2 layers"),
        ({"model.encoder.freeze": True}, "Choose from nothing, pieces, all"),
        ({"model.encoder.name": None}, "a hub name or a folder"),
        ({"model.encoder.dropout": 1}, "below 1"),
        ({"model.windows.size": 511}, "at most 510 pieces"),
        ({"model.windows.size": 132}, "no room for a question"),
        ({"model.scoring": "mlqa"}, "Choose from auto, squad, unspaced"),
        ({"model.text_field_embedder.fusion": "widen"}, "Choose from project"),
        ({"model.text_field_embedder.token_embedders.tokens.type": "word_vectors"}, "own vectors"),
    ],
)
def test_keys_that_cannot_work_are_refused(overrides, message, encoder):
    with pytest.raises(SetupError, match=message):
        BuiltEncoder(encoder("roberta"), overrides)


def test_composed_and_decomposed_accents_get_the_same_answer(encoder):
    built, passage = BuiltEncoder(encoder("roberta")), "Ren\u00e9 M\u00fcller ran the caf\u00e9."
    spellings = [unicodedata.normalize(form, passage) for form in ("NFC", "NFD")]
    composed, decomposed = answers(built, [Example(0, text, "Who ran it?") for text in spellings])
    assert composed["score"] == pytest.approx(decomposed["score"], abs=1e-6)
