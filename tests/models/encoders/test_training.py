"""Encoders through `allennlp train`, archives, recovery and fine-tuning."""

import json
import shutil

import pytest
import torch
from allennlp.common import Params
from allennlp.models import load_archive
from allennlp.predictors import Predictor
from allennlp.training.optimizers import Optimizer

from qafeatures.corpus import Example, read_examples
from qafeatures.errors import SetupError
from qafeatures.training.fine_tuning import model_outline, starting_point
from qafeatures.training.optimizers import EncoderAdam, WarmUpAndDecay
from qafeatures.training.trainer import CurveTrainer
from tests.models.encoders.tiny_encoders import (
    BuiltEncoder,
    encoder_config,
    save_encoder,
    train_encoder,
)
from tests.tiny import DATA, ROOT, read_lines, write_questions

RELEASED = ROOT / "fixtures" / "archive-v2-encoder"
QUICK = {"trainer.optimizer.lr": 0.01, "model.encoder.dropout": 0, "trainer.checkpointer": None}

# Model-written.
LIBRARY = "青石镇的图书馆建于1987年，由林小雨设计。馆里有三万本书，每逢星期一闭馆。"
FERRY = "渡船早上六点从白鹭码头出发，船长是陈海。图书馆在河的对岸。"
CHINESE = [
    (LIBRARY, "图书馆是哪一年建的？", "1987年"),
    (LIBRARY, "谁设计了图书馆？", "林小雨"),
    (LIBRARY, "馆里有多少本书？", "三万本"),
    (LIBRARY, "哪一天闭馆？", "星期一"),
    (FERRY, "渡船从哪里出发？", "白鹭码头"),
    (FERRY, "船长是谁？", "陈海"),
    (FERRY, "船票多少钱？", None),
]


def metrics(run):
    return json.loads((run / "metrics.json").read_text())


def lines_of(archive, requests=None):
    requests = requests or [
        {"passage": e.passage, "question": e.question} for e in read_examples(DATA)
    ]
    return Predictor.from_archive(load_archive(archive)).predict_batch_json(requests)


@pytest.mark.parametrize(
    ("kind", "head"), [("distilbert", True), ("roberta", False), ("modernbert", True)]
)
def test_an_archive_needs_nothing_of_the_encoder_that_it_began_from(kind, head, encoder, tmp_path):
    folder = shutil.copytree(encoder(kind, head), tmp_path / "encoder")
    run = train_encoder(folder, tmp_path / "run", plus="features.uncased_match()")
    shutil.rmtree(folder)
    archive = load_archive(run / "model.tar.gz")
    assert hasattr(archive.model.encoder, "head") == head
    batch = BuiltEncoder(encoder(kind, head), plus="features.uncased_match()").batch()
    loss = archive.model.eval()(**batch)["loss"].item()
    assert loss == pytest.approx(metrics(run)["best_validation_loss"], abs=1e-4)
    assert str(tmp_path) not in (run / "assets" / "encoder" / "config.json").read_text()


def test_a_stored_archive_gives_the_answers_that_it_gave():
    answers = lines_of(RELEASED / "model.tar.gz", read_lines(RELEASED / "questions.jsonl"))
    saved = (line | {"confidence": None} for line in read_lines(RELEASED / "answers.jsonl"))
    assert answers == [pytest.approx(line, abs=1e-4) for line in saved]


def test_learns_chinese_and_to_abstain(tmp_path):
    """The answer 三万本 ends inside the piece 本书."""
    texts = sorted({text for row in CHINESE for text in row[:2]})
    folder = save_encoder(tmp_path / "encoder", "xlm-roberta", texts=texts)
    data = write_questions(tmp_path / "zh.jsonl", CHINESE)
    overrides = QUICK | {
        "train_data_path": data,
        "validation_data_path": data,
        "dataset_reader.tokenizer": "blank:zh",
        "model.scoring": "unspaced",
        "data_loader.batch_size": 7,
        "trainer.num_epochs": 50,
        "trainer.optimizer.new_lr": 0.03,
    }
    run = train_encoder(folder, tmp_path / "run", overrides, "features.exact_match()")
    requests = [{"passage": passage, "question": question} for passage, question, _ in CHINESE]
    assert [line["answer"] for line in lines_of(run, requests)] == [row[2] or "" for row in CHINESE]


