"""Real trainings of four steps each, through the command."""

import json
import shutil
import subprocess
import sys

import pytest

from tests.study import running
from tests.study.running import (
    MATCH,
    ROOT,
    order,
    results,
    skip_report,
    steps,
    stored,
    study,
    write_study,
)

SHORT = "short: { 'model.decoder.max_answer_tokens': 1, 'model.no_answer_threshold': 1 }"


@pytest.fixture(autouse=True)
def own_cache(monkeypatch, tmp_path):
    monkeypatch.setenv("QAFEATURES_CACHE", str(tmp_path / "cache"))


@pytest.fixture
def no_report(monkeypatch):
    skip_report(monkeypatch)


def numbers(taken):
    return [step for _, step in taken]


def records(file):
    return {(run.variant, run.seed): record for run, record in stored(file).records.items()}


def test_a_study_runs_to_its_report_and_later_adds_only_what_it_lacks(tmp_path, capsys):
    file = write_study(tmp_path / "a")
    assert study(file) == 0
    printed = capsys.readouterr().out
    assert "1 of 2 runs done, about " in printed and "2 of 2 runs done." in printed
    first = steps(file)
    assert {name: numbers(taken) for name, taken in first.items()} == {
        "baseline-seed1": [1, 2, 3, 4],
        "match-seed1": [1, 2, 3, 4],
    }
    assert len({taken[0][0] for taken in first.values()}) == 2  # a process each
    assert {path.read_text() for path in file.parent.glob("study/runs/*/threads.txt")} == {"1"}
    record = records(file)["match", 1]
    assert (len(record.curve), record.examples) == (2, 15)
    best = max(point.f1 for point in record.curve)
    assert sum(record.answers["validation"].f1) / 15 == pytest.approx(best, abs=1e-3)
    assert str(tmp_path) not in record.model_dump_json()

    # As git would move it: to another place, with no run folders.
    moved = write_study(tmp_path / "b")
    shutil.copytree(
        tmp_path / "a/study", tmp_path / "b/study", ignore=shutil.ignore_patterns("runs")
    )
    assert study(moved, "-o", "{seeds: 2}") == 0
    assert steps(moved).keys() == {"baseline-seed2", "match-seed2"}
    assert records(moved)["match", 1] == record
    assert results(records(moved)["match", 2]) != results(record)
    (contrast,) = json.loads((tmp_path / "b/study/results.json").read_text())["contrasts"]
    assert (contrast["variant"], contrast["seeds"]) == ("match", [2, 2])
    assert contrast["low"] <= contrast["difference"] <= contrast["high"]


@pytest.mark.usefixtures("no_report")
def test_new_decoding_or_a_new_held_out_set_trains_nothing_and_new_data_does(tmp_path):
    file = write_study(tmp_path, "held_out: {}, base+: { model+: { no_answer_threshold: 0 } }")
    assert study(file) == 0
    before = steps(file)
    write_study(
        tmp_path, f"variants: {{ {SHORT} }}, base+: {{ model+: {{ no_answer_threshold: 0 }} }}"
    )
    assert study(file) == 0
    assert steps(file) == before
    found = records(file)
    assert set(found["baseline", 1].answers["test"].lengths) == {0}
    assert all(0 < length <= len("bridge") for length in found["short", 1].answers["test"].lengths)
    assert (found["short", 1].examples, found["short", 1].curve) == (0, [])

    train = tmp_path / "train.jsonl"
    train.write_text(train.read_text().replace("harbour", "station"))
    assert study(file) == 0
    assert numbers(steps(file)["baseline-seed1"]) == [1, 2, 3, 4] * 2
    assert records(file)["short", 1].run != found["short", 1].run


def test_a_failed_run_stops_no_other_and_is_tried_again(tmp_path, capsys, request):
    file = write_study(tmp_path)
    order(file, "die")
    assert study(file) == 1
    assert "signal 9" in capsys.readouterr().out
    assert records(file).keys() == {("match", 1)}
    assert "signal 9" in (tmp_path / "study/report.html").read_text()

    request.getfixturevalue("no_report")
    order(file, "raise")
    assert study(file) == 1
    assert list(stored(file).failures.values()) == ["ValueError: the figs are bad"]
    assert study(file) == 0
    assert not stored(file).failures and len(records(file)) == 2
    assert numbers(steps(file)["baseline-seed1"]) == [1, 2, 3, 3, 3, 4]


