import json
import math
import shutil
from pathlib import Path

import pytest

import qafeatures
from qafeatures.errors import UserError
from qafeatures.runtime import calibration
from qafeatures.runtime.calibration import is_foreign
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
