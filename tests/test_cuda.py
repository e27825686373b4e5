"""Everything that needs a GPU. `scripts/test tests/test_cuda.py` runs it where there is one."""

import json
import subprocess

import pytest
import torch
from allennlp.models import load_archive
from allennlp.nn.util import move_to_device
from allennlp.predictors import Predictor

from tests.models.encoders.tiny_encoders import BuiltEncoder, save_encoder, train_encoder
from tests.tiny import ALLENNLP, DATA, Built, config, read_lines, train

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")

MODELS = ["bidaf/exact_lemma", "bidaf/pos_embed_6", "fastqa/weissenborn", "best"]
ENCODER_FEATURES = "features.exact_match() + features.weighted_match()"


def answers(archive, device, precision="fp32"):
    loaded = load_archive(archive, device, {"model.precision": precision})
    predictor = Predictor.from_archive(loaded)
    return predictor.predict_batch_instance(list(loaded.validation_dataset_reader.read(DATA)))


@pytest.mark.parametrize(("precision", "tolerance"), [("fp32", 5e-3), ("bf16", 5e-2)])
@pytest.mark.parametrize("size", [800, 10])
@pytest.mark.parametrize("name", MODELS)
def test_logits_equal_the_cpus(name, size, precision, tolerance):
    built = Built(name, {"model.windows": {"size": size, "overlap": 4}})
    expected = built.model(**built.batch())["span_start_logits"]
    built.model.precision = precision
    actual = built.model.cuda()(**move_to_device(built.batch(), 0))["span_start_logits"]
    torch.testing.assert_close(actual.cpu(), expected, atol=tolerance, rtol=0)


@pytest.mark.parametrize("name", MODELS)
def test_a_step_never_waits_for_the_gpu(name):
    built = Built(name, {"model.precision": "auto"})
    model, batch = built.model.cuda().train(), move_to_device(built.batch(), 0)
    model(**batch)["loss"].backward()  # the first step moves the word vectors
    torch.cuda.set_sync_debug_mode("error")
    try:
        loss = model(**batch)["loss"]
        loss.backward()
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert loss.isfinite()


@pytest.mark.parametrize("name", MODELS)
def test_training_picks_the_gpu_and_its_archive_predicts_anywhere(name, tmp_path):
    overrides = {"trainer.cuda_device": None, "model.precision": "auto"}
    run = train(name, tmp_path / "run", overrides)
    assert "training_gpu_0_memory_MB" in json.loads((run / "metrics.json").read_text())
    on_cpu, on_gpu = (answers(run / "model.tar.gz", device) for device in (-1, 0))
    assert [x["score"] for x in on_gpu] == pytest.approx([x["score"] for x in on_cpu], abs=5e-3)


@pytest.mark.parametrize(("precision", "tolerance"), [("fp32", 5e-3), ("bf16", 0.2)])
@pytest.mark.parametrize("kind", ["bert", "distilbert", "roberta", "xlm-roberta"])
def test_an_encoders_logits_equal_the_cpus(kind, precision, tolerance, tmp_path):
    overrides = {"model.windows": {"size": 40, "overlap": 4}}
    built = BuiltEncoder(save_encoder(tmp_path, kind), overrides, ENCODER_FEATURES)
    expected = built.model(**built.batch())["span_start_logits"]
    built.model.precision = precision
    actual = built.model.cuda()(**move_to_device(built.batch(), 0))["span_start_logits"]
    torch.testing.assert_close(actual.cpu(), expected, atol=tolerance, rtol=0)


def test_an_encoder_trains_on_the_gpu_and_its_archive_predicts_anywhere(tmp_path):
    overrides = {"trainer.cuda_device": 0, "model.precision": "auto"}
    run = train_encoder(
        save_encoder(tmp_path / "encoder"), tmp_path / "run", overrides, ENCODER_FEATURES
    )
    on_cpu, on_gpu = (answers(run / "model.tar.gz", device) for device in (-1, 0))
    assert [x["score"] for x in on_gpu] == pytest.approx([x["score"] for x in on_cpu], abs=5e-3)


def test_the_command_predicts_on_the_gpu_from_a_cpu_archive(archive, tmp_path):
    options = ["--use-dataset-reader", "--cuda-device", "0", "--output-file", tmp_path / "out"]
    subprocess.run([*ALLENNLP, "predict", archive, DATA, *options], check=True)
    expected = [line["score"] for line in answers(archive, -1)]
    assert [x["score"] for x in read_lines(tmp_path / "out")] == pytest.approx(expected, abs=5e-3)


@pytest.mark.skipif(torch.cuda.device_count() < 2, reason="needs two GPUs")
def test_two_gpus_score_every_question_once(tmp_path):
    config(MODELS[0], {"distributed": {"cuda_devices": [0, 1]}}).to_file(tmp_path / "config.json")
    subprocess.run(
        [*ALLENNLP, "train", tmp_path / "config.json", "-s", tmp_path / "run"], check=True
    )
    assert read_lines(tmp_path / "run" / "curve.jsonl")[-1]["questions"] == 15