@pytest.mark.usefixtures("no_report")
def test_a_killed_study_leaves_no_process_or_lock_and_goes_on_exactly(tmp_path, capsys):
    file = write_study(tmp_path / "killed", "")
    order(file, "wait")
    command = [sys.executable, "-m", "qafeatures", *running.arguments(file, "--threads", "1")]
    with subprocess.Popen(command, cwd=ROOT) as first:
        try:
            training = running.waiting_process(file)
            server = training.parent()
            assert study(file) == 1
            assert "another study is running" in capsys.readouterr().err
        finally:
            first.kill()
    running.until(lambda: running.has_ended(training) and running.has_ended(server))

    # The folder and the data move, which `allennlp train --recover` would refuse.
    (tmp_path / "killed").rename(tmp_path / "resumed")
    resumed, unbroken = write_study(tmp_path / "resumed", ""), write_study(tmp_path / "whole", "")
    assert (study(resumed), study(unbroken)) == (0, 0)
    assert numbers(steps(resumed)["baseline-seed1"]) == [1, 2, 3, 3, 4]
    assert results(records(resumed)["baseline", 1]) == results(records(unbroken)["baseline", 1])


def test_missing_data_passes_a_dry_run_and_stops_a_real_one(tmp_path, capsys):
    file = write_study(tmp_path, f"{MATCH}, seeds: [7, 3]")
    (tmp_path / "test.jsonl").unlink()
    assert study(file, "--dry-run") == 0
    lines = capsys.readouterr().out.splitlines()
    assert [line.split()[:2] for line in lines[1:5]] == [
        [name, seed] for seed in "73" for name in ("baseline", "match")
    ]
    assert "test.jsonl" in lines[-1]
    assert study(file) == 1
    assert "test.jsonl" in capsys.readouterr().err
    assert not (tmp_path / "study").exists()


@pytest.mark.parametrize(
    ("name", "seen", "message"),
    [
        ("test", "train", "is not held out"),
        ("test", "dev", "is not held out"),
        ("dev", "train", "cannot select the weights"),
    ],
)
def test_a_set_that_scores_must_be_unseen(tmp_path, capsys, name, seen, message):
    file, text = write_study(tmp_path, ""), (tmp_path / f"{seen}.jsonl").read_text()
    retyped = text.replace('.", "question"', '. ", "question"').replace("Who sold", "who  sold")
    (tmp_path / f"{name}.jsonl").write_text(retyped)
    assert study(file) == 1
    assert f"{name}.jsonl {message}: 15 of its questions" in capsys.readouterr().err


@pytest.mark.usefixtures("no_report")
def test_unlabelled_and_seen_questions_are_left_out_and_shared_passages_counted(tmp_path, capsys):
    file = write_study(tmp_path, "")
    blank = {"id": "blank", "context": "Ola rowed.", "question": "Who rowed?"}
    seen = {"context": "Ivo sold ripe figs at the harbour. ", "question": "Where?"}
    trained = seen | {"id": "figs?", "question": "Who sold figs?", "answer": "Ivo"}
    for name, rows in ("dev", [blank]), ("test", [blank, trained, seen | {"answer": "harbour"}]):
        path = tmp_path / f"{name}.jsonl"
        path.write_text("\n".join([*map(json.dumps, rows), path.read_text()]))
    assert study(file) == 0
    sets = stored(file).manifest.evaluation_sets
    assert [(each.unlabelled, each.shared_passages) for each in sets] == [(1, 0), (1, 1)]
    assert "leave out 1 question that the training data also has: figs?." in capsys.readouterr().out
    record = records(file)["baseline", 1]
    assert [len(record.answers[each.name].f1) for each in sets] == [15, 16]
    assert sum(record.curve[0].articles.questions) == 15


@pytest.mark.usefixtures("no_report")
def test_the_model_that_is_fine_tuned_is_scored_untouched_and_once(tmp_path, capsys):
    first = write_study(tmp_path / "first", "")
    assert study(first) == 0
    (source,) = first.parent.glob("study/runs/baseline-*")
    abstaining = "model+: { no_answer_threshold: 0 }"  # which the starting model does not take on
    file = write_study(
        tmp_path / "second", f"base+: {{ fine_tune_from: '{source}', {abstaining} }}"
    )
    assert (study(file), study(file)) == (0, 0)
    assert capsys.readouterr().out.count("before any training") == 1
    for name, answers in records(first)["baseline", 1].answers.items():
        untouched = stored(file).starting_model.answers[name]
        assert untouched == answers.model_copy(update={"forced_f1": None})
    manifest = stored(file).manifest
    assert (manifest.fine_tunes, stored(first).starting_model) == (str(source), None)
    start = records(file)["baseline", 1].data_hashes["fine_tune_from"]
    assert manifest.variants[0].starts_from == start


def test_someone_elses_results_are_not_overwritten(tmp_path, capsys):
    file = write_study(tmp_path, "")
    (tmp_path / "study").mkdir()
    (tmp_path / "study/results.json").write_text("mine")
    assert study(file) == 1
    assert "would overwrite" in capsys.readouterr().err
    assert [path.read_text() for path in (tmp_path / "study").iterdir()] == ["mine"]
