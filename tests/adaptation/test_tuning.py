import random
import sys
import warnings
from contextlib import chdir

import numpy as np
import pytest
import torch

from qafeatures.adaptation.tuning import FineTuning, load_trainable
from qafeatures.corpus import read_examples
from qafeatures.runtime.manifest import TRAINING_WEIGHTS
from qafeatures.training.trainer import CurveTrainer
from tests.models.encoders.tiny_encoders import save_encoder
from tests.tiny import DATA, ROOT, train


def with_a_lost_gazetteer(folder):
    (names := folder / "names.txt").write_text("Rafe Odum\n")
    run = train("fastqa/wu", folder / "run", plus=f"features.gazetteer('names', '{names}')")
    names.unlink()
    return run


def with_a_lost_function(folder):
    (module := folder / "lost_idea.py").write_text(
        "def short(text):\n    return [len(word) < 4 for word in text.words]\n"
    )
    with chdir(folder):
        run = train("fastqa/wu", folder / "run", plus="features.own('lost_idea:short')")
    module.unlink()
    sys.modules.pop("lost_idea", None)
    return run


def checkpoint(folder):
    (folder := folder / "checkpoint").mkdir()
    return save_encoder(folder, "distilbert", head=True)


@pytest.mark.parametrize(
    "source",
    [
        lambda _: ROOT / "fixtures/export-v1/reader",
        pytest.param(checkpoint, marks=pytest.mark.slow),
        pytest.param(with_a_lost_function, marks=pytest.mark.slow),
        pytest.param(with_a_lost_gazetteer, marks=pytest.mark.slow),
        pytest.param(
            lambda _: ROOT / "fixtures/archive-v2-encoder/model.tar.gz", marks=pytest.mark.slow
        ),
    ],
)
def test_a_model_is_tuned_from_its_own_weights_into_a_reader_like_it(
    tmp_path, source, monkeypatch, capfd
):
    examples, model, train_as_ever = read_examples(DATA), source(tmp_path), CurveTrainer.train
    (scratch := tmp_path / "scratch").mkdir()

    def train_after_a_look(trainer):
        files = [path.read_bytes() for path in scratch.rglob("*") if path.is_file()]
        assert files and not any(examples[1].question.encode() in each for each in files)
        return train_as_ever(trainer)

    def process():
        generators = random.getstate(), np.random.get_state(), torch.get_rng_state().numpy()
        return generators, torch.get_num_threads(), list(warnings.filters), capfd.readouterr()

    monkeypatch.setattr(CurveTrainer, "train", train_after_a_look)
    capfd.readouterr()
    as_found = process()
    start = load_trainable(model, None, (), scratch)
    tuned = FineTuning(start, len(examples), scratch, threads=2).fit(examples[1:])
    np.testing.assert_equal(process(), as_found)
    assert tuned.trained_on(examples[:2]) == [*start.trained_on(examples[:1]), True]
    assert tuned.threshold == start.threshold
    assert all(tuned.marks(example) == start.marks(example) for example in examples)
    before, after = (np.load(each.folder / TRAINING_WEIGHTS) for each in (start, tuned))
    assert 0 < max(np.abs(after[name] - before[name]).max() for name in before) < 0.05


def test_a_later_run_is_not_traced_and_gives_the_graphs_that_tracing_would(tmp_path, monkeypatch):
    examples = read_examples(DATA)
    start = load_trainable(ROOT / "fixtures/export-v1/reader", None, (), tmp_path)
    method = FineTuning(start, len(examples), tmp_path, threads=1)
    first = method.fit(examples[:4])
    with monkeypatch.context() as patch:
        patch.delattr(torch.onnx, "export")
        untraced = method.fit(examples[4:])
    method._retrainings.clear()
    traced = method.fit(examples[4:])
    graphs = [(each.folder / "read.onnx").read_bytes() for each in (first, untraced, traced)]
    assert graphs[0] != graphs[1] == graphs[2]
