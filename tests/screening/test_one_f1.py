"""A model has one F1 on a file, whichever job reports it: that of the answers that it gives."""

import shutil
from pathlib import Path

import pytest

import qafeatures
from qafeatures.corpus import read_examples
from qafeatures.corpus.fingerprint import Fingerprint
from qafeatures.runtime.calibration import read_calibration

ROOT = Path(__file__).parents[2]
FIXTURES = ROOT / "fixtures"
EXAMPLES = read_examples(ROOT / "sample_data" / "dev.json")[:90]


@pytest.fixture
def folder(tmp_path):
    """A reader whose network cannot abstain, but whose calibration does so half the time."""
    folder = shutil.copytree(FIXTURES / "export-v1" / "reader", tmp_path / "reader")
    calibration = read_calibration(FIXTURES / "calibration-v1")
    calibration.write(folder)
    lines = qafeatures.load(folder).answer(EXAMPLES)
    doubts = sorted(line["no_answer_probability"] for line in lines)
    calibration.model_copy(update={"threshold": doubts[len(doubts) // 2]}).write(folder)
    return folder


def reported_f1s(reader):
    lines = list(reader.answer(EXAMPLES, top_k=20))
    assert 0 < sum(line["answer"] == "" for line in lines) < len(lines)
    screen = qafeatures.screen(EXAMPLES, reader, ["exact_match"], predictions=lines).to_json()
    of_reader, of_lines = screen["models"]
    assert of_reader["screened_f1"] == of_lines["screened_f1"]
    errors = qafeatures.find_errors(EXAMPLES, lines, features=[]).to_json()
    untouched = qafeatures.adapt(EXAMPLES, model=reader, method="calibrate").rows[0]
    return [of_reader["f1"], of_lines["f1"], errors["f1"]["value"], untouched["f1"]]


def test_score_screen_errors_and_adapt_agree(folder):
    reader = qafeatures.load(folder)
    f1 = qafeatures.score(EXAMPLES, reader.answer(EXAMPLES)).f1
    assert f1 != qafeatures.score(EXAMPLES, reader.answer(EXAMPLES, threshold=1)).f1
    assert reported_f1s(reader) == pytest.approx([f1] * 4, abs=1e-4)


def test_all_but_score_leave_out_the_questions_that_the_model_was_trained_on(folder):
    Fingerprint.of(EXAMPLES[:20]).write(folder)
    reader = qafeatures.load(folder)
    f1 = qafeatures.score(EXAMPLES[20:], reader.answer(EXAMPLES[20:])).f1
    assert f1 != qafeatures.score(EXAMPLES, reader.answer(EXAMPLES)).f1
    assert reported_f1s(reader) == pytest.approx([f1] * 4, abs=1e-4)


def test_a_reader_that_has_changed_is_asked_again(folder):
    before = qafeatures.screen(EXAMPLES, folder, ["exact_match"]).models[0].f1
    read_calibration(folder).model_copy(update={"threshold": 1}).write(folder)
    after = qafeatures.screen(EXAMPLES, folder, ["exact_match"]).models[0].f1
    assert before != after
    assert after == pytest.approx(
        qafeatures.score(EXAMPLES, qafeatures.load(folder).answer(EXAMPLES)).f1
    )
