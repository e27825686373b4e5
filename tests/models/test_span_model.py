"""What holds for every model, with every feature."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

from qafeatures.corpus import Example
from qafeatures.models import hardware, reading
from qafeatures.models.reading import Reading, Windows
from qafeatures.models.span_model import SpanDecoder
from qafeatures.runtime.spans.decoding import Candidates
from tests.tiny import Built

EVERY_FEATURE = (
    "features.exact_match() + features.shuffled(features.lemma_match()) + features.pos(3)"
    "+ features.entity() + features.term_frequency() + features.shape() + features.characters(4)"
    "+ features.aligned() + features.shuffled(features.weighted_match())"
    "+ features.fusion('project')"
)
MODELS = {
    "smith": ("bidaf/baseline", {}),
    "seo": ("bidaf/baseline", {"model.form": "seo"}),
    "wu": ("fastqa/wu", {}),
    "weissenborn": ("fastqa/weissenborn", {"model.null_token": True}),
    "layered": ("best", {"model.hidden_size": 8}),
}


@pytest.fixture(params=MODELS)
def built(request):
    return Built(*MODELS[request.param], plus=EVERY_FEATURE)


def answers(built, examples=None, **options):
    with torch.no_grad():
        return built.model(**built.batch(examples), **options)["prediction"]


@pytest.mark.parametrize("size", [800, 10])
def test_an_answer_does_not_depend_on_its_batch(built, size, monkeypatch):
    built.model.windows = Windows(size, overlap=4)
    alone = [answers(built, [example])[0] for example in built.examples]
    assert answers(built) == [pytest.approx(line, abs=1e-5) for line in alone]
    monkeypatch.setitem(reading.CHUNK_TOKENS, "cpu", 70)
    assert answers(built) == [pytest.approx(line, abs=1e-5) for line in alone]


def test_every_parameter_gets_a_gradient_through_windows(built):
    built.model.windows = Windows(10, overlap=4, max_training_tokens=16)
    loss = built.model.train()(**built.batch())["loss"]
    loss.backward()
    assert 0 < loss < 10
    assert all(p.grad is not None and p.grad.isfinite().all() for p in built.model.parameters())


@pytest.mark.parametrize("size", [10, 800])
@pytest.mark.parametrize("training", [False, True])
def test_windows_put_each_output_at_its_own_token(training, size):
    """With a network that points at the matched word, any slip in the offsets shows."""
    built = Built("bidaf/exact_match")
    built.model.windows = Windows(size, overlap=4, max_training_tokens=17)
    built.model.read = lambda passage, *_: Reading(50 * passage[..., -1], 50 * passage[..., -1:])
    examples = [
        Example(n, "a " * n + "x" + " b" * (40 - n), "x", label=(2 * n, 2 * n + 1))
        for n in range(41)
    ]
    outputs = built.model.train(training)(**built.batch(examples))
    assert outputs["loss"] < 1e-6
    if not training:
        assert [(line["start"], line["end"]) for line in outputs["prediction"]] == [
            example.label for example in examples
        ]


def test_probabilities_and_the_threshold_follow_the_logits():
    built = Built("bidaf/baseline")
    example = built.examples[5]
    outputs = built.model(**built.batch([example]), no_answer_threshold=1, top_k=100)
    start, end = (outputs[f"span_{side}_logits"][0].exp().tolist() for side in ("start", "end"))
    spans = [start[i] * end[j] for i in range(1, len(start)) for j in range(i, len(start))]
    null, (line,) = start[0] * end[0], outputs["prediction"]
    assert line["score"] == pytest.approx(max(spans) / (sum(spans) + null), rel=1e-4)
    assert line["no_answer_probability"] == pytest.approx(null / (null + max(spans)), rel=1e-4)
    shares = [pytest.approx(span / (sum(spans) + null), rel=1e-4) for span in spans]
    assert all(each["score"] in shares for each in line["top_answers"])

    (kept,) = answers(built, [example], no_answer_threshold=line["no_answer_probability"] + 1e-4)
    (none,) = answers(built, [example], no_answer_threshold=line["no_answer_probability"] - 1e-4)
    assert kept["answer"] == line["answer"] != ""
    assert (none["answer"], none["start"], none["end"]) == ("", None, None)


def test_a_correct_abstention_scores_and_a_broken_label_is_no_abstention():
    built = Built("bidaf/baseline")
    unanswerable, answerable = built.examples[4], built.examples[0]
    broken = replace(answerable, label=None, rejection="not in the passage")
    blank = replace(unanswerable, passage="", error="blank", rejection="blank")
    batch = built.batch([unanswerable, answerable, broken, blank])
    loss = built.model(**batch, no_answer_threshold=0)["loss"]
    assert built.model.get_metrics(reset=True) == {"em": 25, "f1": 25, "avna": 25, "_questions": 4}
    torch.testing.assert_close(loss, built.model(**built.batch([unanswerable, answerable]))["loss"])


def test_bf16_returns_fp32_close_to_the_exact_result(built, monkeypatch):
    monkeypatch.setattr(hardware, "has_native_bf16", lambda device: True)
    batch = built.batch()
    exact = built.model(**batch)
    built.model.precision = "bf16"
    rounded = built.model(**batch)
    rounded["loss"].backward()
    assert rounded["loss"].dtype == rounded["span_start_logits"].dtype == torch.float32
    assert not torch.equal(rounded["span_start_logits"], exact["span_start_logits"])
    torch.testing.assert_close(
        rounded["span_start_logits"], exact["span_start_logits"], atol=0.05, rtol=0
    )


@pytest.mark.parametrize("native", [False, True])
def test_bf16_is_chosen_only_where_it_is_native(native, monkeypatch):
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: native)
    monkeypatch.setattr(torch.ops.mkldnn, "_is_mkldnn_bf16_supported", lambda: True)
    monkeypatch.setattr(hardware, "has_native_bf16", hardware.has_native_bf16.__wrapped__)
    for training, expected in ((True, [native, False, True]), (False, [native, False, native])):
        cpu = torch.device("cpu")
        assert [hardware.uses_bf16(each, cpu, training) for each in hardware.PRECISIONS] == expected


def test_processors_of_one_name_are_told_apart_by_their_instructions(monkeypatch):
    def described(instructions, bf16):
        monkeypatch.setattr(torch.backends.cpu, "get_cpu_capability", lambda: instructions)
        monkeypatch.setattr(hardware, "has_native_bf16", lambda device: bf16)
        return hardware.describe_device(-1).rpartition(" with ")[2]

    monkeypatch.setattr(torch, "get_num_threads", lambda: 1)
    assert described("AVX2", False) == "AVX2, 1 thread"
    assert described("AVX512", True) == "AVX512 and bf16, 1 thread"


class OneDevice(TorchDispatchMode):
    """Fails, as CUDA would, on an operation that mixes devices. Meta kernels let some through."""

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        tensors = [
            t for t in tree_leaves((args, kwargs)) if isinstance(t, torch.Tensor) and t.dim()
        ]
        assert len({tensor.device for tensor in tensors}) <= 1, operation
        return operation(*args, **kwargs or {})


@pytest.mark.parametrize("size", [800, 10])
def test_a_step_stays_on_its_device_and_reads_no_value(built, size):
    """A meta tensor has no values, so anything that would wait for a GPU raises."""
    built.model.windows = Windows(size, overlap=4)
    # On that device an LSTM runs in Python, token by token, so the texts are short.
    short = [Example(n, "Ivo sold figs" + " there" * n, "Who?", label=(0, 3)) for n in (1, 9)]
    batch = tree_map_only(torch.Tensor, lambda t: t.to("meta"), built.batch(short))
    model = built.model.to("meta").train()
    with OneDevice():
        loss = model(**batch)["loss"]
        loss.backward()
        with pytest.raises(NotImplementedError, match="meta") as transfer:
            model.eval()(**batch)
    assert loss.device.type == "meta"
    assert "on_host" in [entry.name for entry in transfer.traceback]


def test_a_subclass_of_the_decoder_decodes(built, monkeypatch):
    class FirstWord(SpanDecoder):
        def candidates(self, start_logits, end_logits):
            first = np.zeros((len(start_logits), 1), int)
            return Candidates(first, first, np.zeros(first.shape))

    monkeypatch.setattr(built.model, "decoder", FirstWord())
    lines = built.model.eval()(**built.batch(), no_answer_threshold=1)["prediction"]
    assert {line["start"] for line in lines} == {0}
