import json
import shutil
import unicodedata
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import qafeatures
from qafeatures.corpus import Example, read_examples
from qafeatures.corpus.fingerprint import FORMAT_VERSION, Fingerprint, read_fingerprint
from qafeatures.errors import SetupError

FIXTURES = Path(__file__).parents[2] / "fixtures"
EXAMPLE = Example("a", "René's café opened in 1931.\nIt sold figs.", "When did René's café open?")


@pytest.mark.parametrize(
    "edit",
    [
        str.upper,
        lambda text: f"  {text} ".replace(" ", "\xa0 ").replace("\n", "\r\n"),
        lambda text: text.replace("'", " ’").replace("?", " ?"),
        lambda text: unicodedata.normalize("NFD", text),
    ],
)
def test_a_question_is_known_under_another_id_case_or_spacing(edit):
    edited = Example("b", edit(EXAMPLE.passage), edit(EXAMPLE.question))
    assert edited in Fingerprint.of([EXAMPLE])


def test_a_question_counts_only_on_its_own_passage():
    other = Example("b", "The inn opened in 1902.", "What opened?")
    fingerprint = Fingerprint.of([EXAMPLE]) | Fingerprint.of([other])
    assert EXAMPLE in fingerprint and other in fingerprint
    assert replace(EXAMPLE, passage=other.passage) not in fingerprint
    assert replace(EXAMPLE, question=other.question) not in fingerprint
    assert EXAMPLE not in Fingerprint()


def test_it_is_stored_in_six_bytes_a_question_with_no_text(tmp_path):
    # Among this many, some hashes end in zero bytes, which numpy's strings drop.
    examples = [replace(EXAMPLE, question=f"Who sold fig {n}?") for n in range(4000)]
    Fingerprint.of(examples[:2000]).write(tmp_path)
    stored = (tmp_path / "assets" / "fingerprint.npz").read_bytes()
    assert len(stored) < 6 * 2000 + 1000 and b"sold" not in stored
    fingerprint = read_fingerprint(tmp_path)
    assert [each in fingerprint for each in examples] == [True] * 2000 + [False] * 2000


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_a_fingerprint_of_each_version_knows_the_questions_that_it_knew(version):
    fingerprint = read_fingerprint(FIXTURES / f"fingerprint-v{version}")
    known = [each.id for each in read_examples(FIXTURES / "questions.json") if each in fingerprint]
    assert known == ["f1", "f2", "f3", "f9", "f13", "f14", "f15"]


def test_a_newer_or_damaged_fingerprint_is_refused(tmp_path):
    Fingerprint.of([EXAMPLE]).write(tmp_path)
    path = tmp_path / "assets" / "fingerprint.npz"
    path.write_bytes(path.read_bytes()[:200])
    with pytest.raises(SetupError, match=r"fingerprint\.npz is damaged"):
        read_fingerprint(tmp_path)
    np.savez(path, format_version=99)
    with pytest.raises(SetupError, match=r"format 99.*Upgrade"):
        read_fingerprint(tmp_path)


def test_a_reader_marks_its_training_questions_and_those_on_its_calibrations_passages(tmp_path):
    folder = shutil.copytree(FIXTURES / "export-v1" / "reader", tmp_path / "reader")
    calibration = json.loads((FIXTURES / "calibration-v1" / "calibration.json").read_text())
    tuned_on = {"tuned_on": ["-ace683365e4c"]}  # "The choir sang in Tarn."
    (folder / "calibration.json").write_text(json.dumps(calibration | tuned_on))
    searched = replace(EXAMPLE, passage=EXAMPLE.passage * 200)
    Fingerprint.of([EXAMPLE, searched]).write(folder)
    tuned, new = (Example("b", f"The choir sang in {x}.", "Who?") for x in ("Tarn", "Holm"))
    reader, examples = qafeatures.load(folder), [EXAMPLE, searched, tuned, new]
    assert reader.trained_on(examples) == [True, True, True, False]
    lines = reader.answer(examples)
    assert [line.get("trained_on", "absent") for line in lines] == [True, True, True, "absent"]
