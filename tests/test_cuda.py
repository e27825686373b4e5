"""What a GPU must do. `scripts/check_gpu.py` runs it where there is one.

Each body also runs without one, on the CPU or the meta device, so that none can rot.
"""

import json
import subprocess

import pytest
import torch
from allennlp.models import load_archive
from allennlp.nn.util import move_to_device
from allennlp.predictors import Predictor

from qafeatures.models.hardware import describe_device
from tests.models.encoders.tiny_encoders import BuiltEncoder, save_encoder, train_encoder
from tests.study.running import study, write_study
from tests.tiny import ALLENNLP, DATA, Built, config, read_lines, train

GPUS = torch.cuda.device_count() if torch.cuda.is_available() else 0
#: The layered model's features are wider than the tiny size.
MODELS = {
    "bidaf/exact_lemma": {},
    "bidaf/pos_embed_6": {},
    "fastqa/weissenborn": {},
    "best": {"model.text_field_embedder.hidden_size": 120, "model.hidden_size": 8},
}
ENCODER_FEATURES = "features.exact_match() + features.weighted_match()"
WINDOWS = {"model.windows": {"size": 40, "overlap": 4}}


def on_gpu(*values, needs=1):
    skip = pytest.mark.skipif(needs > GPUS, reason=f"needs {needs} GPU{'s' * (needs > 1)}")
    return pytest.param(*values, marks=skip)


def answers(archive, device):
    loaded = load_archive(archive, device, {"model.precision": "fp32"})
    instances = list(loaded.validation_dataset_reader.read(DATA))
    lines = Predictor.from_archive(loaded).predict_batch_instance(instances)
    return [line["score"] for line in lines]


def assert_as_on_the_cpu(scores, archive):
    assert scores == pytest.approx(answers(archive, -1), abs=5e-3)


def assert_logits_equal_the_cpus(built, device, precision, tolerance):
    expected = built.model(**built.batch())["span_start_logits"]
    built.model.precision = precision
    actual = built.model.to(device)(**move_to_device(built.batch(), torch.device(device)))
    torch.testing.assert_close(actual["span_start_logits"].cpu(), expected, atol=tolerance, rtol=0)


@pytest.mark.parametrize(
    ("device", "size", "precision"),
    [
        ("cpu", 10, "fp32"),
        *(on_gpu("cuda", size, precision) for size in (800, 10) for precision in ("fp32", "bf16")),
    ],
)
@pytest.mark.parametrize("name", MODELS)
def test_logits_equal_the_cpus(name, device, size, precision):
    built = Built(name, MODELS[name] | {"model.windows": {"size": size, "overlap": 4}})
    assert_logits_equal_the_cpus(built, device, precision, 5e-3 if precision == "fp32" else 5e-2)


@pytest.mark.parametrize(
    ("device", "precision"), [("cpu", "fp32"), on_gpu("cuda", "fp32"), on_gpu("cuda", "bf16")]
)
@pytest.mark.parametrize("kind", ["bert", "distilbert", "roberta", "xlm-roberta"])
def test_an_encoders_logits_equal_the_cpus(kind, device, precision, tmp_path):
    built = BuiltEncoder(save_encoder(tmp_path, kind), WINDOWS, ENCODER_FEATURES)
    assert_logits_equal_the_cpus(built, device, precision, 5e-3 if precision == "fp32" else 0.2)


@pytest.mark.parametrize(
    ("name", "device"), [("best", "meta"), *(on_gpu(name, "cuda") for name in MODELS)]
)
def test_a_step_never_waits_for_the_device(name, device):
    """The meta device has no values, so there too a wait for one is an error."""
    built = Built(name, MODELS[name] | {"model.precision": "auto"})
    model = built.model.to(device).train()
    batch = move_to_device(built.batch(), torch.device(device))
    if device == "cuda":
        model(**batch)["loss"].backward()  # the first step moves the word vectors
        torch.cuda.set_sync_debug_mode("error")
    try:
        loss = model(**batch)["loss"]
        loss.backward()
    finally:
        if device == "cuda":
            torch.cuda.set_sync_debug_mode("default")
    assert loss.device.type == device and (loss.is_meta or loss.isfinite())


@pytest.mark.parametrize(("name", "device"), [("best", -1), *(on_gpu(name, 0) for name in MODELS)])
def test_training_picks_the_gpu_and_its_archive_predicts_anywhere(name, device, tmp_path):
    keys = {"trainer.cuda_device": None if device == 0 else -1, "model.precision": "auto"}
    run = train(name, tmp_path / "run", MODELS[name] | keys)
    assert device < 0 or "training_gpu_0_memory_MB" in json.loads(
        (run / "metrics.json").read_text()
    )
    assert_as_on_the_cpu(answers(run / "model.tar.gz", device), run / "model.tar.gz")


@pytest.mark.parametrize("device", [-1, on_gpu(0)])
def test_an_encoder_trains_and_its_archive_predicts_anywhere(device, tmp_path):
    keys = {"trainer.cuda_device": device, "model.precision": "auto"}
    run = train_encoder(save_encoder(tmp_path / "start"), tmp_path / "run", keys, ENCODER_FEATURES)
    assert_as_on_the_cpu(answers(run / "model.tar.gz", device), run / "model.tar.gz")


@pytest.mark.parametrize("device", [pytest.param(-1, marks=pytest.mark.slow), on_gpu(0)])
def test_the_command_predicts_from_a_cpu_archive(device, archive, tmp_path):
    options = ["--use-dataset-reader", f"--cuda-device={device}", "--output-file", tmp_path / "out"]
    subprocess.run([*ALLENNLP, "predict", archive, DATA, *options], check=True, cwd=tmp_path)
    assert_as_on_the_cpu([line["score"] for line in read_lines(tmp_path / "out")], archive)


@pytest.mark.parametrize(
    "devices", [pytest.param([-1, -1], marks=pytest.mark.slow), on_gpu([0, 1], needs=2)]
)
def test_two_devices_score_every_question_once(devices, tmp_path):
    file = tmp_path / "config.json"
    config("bidaf/exact_lemma", {"distributed": {"cuda_devices": devices}}).to_file(file)
    subprocess.run([*ALLENNLP, "train", file, "-s", tmp_path / "run"], check=True)
    assert read_lines(tmp_path / "run" / "curve.jsonl")[-1]["questions"] == 15


@pytest.mark.parametrize("device", [pytest.param(-1, marks=pytest.mark.slow), on_gpu(None)])
def test_a_study_runs_on_the_devices_that_work(device, tmp_path):
    overrides = json.dumps({"trainer.cuda_device": device})
    assert study(write_study(tmp_path, "seeds: [1], variants: {}"), "-o", overrides) == 0
    (record,) = tmp_path.glob("study/records/baseline-*")
    assert describe_device(-1 if device else 0).partition(" with ")[0] in record.read_text()
