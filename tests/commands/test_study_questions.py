"""Real trainings of a few steps: sizes, tuning, slices, costs, and runs that need no repeating."""

import json
import re
import shutil

import pytest

from qafeatures.study.planning.jobs import scoring_key
from qafeatures.study.statistics.analysis import analyse
from qafeatures.study.storage.folder import StudyFolder
from tests.study.running import MATCH, results, skip_report, steps, stored, study, write_study

OWN = """
from allennlp.data import TokenIndexer
from qafeatures.data.indexer import FeatureIndexer
from qafeatures.study.slices import Slice

@TokenIndexer.register("short")
class Short(FeatureIndexer):
    def values(self, text, vocabulary):
        return [len(word) < 4 for word in text.words]

@Slice.register("asks_who")
class AsksWho(Slice):
    def group(self, example):
        return example.question.startswith("Who")
"""
SHORT = "variants: { short: features.add('short', { type: 'short' }) }"


@pytest.fixture(autouse=True)
def no_report(monkeypatch, tmp_path):
    monkeypatch.setenv("QAFEATURES_CACHE", str(tmp_path / "cache"))
    skip_report(monkeypatch)


@pytest.fixture
def own(tmp_path, monkeypatch):
    """The file of a package that the study includes."""
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "mine.py").write_text(OWN)
    return tmp_path / "mine.py"


def test_sizes_tuning_slices_and_costs(tmp_path, own, capsys):
    more = "sizes: [4], min_updates: 2, tune: { 'model.dropout': [0, 0.2] }, slices: ['asks_who']"
    file = write_study(tmp_path, f"{SHORT}, {more}")
    assert study(file, "--include-package", "mine") == 0
    assert "tuning, model.dropout = 0.2" in capsys.readouterr().out
    found = stored(file)
    assert {(each.training_questions, each.examples) for each in found.records.values()} == {(4, 8)}
    assert sorted(run.seed for run in found.records) == [1, 1, *[1001] * 4]
    assert [(each.title, each.groups, each.members[:3]) for each in found.slicings] == [
        ("short marks the gold answer", ["yes", "no"], [0, 1, -1]),
        ("asks_who", ["yes", "no"], [0, 1, 1]),
    ]
    baseline, short = analyse(found).variants
    assert min(baseline.prediction_ms, short.prediction_ms, short.prediction_ratio) > 0
    assert baseline.prediction_ratio is None


def test_an_edited_feature_trains_again_and_a_released_record_is_trusted_once(
    tmp_path, own, capsys
):
    file = write_study(tmp_path, SHORT)

    def trainings():
        shutil.rmtree(tmp_path / "study/runs", ignore_errors=True)
        assert study(file, "--include-package", "mine") == 0
        return set(steps(file))

    assert trainings() == {"baseline-seed1", "short-seed1"}
    # As the release stored it: with no hash of the class, in its key or beside it.
    folder = StudyFolder(tmp_path / "study")
    (record,) = folder.records_of("short", 1)
    folder.record_path(record.run).unlink()
    hashes = {role: each for role, each in record.data_hashes.items() if ".short" not in role}
    run = record.run.model_copy(update={"key": scoring_key(record.config, record.config, hashes)})
    folder.write_record(record.model_copy(update={"run": run, "data_hashes": hashes}))
    assert trainings() == set()
    assert run in stored(file).records
    assert "before all the code and files behind short were hashed" in capsys.readouterr().out

    own.write_text(OWN.replace("< 4", "<= 4"))
    assert trainings() == {"short-seed1"}
    own.write_text(OWN)
    assert trainings() == set()
    assert run in stored(file).records


def test_damaged_weights_are_restored_and_a_dropped_set_needs_none(tmp_path):
    file = write_study(tmp_path, "")
    assert study(file) == 0
    (before,) = stored(file).records.values()
    StudyFolder(tmp_path / "study").record_path(before.run).unlink()
    for path in tmp_path.glob("study/runs/*/*.th"):
        path.write_bytes(path.read_bytes()[:500])
    assert study(file) == 0
    assert [results(each) for each in stored(file).records.values()] == [results(before)]
    assert sum(before.curve[0].articles.questions) == 15

    shutil.rmtree(tmp_path / "study/runs")
    assert study(file, "-o", json.dumps({"held_out.test": None})) == 0
    (after,) = stored(file).records.values()
    assert (steps(file), after.answers) == ({}, {"validation": before.answers["validation"]})


@pytest.mark.parametrize(
    ("more", "name", "content", "message"),
    [
        ("sizes: [16]", "", "", "has only 15 questions"),
        ("", "test", '{"context": "A cat sat.", "question": "Who?"}', "no gold answers"),
        ("", "train", "{", "train.jsonl"),
        (
            "base+: { dataset_reader+: { filters: { max_passage_tokens: 2 } } }",
            "",
            "",
            "passage over 2 tokens",
        ),
    ],
)
def test_unusable_data_is_refused_once_before_any_run(
    tmp_path, capsys, more, name, content, message
):
    file = write_study(tmp_path, more)
    if name:
        (tmp_path / f"{name}.jsonl").write_text(content)
    assert study(file) == 1
    assert message in capsys.readouterr().err
    assert not (tmp_path / "study").exists()


def test_a_dry_run_gives_the_least_and_the_most_and_what_is_left_out(tmp_path, capsys):
    filters = "base+: { dataset_reader+: { filters+: { skip_unanswerable: true } } }"
    file = write_study(tmp_path, f"{MATCH}, {filters}, seeds: 'auto', max_runs: 20")
    assert study(file, "--dry-run") == 0
    cost, time, gain, note = capsys.readouterr().out.splitlines()[-4:]
    assert cost == "Trainings: at least 6, at most 20."
    assert re.fullmatch(r"Time: about .* on this machine, 1 at a time, at .* a training\.", time)
    assert "9 seeds a side detect a gain of 1.9 F1" in gain
    assert "uses 10 of the file's 15 questions. Left out: 5 for \"unanswerable" in note
    assert not (tmp_path / "study").exists()
