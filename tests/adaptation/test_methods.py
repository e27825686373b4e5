"""The race among recipes of fine-tuning, and the choice of what to keep."""

from types import SimpleNamespace

import numpy as np
import pytest

import qafeatures
from qafeatures.adaptation import methods
from qafeatures.adaptation.choosing import choose, optimism
from qafeatures.adaptation.methods import Trial, TuningRace
from qafeatures.adaptation.tuning import FineTuning
from qafeatures.corpus import read_examples
from qafeatures.evaluation.folds import Folds
from qafeatures.runtime.manifest import SecondStage, copy_export
from qafeatures.runtime.stages import add_second_stage
from tests.adaptation.invented import TINY, market, typed_feature

FOLDS = Folds(read_examples(market(400)))


def trial(f1s, *must_beat):
    return Trial("", f1s, [None] * 5, None, must_beat=list(must_beat))


def race(monkeypatch, f1_by_recipe, rival=None):
    """The trials, when each pair of a rate and a number of features has a known F1."""
    fits = []

    def fit(examples, rate, features):
        fits.append((rate, len(features)))
        return SimpleNamespace(f1=f1_by_recipe[fits[-1]], seen={each.id for each in examples})

    def ask(reader, examples, name):
        assert len(reader.seen | {each.id for each in examples}) == len(reader.seen) + len(examples)
        return SimpleNamespace(answer_f1=reader.f1)

    monkeypatch.setattr(methods, "ask_reader", ask)
    tuning = SimpleNamespace(rates=(1, 2), fit=fit, seconds=lambda *_: 1)
    trials = TuningRace(tuning, FOLDS, [SimpleNamespace(name="mine")], rival).run()
    assert len(fits) == sum(len(each.folds) for each in trials)
    return {each.name: len(each.folds) for each in trials}


@pytest.mark.parametrize(("with_features", "folds"), [(70, [2, 3, 5]), (55, [2, 5, 3])])
def test_losing_recipes_are_dropped_early(monkeypatch, with_features, folds):
    found = race(monkeypatch, {(1, 0): 50, (2, 0): 60, (2, 1): with_features})
    names = "fine-tuned at 1", "fine-tuned at 2", "fine-tuned at 2 + features"
    assert found == dict(zip(names, folds, strict=True))


def test_the_race_ends_when_a_correction_is_clearly_ahead(monkeypatch):
    found = race(monkeypatch, {(1, 0): 50, (2, 0): 60, (2, 1): 70}, trial(np.full(400, 90.0)))
    assert max(found.values()) == 3


@pytest.mark.parametrize(
    ("gain", "noise", "is_kept"), [(2.5, 30, True), (1, 30, False), (4, 90, True), (2.5, 90, False)]
)
def test_a_probable_gain_is_kept_without_proof_and_a_doubtful_one_is_not(gain, noise, is_kept):
    untouched = trial(np.full(400, 50.0))
    other = trial(untouched.f1s + gain + np.resize([noise, -noise], 400))
    assert FOLDS.gain(other.f1s, untouched.f1s, 0.05).low < 0
    assert (choose([untouched, other], FOLDS, untouched) is other) == is_kept


def test_a_trial_must_beat_its_own_rival_too():
    plain = trial(np.full(400, 50.0))
    tagged = trial(plain.f1s + 3 + np.resize([40, -40], 400), (plain, 0.05))
    assert choose([plain, tagged], FOLDS) is plain


def test_the_promised_f1_allows_for_choosing_the_luckiest_of_equals():
    rng, found, promised = np.random.default_rng(0), [], []
    for _ in range(40):
        trials = [trial(rng.normal(50, 40, 400)) for _ in range(6)]
        best = choose(trials, FOLDS)
        found.append(best.f1s.mean())
        promised.append(found[-1] - optimism(best, trials, FOLDS))
    assert np.mean(found) > 52 and abs(np.mean(promised) - 50) < 0.8
    winner = trial(rng.normal(80, 40, 400))
    assert optimism(winner, [*trials, winner], FOLDS) == 0


def test_a_correction_of_tuned_weights_is_kept_if_it_pays(monkeypatch):
    monkeypatch.setattr(FineTuning, "fit", lambda *_, **__: qafeatures.load(TINY, threads=1))
    result = qafeatures.adapt(market(40), TINY, [typed_feature()], method="fine-tune")
    assert [row["method"] for row in result.rows if row["kept"]] == ["fine-tuned, then corrected"]
    assert len(result.reader.corrections) == 1 and result.expected_f1.value > 90


def test_a_note_says_that_fine_tuning_dropped_the_second_stage(monkeypatch, tmp_path):
    monkeypatch.setattr(FineTuning, "fit", lambda *_, **__: qafeatures.load(TINY, threads=1))
    copy_export(TINY, tmp_path)
    add_second_stage(tmp_path, TINY.parents[1] / "export-v1-encoder/reader", SecondStage())
    result = qafeatures.adapt(market(40), tmp_path, [], method="fine-tune", threads=1)
    assert result.reader.manifest.second_stage is None
    assert any("it now answers alone" in note for note in result.notes)


@pytest.mark.slow
def test_fine_tuning_is_tried_with_the_features_and_then_corrected():
    result = qafeatures.adapt(market(40), TINY, [typed_feature()], method="fine-tune", threads=1)
    rows = result.rows
    assert [bool(row["features"]) for row in rows] == [False, False, False, True, True]
    assert rows[-1]["method"] == "fine-tuned, then corrected" and not rows[0]["kept"]
    assert (result.reader.folder / "read.onnx").read_bytes() != (TINY / "read.onnx").read_bytes()
    new = market(20, seed=1)
    assert qafeatures.score(new, result.reader.answer(read_examples(new))).f1 > 90
    assert "to fine-tuning" in repr(result)
