import random
import sys
import warnings
from contextlib import chdir
from dataclasses import replace

import numpy as np
import pytest
import torch

from qafeatures.adaptation.methods import quick_library
from qafeatures.adaptation.tuning import FineTuning, load_trainable, why_not_tunable
from qafeatures.corpus import Example, read_examples
from qafeatures.errors import SetupError
from qafeatures.features.base import FeatureError
from qafeatures.features.given import make_features
from qafeatures.runtime.manifest import TRAINING_WEIGHTS
from qafeatures.runtime.reader import Reader
from qafeatures.training.trainer import CurveTrainer
from tests.models.encoders.tiny_encoders import save_encoder
from tests.tiny import DATA, ROOT, train

WORD_READER = ROOT / "fixtures/export-v1/reader"
EXAMPLES = read_examples(DATA)
#: A flag whose name torch refuses, a row that reads rarity, and strings that depend on both sides.
IDEAS = '''
def items(text):
    """The word is short."""
    return [len(word) < 4 for word in text.words]

def row(text):
    return [[rarity, 7] for rarity in text.layers["rarity"]]

def first_letter_tags(passage, question):
    return [word[0] if word in question.words else "" for word in passage.words]
'''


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
        lambda _: WORD_READER,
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


def in_millions(text):
    return [2e7 + 1e6 * len(word) for word in text.words]


def in_millionths(text):
    return [1e-6 * len(word) for word in text.words]


def projections(reader):
    weights = np.load(reader.folder / TRAINING_WEIGHTS)
    return {name.split(".")[-2]: weights[name] for name in weights if "zero_start" in name}


def scores(reader):
    """A score is a share of all the spans, so every reader gets the same longest answer."""
    lines = reader.answer(EXAMPLES, threshold=1, max_answer_tokens=20)
    return [line["score"] for line in lines if "score" in line]


def test_a_later_run_is_not_traced_and_owes_nothing_to_the_earlier_ones(tmp_path, monkeypatch):
    method = FineTuning(load_trainable(WORD_READER, None, (), tmp_path), 1000, tmp_path, threads=1)
    first = method.fit(EXAMPLES[:4])
    monkeypatch.delattr(torch.onnx, "export")
    other, again = method.fit(EXAMPLES[4:]), method.fit(EXAMPLES[:4])
    assert scores(first) == scores(again) != scores(other)

    words = ["ferry"] * 70
    passage = " ".join(["It carried", *words])
    long = Example("long", passage, "What?", "", (passage[11:],), (11, len(passage)))
    assert first.manifest.decoder["max_answer_tokens"] == 60
    assert method.fit([long]).manifest.decoder["max_answer_tokens"] == len(words)
    assert method.fit(EXAMPLES[:4]).trained_on([long]) == [False]
    assert method.seconds(1000) > method.seconds(100) > 0
    with pytest.raises(SetupError, match="None of the questions"):
        method.fit([replace(long, rejection="its answer is not in its passage")])


@pytest.mark.parametrize(
    "model",
    [
        WORD_READER,
        pytest.param(ROOT / "fixtures/archive-v2-encoder/model.tar.gz", marks=pytest.mark.slow),
    ],
)
def test_added_features_start_at_zero_and_learn_whatever_their_kind(model, tmp_path, monkeypatch):
    (file := tmp_path / "added_ideas.py").write_text(IDEAS)
    typed = [lambda text: in_millions(text), lambda text: in_millionths(text)]
    features = make_features([file, "shape", "pos", "exact_match", *typed])
    start = load_trainable(model, None, (), tmp_path)
    method = FineTuning(start, len(EXAMPLES), tmp_path, threads=1)
    with monkeypatch.context() as patch:
        patch.setattr(CurveTrainer, "train", lambda _: None)
        untrained = method.fit(EXAMPLES, method.rates[0], features)
    assert scores(untrained) == pytest.approx(scores(start), abs=0.01)

    file.unlink()
    tuned = method.fit(EXAMPLES, 1e-9, features)
    own = projections(start)
    added = {name: each for name, each in projections(tuned).items() if name not in own}
    assert len(added) == len(features)
    assert all(np.abs(each).max() > 0.001 for each in added.values())
    np.testing.assert_allclose(added["lambda_added"], added["lambda__2_added"], atol=1e-3)
    assert scores(tuned) != scores(untrained)
    assert "The word is short." in tuned.marks(EXAMPLES[0]).descriptions.values()

    file.write_text(IDEAS.replace("< 4", "< 5"))
    with pytest.raises(FeatureError, match="already has added_ideas:items"):
        FineTuning(tuned, len(EXAMPLES), tmp_path, 1).fit(EXAMPLES, 1e-9, make_features(file))


@pytest.mark.parametrize(("count", "rate"), [(1, 0.01), (5, 0.01), (20, 0.0025)])
def test_many_added_features_share_one_learning_rate(count, rate, tmp_path, monkeypatch):
    rates = []

    def note_rates(trainer):
        rates.extend(group["initial_lr"] for group in trainer.optimizer.param_groups)

    monkeypatch.setattr(CurveTrainer, "train", note_rates)
    method = FineTuning(Reader(WORD_READER), len(EXAMPLES), tmp_path, threads=1)
    method.fit(EXAMPLES, 1e-5, quick_library()[:count])
    assert sorted(set(rates)) == pytest.approx([1e-5, rate])


def test_a_reader_without_its_weights_says_why_it_cannot_be_tuned(tmp_path):
    assert why_not_tunable(Reader(WORD_READER)) is None
    bare = Reader(ROOT / "fixtures/export-v1-encoder/reader")
    assert "--trainable" in why_not_tunable(bare)
    with pytest.raises(SetupError, match="no weights to train"):
        FineTuning(bare, 100, tmp_path, None)
