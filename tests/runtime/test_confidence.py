import json
import math
import shutil
from pathlib import Path

import numpy as np
import pytest

import qafeatures
from qafeatures.corpus import Example, ValueSpan, read_examples
from qafeatures.errors import UserError
from qafeatures.evaluation.squad import score_answer
from qafeatures.runtime.confidence import calibration, regression
from qafeatures.runtime.confidence.fitting import calibrate, gather
from qafeatures.runtime.confidence.language import is_foreign
from qafeatures.runtime.confidence.regression import Case
from qafeatures.runtime.confidence.trials import (
    in_its_document,
    in_its_paragraph,
    in_its_sentence,
    on_another_subject,
)
from qafeatures.runtime.terms import words

ROOT = Path(__file__).parents[2]
FIXTURES = ROOT / "fixtures"
TINY = FIXTURES / "export-v1" / "reader"
PASSAGE = "The choir sang in Tarn in 1976 and in Holm in 1980. Its leader was Rafe Odum."


@pytest.fixture
def calibrated(tmp_path):
    """Gives the tiny reader with this text as its calibration."""

    def load(text):
        folder = shutil.copytree(TINY, tmp_path / "reader", dirs_exist_ok=True)
        (folder / calibration.CALIBRATION_FILE).write_text(text)
        return qafeatures.load(folder, threads=1)

    return load


def stored(version=1):
    return (FIXTURES / f"calibration-v{version}" / calibration.CALIBRATION_FILE).read_text()


@pytest.mark.parametrize("version", range(1, calibration.FORMAT_VERSION + 1))
def test_a_calibration_of_each_version_gives_the_confidences_that_it_gave(calibrated, version):
    reader = calibrated(stored(version))
    lines = (FIXTURES / f"calibration-v{version}" / "answers.jsonl").read_text().splitlines()
    for line in map(json.loads, lines):
        (found,) = reader.search(line.pop("question"), line.pop("passages"), 1, threshold=1)
        assert {key: found[key] for key in line} == pytest.approx(line, abs=1e-3)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"format_version": 99}, r"format 99.*Upgrade"),
        ({"answer": {"moon": 1}}, "damaged"),
        ({"answer": {"bias": math.nan}}, "damaged"),
    ],
)
def test_a_bad_calibration_is_refused(calibrated, change, cause):
    with pytest.raises(UserError, match=cause):
        calibrated(json.dumps(json.loads(stored()) | change))


def test_it_abstains_only_if_the_passage_lacks_something_in_particular(calibrated):
    sure = {"unrelated": {"bias": 9}, "threshold": 0.8}
    reader = calibrated(json.dumps(json.loads(stored()) | sure))
    assert reader("What does the writer like?", PASSAGE)["answer"]
    found = reader("Who runs Norvik?", PASSAGE)
    assert (found["answer"], found["confidence"]) == ("", 0)
    assert reader("Who runs Norvik?", PASSAGE, handle_impossible_answer=False)["answer"]
    assert reader("Who runs Norvik?", PASSAGE, threshold=1)["answer"]


def test_calibrating_keeps_the_answers_and_matches_how_often_they_are_right(calibrated):
    plain = qafeatures.load(TINY, threads=1)
    examples = read_examples(ROOT / "sample_data" / "dev.json")[::3][:60]
    fitted = calibrate([gather(plain, examples, examples, searches=35)], "the sample", start=None)
    reader = calibrated(fitted.model_dump_json())
    before, after = (list(each.answer(examples, threshold=1)) for each in (plain, reader))
    assert [line | {"confidence": None} for line in after] == before
    rights = [
        score_answer(x["answer"], e.answer_texts).f1 >= 0.5
        for x, e in zip(after, examples, strict=True)
    ]
    assert np.mean([x["confidence"] for x in after]) == pytest.approx(np.mean(rights), abs=0.1)


def test_a_reader_that_abstains_by_confidence_does_so_in_a_search_too(calibrated):
    passages = [PASSAGE, PASSAGE.replace("Rafe Odum", "Ann Lee")]
    reader = calibrated(json.dumps(json.loads(stored()) | {"by_confidence": True}))
    alone = reader("Who led the choir?", PASSAGE, threshold=1)
    (among,) = reader.search("Who led the choir?", passages, 1, threshold=1)
    for found in alone, among:
        assert found["no_answer_probability"] == pytest.approx(1 - found["confidence"])
    between = 1 - (alone["confidence"] + among["confidence"]) / 2
    assert reader("Who led the choir?", PASSAGE, threshold=between)["answer"]
    assert reader.search("Who led the choir?", passages, threshold=between) == []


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
        drawn = np.searchsorted(np.cumsum(regression.chances(true, options)), chance.random())
        cases.append(Case(options, [drawn == n for n in range(len(options))]))
    assert regression.fit(cases, ["a", "b"]) == pytest.approx(true, rel=0.15)
    assert regression.fit(cases[:3], ["a", "b"], start=true) == pytest.approx(true, rel=0.15)


@pytest.mark.parametrize(
    ("text", "foreign"),
    [
        ("Die Fähre wurde 1961 von einer Bäckerin gekauft.", True),
        ("Le bac a été acheté par une boulangère en 1961.", True),
        ("El ferri fue comprado por una panadera.", True),
        ("Паром купила пекарша в 1961 году.", True),
        ("渡轮是一位面包师买的。", True),
        ("Ann Lee rowed home.", False),
        ("Vincent van der Berg and Ana de la Cruz met in Los Angeles.", False),
        ("The sign says 北京 in red.", False),
        ("Order KX-204: 3 bolts, 12 nuts, total 40 EUR", False),
        ("1961 1962", False),
    ],
)
def test_another_language(text, foreign):
    assert is_foreign(words(text)) == foreign


def test_precomputed_features_stay_on_their_characters_in_every_trial():
    start = PASSAGE.index("Rafe")
    marked = {"name": (ValueSpan(start, start + 4, 1.0),)}
    example = Example(0, PASSAGE, "Who?", "a", label=(start, start + 4), features=marked)
    others = [Example(1, "It rained.", "What?", document) for document in "ab"]
    for moved in in_its_sentence(example), *in_its_document([example], [others[0], example]):
        ((first, after, _),) = moved.features["name"]
        assert moved.passage != PASSAGE and moved.passage[first:after] == "Rafe"
    assert on_another_subject([example], others[1:])[0].features == {"name": ()}
