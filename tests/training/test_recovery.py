"""What a checkpoint holds, and going on after files have changed or been damaged."""

import json
import shutil

import pytest
import torch
from allennlp.training import Checkpointer, TrainerCallback
from allennlp.training.trainer import TrainerCheckpoint

from qafeatures.errors import SetupError
from qafeatures.training.trainer import CurveTrainer
from tests.tiny import DATA, PRETRAINED, VECTORS, train

NAME = "bidaf/exact_match"


class Died(BaseException):
    pass


@TrainerCallback.register("test_watcher", exist_ok=True)
class Watcher(TrainerCallback):
    """Notes the running losses, and dies at a given step."""

    seen, last_step = {}, None

    def on_batch(self, trainer, batches, outputs, metrics, *_, **__):
        if trainer._total_batches_completed == Watcher.last_step:
            raise Died
        Watcher.seen[trainer._total_batches_completed] = dict(metrics)


RECIPE = {
    "trainer.num_epochs": 2,
    "trainer.validate_every": 4,
    "trainer.optimizer": {"type": "fused_adam", "lr": 0.01},
    "trainer.checkpointer.save_every_num_batches": 2,
    "trainer.checkpointer.keep_most_recent_by_count": 2,
    "trainer.callbacks": [{"type": "test_watcher"}],
    "trainer.no_grad": ["highway"],
    "model.regularizer": {"regexes": [["pointer", {"type": "l2", "alpha": 0.1}]]},
}


def die(run, recipe=RECIPE, step=7):
    with pytest.MonkeyPatch.context() as patch, pytest.raises(Died):
        patch.setattr(Watcher, "last_step", step)
        train(NAME, run, recipe)
    return run


def result(run):
    metrics = json.loads((run / "metrics.json").read_text())
    losses = {key: value for key, value in metrics.items() if "loss" in key}
    return torch.load(run / "best.th"), Checkpointer(run).load_checkpoint().model_state, losses


def cut(path):
    path.write_bytes(path.read_bytes()[:3000])


def flip(path):
    whole = path.read_bytes()
    path.write_bytes(whole[: len(whole) // 2] + b"\xff" * 900 + whole[len(whole) // 2 + 900 :])


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    return result(
        train(NAME, tmp_path_factory.mktemp("unbroken") / "run", RECIPE)
    ), Watcher.seen.copy()


@pytest.fixture(scope="module")
def dead(tmp_path_factory):
    return die(tmp_path_factory.mktemp("dead") / "run")


@pytest.fixture
def run(dead, tmp_path):
    Watcher.seen.clear()
    return shutil.copytree(dead, tmp_path / "run")


@pytest.mark.parametrize(
    ("pattern", "damage", "first_step", "lines"),
    [
        ("best.th", cut, 7, 0),
        ("model_state_e1_b2.th", cut, 5, 1),
        ("training_state_e1_b2.th", flip, 5, 1),
        ("*.th", cut, 1, 2),
    ],
)
def test_a_run_goes_on_from_what_is_whole(
    unbroken, run, capsys, pattern, damage, first_step, lines
):
    for path in run.glob(pattern):
        damage(path)
    expected, losses = unbroken
    torch.testing.assert_close(
        result(train(NAME, run, RECIPE, recover=True)), expected, atol=0, rtol=0
    )
    assert Watcher.seen == {step: each for step, each in losses.items() if step >= first_step}
    assert capsys.readouterr().err.count("is damaged") == lines


def test_a_checkpoint_holds_no_frozen_weights_and_a_changed_start_is_refused(run, monkeypatch):
    weights, state = Checkpointer(run).load_checkpoint()
    assert not any("highway" in name for name in (*weights, *state["progress"]["best_weights"]))
    assert any("highway" in name for name in torch.load(run / "best.th"))
    monkeypatch.setattr(torch, "manual_seed", lambda _: torch.default_generator.manual_seed(5))
    with pytest.raises(SetupError, match="frozen weights"):
        train(NAME, run, RECIPE, recover=True)


@pytest.mark.parametrize("average", [None, {"type": "fused_exponential"}])
def test_best_weights_that_are_the_latest_are_not_saved_twice(tmp_path, average):
    run = train(NAME, tmp_path / "run", {"trainer.moving_average": average})
    _, state = Checkpointer(run).load_checkpoint()
    best = state["progress"]["best_weights"]
    shadows = state.get("moving_average", {}).get("shadows", {})
    assert all(each.data_ptr() == shadows[name].data_ptr() for name, each in best.items())
    assert bool(best) == bool(average)


def test_a_run_of_format_1_recovers(unbroken, tmp_path, monkeypatch):
    """It recorded no inputs, and its checkpoints hold every weight."""

    def as_released(trainer):
        weights, state = super(CurveTrainer, trainer).get_checkpoint_state()
        whole = trainer._best_weights()
        state |= {
            "progress": vars(trainer._progress) | {"best_weights": whole},
            "callbacks": [{}, {}],
        }
        return TrainerCheckpoint(weights, state)

    with monkeypatch.context() as patch:
        patch.setattr(CurveTrainer, "get_checkpoint_state", as_released)
        run = die(tmp_path / "run")
    (run / "inputs.json").unlink()
    torch.testing.assert_close(
        result(train(NAME, run, RECIPE, recover=True)), unbroken[0], atol=0, rtol=0
    )


def test_recovery_refuses_changed_files_but_not_rewritten_ones(tmp_path):
    sources = {"train_data_path": DATA, "validation_data_path": DATA, PRETRAINED: VECTORS}
    copies = {
        key: shutil.copy(path, tmp_path / f"{number}{path.suffix}")
        for number, (key, path) in enumerate(sources.items())
    }
    recipe = RECIPE | {key: str(path) for key, path in copies.items()}
    run = die(tmp_path / "run", recipe)
    for key, role in zip(copies, ("train", "validation", "vectors"), strict=True):
        copies[key].write_bytes(sources[key].read_bytes().replace(b"harbour", b"harvest"))
        with pytest.raises(SetupError, match=rf"{copies[key].name} \({role}\) changed"):
            train(NAME, run, recipe, recover=True)
        shutil.copy(sources[key], copies[key])
    assert (train(NAME, run, recipe, recover=True) / "model.tar.gz").exists()
