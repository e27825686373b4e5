from pathlib import Path

import numpy as np
import pytest

import qafeatures
from qafeatures.adaptation.calibrating import (
    Case,
    calibrate,
    fit_regression,
    gather,
    in_its_document,
    in_its_paragraph,
    in_its_sentence,
    on_another_subject,
)
from qafeatures.corpus import Example, ValueSpan, read_examples
from qafeatures.evaluation.squad import score_answer
from qafeatures.runtime.calibration import chances

ROOT = Path(__file__).parents[2]
TINY = ROOT / "fixtures" / "export-v1" / "reader"
PASSAGE = "The choir sang in Tarn in 1976 and in Holm in 1980. Its leader was Rafe Odum."


def test_calibrating_keeps_the_answers_and_matches_how_often_they_are_right():
    plain = qafeatures.load(TINY, threads=1)
    examples = read_examples(ROOT / "sample_data" / "dev.json")[::3][:60]
    fitted = calibrate([gather(plain, examples, examples, searches=35)], "the sample", start=None)
    reader = plain.with_calibration(fitted)
    before, after = (list(each.answer(examples, threshold=1)) for each in (plain, reader))
    assert [line | {"confidence": None} for line in after] == before
    rights = [
        score_answer(x["answer"], e.answer_texts).f1 >= 0.5
        for x, e in zip(after, examples, strict=True)
    ]
    assert np.mean([x["confidence"] for x in after]) == pytest.approx(np.mean(rights), abs=0.1)


def test_a_long_passage_is_fitted_on_the_part_that_holds_the_answer():
    filler = "It rained on the quay for days, and no boat sailed. " * 8 + "\n\n"
    passage = f"{filler * 9}{PASSAGE}\n\n{filler * 9}"
    start = passage.index("Rafe")
    short = in_its_paragraph(Example(0, passage, "Who?", label=(start, start + 9)))
    assert len(short.passage) < 600 and short.passage[slice(*short.label)] == "Rafe Odum"


def test_a_fit_recovers_the_weights_that_made_its_cases():
    chance, true = np.random.default_rng(0), {"bias": -3.0, "a": 1.5, "b": -0.2}
    cases = []
    for _ in range(1500):
        options = [
            {"a": chance.normal(2), "b": chance.normal(0, 5)} for _ in range(chance.integers(1, 4))
        ]
        drawn = np.searchsorted(np.cumsum(chances(true, options)), chance.random())
        cases.append(Case(options, [drawn == n for n in range(len(options))]))
    assert fit_regression(cases, ["a", "b"]) == pytest.approx(true, rel=0.15)
    assert fit_regression(cases[:3], ["a", "b"], start=true) == pytest.approx(true, rel=0.15)


def test_precomputed_features_stay_on_their_characters_in_every_trial():
    start = PASSAGE.index("Rafe")
    marked = {"name": (ValueSpan(start, start + 4, 1.0),)}
    example = Example(0, PASSAGE, "Who?", "a", label=(start, start + 4), features=marked)
    others = [Example(1, "It rained.", "What?", document) for document in "ab"]
    for moved in in_its_sentence(example), *in_its_document([example], [others[0], example]):
        ((first, after, _),) = moved.features["name"]
        assert moved.passage != PASSAGE and moved.passage[first:after] == "Rafe"
    assert on_another_subject([example], others[1:])[0].features == {"name": ()}


def test_one_title_for_all_passages_gives_the_same_wrong_passages_as_no_title():
    rows = [
        {"passage": f"Choir {n} sang in Tarn.", "question": "Where?", "answer": "Tarn"}
        for n in range(12)
    ]
    untitled, titled = read_examples(rows), read_examples([row | {"title": "All"} for row in rows])
    expected, found = (on_another_subject(each, each) for each in (untitled, titled))
    assert [each.passage for each in found] == [each.passage for each in expected] != []
