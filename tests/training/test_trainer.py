import json
import signal
import subprocess
import sys
import time

import pytest
import torch
from allennlp.models import load_archive
from allennlp.training import Checkpointer
from allennlp.training.moving_average import ExponentialMovingAverage
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from qafeatures.training import checkpointer
from qafeatures.training.optimizers import FusedAdam, FusedMovingAverage, Plateau
from qafeatures.training.trainer import CurveTrainer
from tests.tiny import ALLENNLP, PRETRAINED, config, read_lines, train

NAME = "bidaf/exact_match"
RECIPE = {
    "trainer.num_epochs": 3,
    "trainer.validate_every": 7,
    "trainer.optimizer": {"type": "fused_adam", "lr": 0.01},
    "trainer.learning_rate_scheduler": {"type": "linear_with_warmup", "warmup_steps": 2},
    "trainer.checkpointer.save_every_num_batches": 2,
    "model.windows": {"size": 12, "overlap": 4, "max_training_tokens": 20},
    PRETRAINED: None,
}


def outcome(run):
    """All of a finished run that does not depend on the clock."""
    weights, state = Checkpointer(run).load_checkpoint()
    metrics = json.loads((run / "metrics.json").read_text())
    curve = read_lines(run / "curve.jsonl")
    return {
        "last": weights,
        "average": state["moving_average"]["shadows"],
        "best": load_archive(run / "model.tar.gz").model.state_dict(),
        "metrics": {k: v for k, v in metrics.items() if "duration" not in k and "memory" not in k},
        "curve": [point | {"minutes": 0} for point in curve],
    }


def assert_same(first, second):
    torch.testing.assert_close(outcome(first), outcome(second), atol=0, rtol=0)


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    return train(NAME, tmp_path_factory.mktemp("unbroken") / "run", RECIPE)


def test_validates_every_n_examples_and_each_epoch_for_tensorboard_too(unbroken):
    curve = read_lines(unbroken / "curve.jsonl")
    examples = [point["examples"] for point in curve]
    assert examples == sorted(set(examples))
    assert {15, 30, 45} <= set(examples)
    assert all(any(0 <= seen - mark < 4 for seen in examples) for mark in range(7, 45, 7))
    events = EventAccumulator(str(unbroken / "log" / "validation")).Reload()
    logged = events.Scalars("validation_by_examples/f1")
    assert [event.step for event in logged] == examples
    assert [event.value for event in logged] == pytest.approx([point["f1"] for point in curve])


def test_the_archive_holds_the_best_point_even_inside_an_epoch(tmp_path, monkeypatch):
    seen = []

    def evaluate(trainer):
        seen.append({name: value.clone() for name, value in trainer.model.state_dict().items()})
        return {"f1": 9.0 if len(seen) == 1 else 1.0}

    monkeypatch.setattr(CurveTrainer, "_evaluate", evaluate)
    run = train(NAME, tmp_path / "run", RECIPE)
    assert outcome(run)["metrics"]["best_examples"] < 15
    torch.testing.assert_close(outcome(run)["best"], seen[0], atol=0, rtol=0)
    torch.testing.assert_close(outcome(run)["average"], seen[-1], atol=0, rtol=0)


def test_another_seed_gives_another_run(unbroken, tmp_path):
    other = train(NAME, tmp_path / "run", RECIPE | {"pytorch_seed": 2})
    assert (
        outcome(other)["metrics"]["training_loss"] != outcome(unbroken)["metrics"]["training_loss"]
    )


class Died(BaseException):
    pass


# Each epoch saves in mid-epoch, on its last batch and after it, in two files each time.
@pytest.mark.parametrize("file", [1, 2, 3, 5, 6, 7, 12, 18])
def test_recovery_from_half_of_any_checkpoint_file_is_exact(unbroken, tmp_path, monkeypatch, file):
    saved, save = [], checkpointer.save

    def die_while_saving(state, path):
        saved.append(path)
        if len(saved) == file:
            raise Died
        save(state, path)

    with monkeypatch.context() as patch, pytest.raises(Died):
        patch.setattr(checkpointer, "save", die_while_saving)
        train(NAME, tmp_path / "run", RECIPE)
    assert_same(train(NAME, tmp_path / "run", RECIPE, recover=True), unbroken)


