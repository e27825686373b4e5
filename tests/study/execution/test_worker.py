import json

import pytest
from allennlp.predictors import Predictor

from qafeatures.corpus import Example, read_examples
from qafeatures.evaluation.scoring import score
from qafeatures.evaluation.squad import Scorer
from qafeatures.study.best_run import study_row
from qafeatures.study.execution import conductor
from qafeatures.study.execution.worker import best_threshold, score_at
from qafeatures.study.statistics.analysis import analyse
from qafeatures.study.storage.folder import StudyFolder
from qafeatures.study.storage.records import score_lines
from tests.study.running import plan, skip_report, steps, stored, study, write_study
from tests.study.synthetic import PASSAGE

GOLD = [("Ivo",), ("Ivo",), (), (), ("Ivo",)]
EXAMPLES = [Example(n, PASSAGE, "Who?", "", gold) for n, gold in enumerate(GOLD)]
LINES = [
    {"id": n, "answer": "Ivo", "start": 0, "end": 3, "no_answer_probability": probability}
    for n, probability in enumerate([0.1, 0.9, 0.3, 0.4])
] + [{"id": 4, "error": "no passage"}]


def test_a_threshold_moves_every_score_but_the_forced_one():
    assert best_threshold(EXAMPLES, LINES, Scorer()) == 0.1
    answers = score_at(0.1, EXAMPLES, LINES, Scorer())
    assert (answers.f1, answers.avna) == ([100, 0, 100, 100, 0], "10110")
    assert (answers.lengths, answers.errors) == ([3, 0, 0, 0, 0], [4])
    assert answers.forced_f1 == [100, 100, 0, 0, 0]
    assert score_at(0.1, EXAMPLES[:2], LINES, Scorer()).forced_f1 is None


def test_a_seen_question_has_no_say_in_the_threshold():
    assert best_threshold(EXAMPLES, LINES, Scorer(), seen={"2", "3"}) == 0.9


def test_each_job_is_told_which_questions_are_seen(tmp_path, monkeypatch):
    def survey_with_one_seen(planned):
        sets = planned.manifest.evaluation_sets
        sets = [each.model_copy(update={"seen": {"training": ["7"]}}) for each in sets]
        return planned.manifest.model_copy(update={"evaluation_sets": sets}), []

    def stop(jobs, shares):
        assert [each.seen_ids for each in jobs[0].evaluation_sets] == [{"7"}, {"7"}]
        raise KeyboardInterrupt

    monkeypatch.setattr(conductor, "survey_data", survey_with_one_seen)
    monkeypatch.setattr(conductor, "run_here", stop)
    assert study(write_study(tmp_path, "choose_threshold: true")) == 130


def test_the_selection_set_chooses_for_every_set_and_for_the_export(tmp_path, monkeypatch):
    monkeypatch.setenv("QAFEATURES_CACHE", str(tmp_path / "cache"))
    skip_report(monkeypatch)
    monkeypatch.setattr(conductor, "_time_predictions", lambda *_: None)
    always_abstains = "model+: { no_answer_threshold: 0 }, trainer+: { validate_every: null }"
    file = write_study(tmp_path, f"base+: {{ {always_abstains} }}")
    assert study(file) == 0
    (fixed,), trained = stored(file).records.values(), steps(file)
    assert (fixed.chosen_threshold, set(fixed.answers["test"].lengths)) == (None, {0})

    assert study(file, "-o", "{choose_threshold: true}") == 0
    assert steps(file) == trained
    (record,) = stored(file).records.values()
    run, decoding, _ = study_row(tmp_path / "study", "baseline")
    assert decoding["no_answer_threshold"] == record.chosen_threshold

    def predicted(name, threshold):
        predictor = Predictor.from_path(run, threshold=threshold)
        path = tmp_path / f"{name}.jsonl"
        instances = list(predictor._dataset_reader.read(path))
        return read_examples(path), predictor.predict_batch_instance(instances)

    examples, lines = predicted("dev", 1)
    official = score(examples, lines).measures
    assert record.chosen_threshold == pytest.approx(official["best_f1_thresh"], abs=1e-6)
    scores = analyse(stored(file)).variants[0].scores["validation"]
    assert scores["f1"].mean == pytest.approx(official["best_f1"], abs=1e-3)
    assert 0 < official["HasAns_f1"] == pytest.approx(scores["answerable_f1"].mean, abs=1e-3)
    assert record.curve[-1].answerable_f1 == pytest.approx(official["HasAns_f1"], abs=0.01)
    expected = score_lines(*predicted("test", record.chosen_threshold))
    assert record.answers["test"].model_copy(update={"forced_f1": None}) == expected

    # Each way of deciding the threshold reuses only its own records.
    folder, renamed = StudyFolder(tmp_path / "study"), {"other": str(tmp_path / "test.jsonl")}
    for source in (fixed, record):
        planned = plan(file, {"held_out": renamed, "choose_threshold": source is record})
        questions = stored(file).questions
        empty = folder.read_runs(planned.manifest, questions | {"other": questions["test"]})
        (reused,) = conductor.reusable_records(planned.jobs, empty, folder)
        assert reused.chosen_threshold == source.chosen_threshold


def test_a_threshold_needs_unanswerable_questions_to_choose_it(tmp_path, capsys):
    file, path = write_study(tmp_path, "choose_threshold: true"), tmp_path / "dev.jsonl"
    kept = (x for x in path.read_text().splitlines() if json.loads(x)["answers"]["text"])
    path.write_text("\n".join(kept))
    assert study(file) == 1
    assert "needs unanswerable questions in the selection set" in capsys.readouterr().err