def test_the_scoring_key_decides_the_metric(encoder):
    for keys, f1 in ({"model.scoring": "squad"}, 0), ({}, 80):
        model = BuiltEncoder(encoder(), keys).model
        model.scores("小雨", Example(1, "林小雨卖无花果。", "谁?", answer_texts=("林小雨",)))
        assert model.get_metrics()["f1"] == pytest.approx(f1)


@pytest.mark.parametrize("head", [False, True])
def test_only_new_weights_have_the_higher_rate(head, encoder):
    built = BuiltEncoder(encoder("bert", head), plus="features.pos(3) + features.weighted_match()")
    named = list(built.model.named_parameters())
    optimizer = Optimizer.from_params(
        encoder_config("")["trainer"]["optimizer"], model_parameters=named
    )
    new, pretrained = optimizer.param_groups
    assert new["lr"] > pretrained["lr"]
    assert len(new["params"]) == (5 if head else 7)


@pytest.mark.parametrize(("width", "rate"), [(24, 2e-4), (384, 2e-4), (768, 5e-5)])
def test_a_wider_encoder_gets_a_lower_rate(width, rate):
    named = [("encoder.new_cuts.weight", torch.nn.Parameter(torch.zeros(6, width)))]
    assert EncoderAdam(named).defaults["lr"] == pytest.approx(rate)


@pytest.mark.parametrize(("steps", "expected"), [(1, [1]), (5, [0.5, 1, 0.75, 0.5, 0.25])])
def test_no_step_of_a_short_run_is_spent_at_a_rate_of_zero(steps, expected):
    optimizer = torch.optim.SGD([torch.zeros(1)], lr=1)
    schedule, rates = WarmUpAndDecay(optimizer, 1, steps, warmup_share=0.3), []
    for step in range(steps):
        schedule.step_batch(step + 1)  # as the trainer counts
        rates.append(optimizer.param_groups[0]["lr"])
    assert rates == pytest.approx(expected)


def test_a_recovered_run_ends_as_an_unbroken_one(encoder, tmp_path, monkeypatch):
    overrides = {
        "trainer.checkpointer.save_every_num_batches": 2,
        "model.windows": {"size": 40, "overlap": 4, "max_training_tokens": 30},
    }
    options = overrides, "features.exact_match()"
    whole = train_encoder(encoder(), tmp_path / "whole", *options)
    step = CurveTrainer.batch_outputs

    def dying(trainer, *args, **kwargs):
        if trainer._progress.steps == 3:
            raise MemoryError
        return step(trainer, *args, **kwargs)

    with monkeypatch.context() as patch, pytest.raises(MemoryError):
        patch.setattr(CurveTrainer, "batch_outputs", dying)
        train_encoder(encoder(), tmp_path / "broken", *options)
    (checkpoint,) = (tmp_path / "broken").glob("model_state_*")
    assert not any("word_embeddings" in name for name in torch.load(checkpoint))
    broken = train_encoder(encoder(), tmp_path / "broken", *options, recover=True)
    weights = (torch.load(run / "best.th") for run in (whole, broken))
    torch.testing.assert_close(*weights, atol=0, rtol=0)


def test_fine_tuning_adds_a_feature_and_reads_no_encoder_but_the_archives(encoder, tmp_path):
    first = train_encoder(encoder(), tmp_path / "first", QUICK, "features.exact_match()")
    overrides = {"fine_tune_from": str(first / "model.tar.gz"), "trainer.num_epochs": 0}
    plus = "features.exact_match() + features.shape() + features.aligned()"
    second = train_encoder(tmp_path / "gone", tmp_path / "second", overrides, plus)
    before = lines_of(first)
    shutil.rmtree(first)
    assert lines_of(second / "model.tar.gz") == [pytest.approx(line, abs=1e-6) for line in before]


def test_fine_tuning_cannot_move_trained_features(tmp_path):
    archive = str(ROOT / "fixtures/archive-v2-encoder/model.tar.gz")
    model = {"type": "encoder_reader", "encoder": {}, "text_field_embedder": {"at": "head"}}
    with pytest.raises(SetupError, match=r"text_field_embedder\.at"):
        starting_point(archive, Params({"model": model}), str(tmp_path)).__enter__()


def test_a_config_cannot_leave_the_weights_unloaded():
    model = {"type": "encoder_reader", "encoder": {"name": "any", "load_weights": False}}
    with pytest.raises(SetupError, match="load_weights"):
        model_outline({"model": model}, require_files=False)