def test_recovery_takes_a_numpy_rate_and_clears_half_written_files(tmp_path):
    recipe = RECIPE | {"trainer.learning_rate_scheduler": {"type": "cosine", "t_initial": 5}}
    before = outcome(train(NAME, tmp_path / "run", recipe))
    half = tmp_path / "run" / "assets" / ".vectors.npz.0.partial"
    half.touch()
    torch.testing.assert_close(outcome(train(NAME, tmp_path / "run", recipe, recover=True)), before)
    assert not half.exists()


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGKILL")
def test_a_real_process_killed_with_sigkill_recovers_exactly(tmp_path):
    recipe = RECIPE | {"trainer.num_epochs": 10}
    config(NAME, recipe).to_file(tmp_path / "config.json")
    run = tmp_path / "killed"
    with subprocess.Popen([*ALLENNLP, "train", tmp_path / "config.json", "-s", run]) as process:
        while process.poll() is None and not (run / "metrics_epoch_1.json").exists():
            time.sleep(0.01)
        process.kill()
    assert process.returncode == -signal.SIGKILL
    assert not (run / "metrics.json").exists()
    assert_same(train(NAME, run, recipe, recover=True), train(NAME, tmp_path / "whole", recipe))


def test_two_processes_with_unequal_shards_score_as_one_does(tmp_path):
    """With no dropout and equal halves of each batch, they also learn the same weights."""
    recipe = {
        "model.dropout": 0,
        "model.text_field_embedder.dropout": 0,
        "dataset_reader.max_instances": 12,
        "trainer.num_epochs": 2,
        "trainer.validate_every": 8,
        "validation_data_loader.batch_size": 7,  # 15 questions: two batches here, one there
    }
    both = {"distributed": {"cuda_devices": [-1, -1]}, "data_loader.batch_size": 2}
    config(NAME, recipe | both).to_file(tmp_path / "config.json")
    command = [*ALLENNLP, "train", tmp_path / "config.json", "-s", tmp_path / "two"]
    subprocess.run(command, check=True, timeout=300)
    two, one = outcome(tmp_path / "two"), outcome(train(NAME, tmp_path / "one", recipe))
    assert [point["questions"] for point in two["curve"]] == [15] * 4
    for key in ("metrics", "curve", "best"):
        torch.testing.assert_close(two[key], one[key], atol=1e-4, rtol=0)


def test_patience_stops_the_run(tmp_path):
    frozen = {"trainer.optimizer.lr": 0, "trainer.patience": 2, "trainer.num_epochs": 9}
    assert outcome(train(NAME, tmp_path / "run", frozen))["metrics"]["epoch"] == 2


def test_training_needs_no_validation_data(tmp_path):
    run = train(NAME, tmp_path / "run", {"validation_data_path": None, "trainer.num_epochs": 2})
    torch.testing.assert_close(outcome(run)["best"], outcome(run)["average"])


def test_the_fused_average_equals_allennlps():
    weight = torch.nn.Parameter(torch.zeros(3))
    ours, stock = (
        kind([("w", weight)], 0.9) for kind in (FusedMovingAverage, ExponentialMovingAverage)
    )
    for step in range(1, 120):
        weight.data.normal_()
        ours.apply(step)
        stock.apply(step)
        torch.testing.assert_close(ours._shadows, stock._shadows)


def test_the_plateau_schedule_halves_when_the_metric_does_not_improve():
    optimizer = FusedAdam([("w", torch.nn.Parameter(torch.zeros(1)))], lr=1.0)
    schedule, rates = Plateau(optimizer), []
    for negated_loss in (-3, -2, -2, -2.5, -1):
        schedule.step(negated_loss)
        rates.append(optimizer.param_groups[0]["lr"])
    assert rates == [1, 1, 0.5, 0.25, 0.25]
