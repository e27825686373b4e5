from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from qafeatures.corpus import Example
from qafeatures.errors import UserError
from qafeatures.evaluation.predictions import Prediction
from qafeatures.evaluation.scoring import score
from qafeatures.evaluation.squad import Scorer, score_answer

DATA = Path(__file__).resolve().parents[2].parent / "shared/data"


def score_predictions(gold, predictions, threshold=None):
    lines = {key: line._asdict() for key, line in predictions.items()}
    return score(gold, lines, threshold=threshold).measures


def examples(*golds):
    return [Example(i, "", "", answer_texts=gold) for i, gold in enumerate(golds)]


@pytest.mark.parametrize(
    ("prediction", "gold", "expected"),
    [
        ("The  Red-Barn!", ["redbarn"], (1, 1, 1)),
        ("red barn", ["barn", "big old red barn door"], (0, 2 / 3, 1)),
        ("red red", ["red barn"], (0, 0.5, 1)),
        ("theatre", ["atre"], (0, 0, 1)),
        ("", ["barn"], (0, 0, 0)),
        ("", [], (1, 1, 1)),
        ("barn", [], (0, 0, 0)),
        ("the", [], (1, 1, 0)),
        ("", [".", "barn"], (0, 0, 0)),
        (".", ["."], (1, 1, 1)),
        (None, [], (0, 0, 0)),
        (None, ["barn"], (0, 0, 0)),
    ],
)
def test_score_answer(prediction, gold, expected):
    assert score_answer(prediction, gold) == pytest.approx(expected)


def test_every_question_counts_even_without_a_prediction():
    predictions = {"0": Prediction("red barn"), "2": Prediction(""), "9": Prediction("x")}
    assert score_predictions(examples(("barn",), ("elm",), (), ()), predictions) == pytest.approx(
        {
            "exact": 25,
            "f1": 125 / 3,
            "total": 4,
            "HasAns_exact": 0,
            "HasAns_f1": 100 / 3,
            "HasAns_total": 2,
            "NoAns_exact": 50,
            "NoAns_f1": 50,
            "NoAns_total": 2,
            "AvNA": 50,
        }
    )


def test_no_threshold_parts_tied_probabilities():
    tied = {"0": Prediction("barn", 0.5), "1": Prediction("barn", 0.5)}
    assert score_predictions(examples(("barn",), ()), tied)["best_f1"] == 50


PROBABILITIES = [0.0, 0.2, 0.5, 0.7, 1.0]


@settings(derandomize=True, max_examples=100, deadline=None, database=None)
@given(
    st.lists(
        st.tuples(
            st.sampled_from([(), ("red barn",), ("elm",)]),
            st.sampled_from([None, "", "barn", "elm"]),
            st.sampled_from(PROBABILITIES),
        ),
        max_size=8,
    )
)
def test_the_best_threshold_equals_brute_force_and_reproduces_its_score(rows):
    rows = [*rows, ((), "elm", 0.5)]
    gold = examples(*(row[0] for row in rows))
    predictions = {str(i): Prediction(answer, p) for i, (_, answer, p) in enumerate(rows)}

    def predicted_at(threshold):
        answers = [None if a is None else "" if p > threshold else a for _, a, p in rows]
        return score_predictions(gold, {str(i): Prediction(a) for i, a in enumerate(answers)})

    scores = score_predictions(gold, predictions)
    for metric in ("exact", "f1"):
        best = pytest.approx(max(predicted_at(p)[metric] for p in PROBABILITIES))
        threshold = scores[f"best_{metric}_thresh"]
        assert scores[f"best_{metric}"] == best
        assert predicted_at(threshold)[metric] == best
        assert score_predictions(gold, predictions, threshold)[metric] == best


@pytest.mark.skipif(not DATA.is_dir(), reason="needs ../shared")
@pytest.mark.parametrize(
    ("gold", "predictions", "official"),
    [
        ("dev-v1.1", "logistic-regression-v1.1", {"exact": 40.14191107, "f1": 50.98153647}),
        (
            "dev-v2.0",
            "bidaf-elmo-v2.0",
            {
                "exact": 65.70369746,
                "f1": 67.87648921,
                "HasAns_exact": 61.42037787,
                "HasAns_f1": 65.77219238,
                "NoAns_f1": 69.97476871,
            },
        ),
    ],
)
def test_published_predictions_get_their_official_scores(gold, predictions, official):
    scores = score(DATA / f"{gold}.json", DATA / f"predictions/{predictions}.json").measures
    assert {key: scores[key] for key in official} == pytest.approx(official, abs=1e-6)


@pytest.mark.parametrize(
    ("prediction", "gold", "exact", "f1"),
    [
        ("老渔夫", "一位老渔夫", 0, 0.75),
        ("《海图》。", "海 图", 1, 1),
        ("1907年", "1907 年春", 0, 0.8),
        ("とうだい", "とう", 0, 2 / 3),
        ("a 型", "型", 0, 2 / 3),
    ],
)
def test_unspaced_scripts_are_scored_by_character(prediction, gold, exact, f1):
    assert score_answer(prediction, [gold], unspaced=True) == pytest.approx((exact, f1, 1))


@pytest.mark.parametrize(
    ("scorer", "chinese", "english"),
    [(Scorer(), 0.8, 1), (Scorer("squad"), 0, 1), (Scorer("unspaced"), 0.8, 2 / 3)],
)
def test_each_passages_script_decides_unless_a_scoring_is_named(scorer, chinese, english):
    asked = Example(1, "林小雨在港口卖无花果。", "谁?", answer_texts=("林小雨",))
    assert scorer("小雨", asked).f1 == pytest.approx(chinese)
    asked = Example(2, "Lin (林) sold figs at the harbour.", "Where?", answer_texts=("harbour",))
    assert scorer("the harbour", asked).f1 == pytest.approx(english)


def test_an_unknown_scoring_is_refused():
    with pytest.raises(UserError, match="Choose from auto, squad, unspaced"):
        Scorer("chinese")


@pytest.mark.parametrize("gold", [(), ("the old mill", "mill race"), (".",)])
def test_many_answers_score_as_each_would_alone(gold):
    [example], answers = examples(gold), ["", "the", "old old mill", "race", "weir"]
    assert Scorer().f1s(answers, example) == [Scorer()(each, example).f1 for each in answers]
