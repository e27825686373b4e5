"""`run_study`, with real trainings of four steps each."""

import importlib
import json
import multiprocessing
import shutil
import subprocess
import sys

import _jsonnet
import pandas
import pytest

import qafeatures
from qafeatures.commands import main
from qafeatures.corpus import read_examples
from qafeatures.corpus.fingerprint import Fingerprint
from qafeatures.errors import UserError
from tests.study.running import PLUGIN, ROOT, skip_report, steps, write_study
from tests.tiny import CONFIGS

FEATURE = """
from pathlib import Path

def listed(text):
    words = Path(__file__).with_name("words.txt").read_text().split()
    return [word in words for word in text.words]

def _asks_who(example):
    return example.question.startswith("Who")
"""
SCRIPT = """
import qafeatures
print("started")
result = qafeatures.run_study({file!r}, {folder!r}, include_package={plugin!r}, threads=1)
print(result.rows[0]["seeds"])
"""


@pytest.fixture(autouse=True)
def own_cache(monkeypatch, tmp_path):
    monkeypatch.setenv("QAFEATURES_CACHE", str(tmp_path / "cache"))


def rows_of(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def test_a_dict_with_functions_and_data_in_memory_and_an_edited_word_list(
    tmp_path, monkeypatch, capsys
):
    skip_report(monkeypatch)
    file = write_study(tmp_path, "")
    (tmp_path / "word_lists.py").write_text(FEATURE)
    monkeypatch.syspath_prepend(tmp_path)
    mine = importlib.import_module("word_lists")
    base = json.loads(_jsonnet.evaluate_file(str(file)))["base"] | {"train_data_path": "absent"}
    study = {"base": base, "features": [mine.listed], "slices": [mine._asks_who], "seeds": (1,)}
    train, test = rows_of(tmp_path / "train.jsonl"), rows_of(tmp_path / "test.jsonl")

    def trained(words):
        """The runs that are trained with this word list, and the key of the feature's."""
        (tmp_path / "words.txt").write_text(words)
        for run in tmp_path.glob("study/runs/*-seed*"):
            shutil.rmtree(run)
        result = qafeatures.run_study(
            study,
            tmp_path / "study",
            train=train,
            held_out={"new": pandas.DataFrame(test)},
            include_package=PLUGIN,
            threads=1,
        )
        assert [(row["variant"], row["seeds"], row["set"]) for row in result.rows] == [
            ("baseline", 1, "new"),
            ("listed", 1, "new"),
        ]
        assert (result.failures, len(result.analysis.study.slicings)) == ({}, 2)
        return set(steps(file)), result.analysis.study.manifest.runs[1].key

    before = sys.modules["__main__"], multiprocessing.get_start_method(allow_none=True)
    runs, key = trained("Ivo")
    assert runs == {"baseline-seed1", "listed-seed1"}
    assert (sys.modules["__main__"], multiprocessing.get_start_method(allow_none=True)) == before
    assert capsys.readouterr().out == ""
    assert (tmp_path / "study/runs/.gitignore").read_text() == "*\n"
    runs, other = trained("figs")
    assert runs == {"listed-seed1"} and other != key

    # The first list's runs are found again, also when the feature is named by its file.
    study |= {"features": [tmp_path / "word_lists.py"]}
    assert trained("Ivo") == (set(), key)


def test_a_script_needs_no_main_guard(tmp_path):
    file = write_study(tmp_path, "")
    script = SCRIPT.format(file=str(file), folder=str(tmp_path / "study"), plugin=PLUGIN)
    (tmp_path / "script.py").write_text(script)
    done = subprocess.run(
        [sys.executable, tmp_path / "script.py"], cwd=ROOT, capture_output=True, text=True
    )
    assert done.stdout.split() == ["started", "1"], done.stderr
    assert (tmp_path / "study/report.html").exists()


def test_the_starting_model_has_the_f1_of_its_own_answers_on_what_it_has_not_seen(
    tmp_path, monkeypatch
):
    skip_report(monkeypatch)
    file = write_study(tmp_path, "")
    qafeatures.run_study(file, tmp_path / "first", include_package=PLUGIN, threads=1)
    reader = tmp_path / "reader"
    export = ["export", tmp_path / "first", "--variant", "baseline", "--trainable", "-o", reader]
    assert main(list(map(str, export))) == 0
    seen = {"id": "seen", "context": "Ola rowed.", "question": "Who rowed?", "answer": "Ola"}
    Fingerprint.of(read_examples([seen])).write(reader)

    test = rows_of(tmp_path / "test.jsonl")[:-1]
    result = qafeatures.run_study(
        file,
        tmp_path / "second",
        held_out={"test": [seen, *test]},
        overrides={"fine_tune_from": reader, "model.no_answer_threshold": 0},
        include_package=PLUGIN,
        threads=1,
    )
    official = qafeatures.score(test, qafeatures.load(reader).answer(read_examples(test)))
    assert result.analysis.starting_model.f1 == pytest.approx(official.f1, abs=1e-3)
    always_abstaining = pytest.approx(100 * 4 / 14)  # which is what the config's threshold gives
    assert result.rows[0]["f1_mean"] == always_abstaining != official.f1
    assert "the starting model was trained on: seen." in repr(result)


@pytest.mark.slow
def test_a_shipped_reader_starts_with_the_f1_of_its_calibrated_answers(tmp_path, monkeypatch):
    skip_report(monkeypatch)
    monkeypatch.chdir(ROOT)
    test = "sample_data/test.json"
    result = qafeatures.run_study(
        {"base": CONFIGS / "fine_tune.jsonnet", "seeds": 1},
        tmp_path / "study",
        train=read_examples("sample_data/train.json")[:16],
        validation=read_examples("sample_data/dev.json")[:16],
        held_out={"test": test},
        overrides={"fine_tune_from": "squad1", "trainer.num_epochs": 1},
    )
    official = qafeatures.score(test, qafeatures.load("squad1").answer(read_examples(test)))
    assert result.analysis.starting_model.f1 == pytest.approx(official.f1, abs=1e-3)


def typed_in_a_notebook():
    cell = {"__name__": "__main__"}
    exec("def long(text): return [len(word) > 6 for word in text.words]", cell)
    return cell["long"]


@pytest.mark.parametrize(
    ("keys", "options", "message"),
    [
        ({"features": [typed_in_a_notebook()]}, {}, "needs the function long in a file of its own"),
        ({"variants": {"a": lambda text: []}}, {}, "defined with `def` at the top level"),
        ({"held_out": {"test": pandas.DataFrame()}}, {}, "cannot hold a DataFrame"),
        ({}, {"held_out": [{"question": "Who?"}]}, "each test set with its name"),
        ({}, {"jobs": 0}, "jobs must be a whole number"),
        ({"varients": {}}, {}, "the study: varients: no such key"),
    ],
)
def test_what_a_study_cannot_take_is_named_and_nothing_is_written(tmp_path, keys, options, message):
    with pytest.raises(UserError, match=message):
        qafeatures.run_study({"base": {}} | keys, tmp_path / "study", **options)
    assert not (tmp_path / "study").exists()
