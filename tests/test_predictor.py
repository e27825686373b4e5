import json
import subprocess

import pytest
import torch
from allennlp.commands.evaluate import evaluate_from_archive
from allennlp.models import load_archive
from allennlp.predictors import Predictor
from hypothesis import given, settings
from hypothesis import strategies as st

from qafeatures.commands import main
from qafeatures.errors import SetupError
from tests.tiny import ALLENNLP, DATA, ROOT, read_lines

PASSAGE, QUESTION = "The choir sang in Tarn, and then in Tarn again.", "Where did it sing?"
KEYS = ["id", "answer", "best_span_str", "start", "end", "score", "confidence"]
KEYS += ["no_answer_probability"]


def load(archive, overrides="", **options):
    return Predictor.from_archive(load_archive(archive, overrides=overrides), extra_args=options)


@pytest.fixture(scope="module")
def windowed(archive):
    return load(archive, {"model.windows": {"size": 6, "overlap": 2}}, threshold=1, top_k=3)


def test_the_output_format(archive):
    line = load(archive).predict(QUESTION, PASSAGE)
    assert list(line) == KEYS
    assert json.loads(json.dumps(line, allow_nan=False)) == line


def test_the_top_answers_are_distinct_and_in_order(archive):
    line = load(archive, threshold=1, top_k=500).predict(QUESTION, PASSAGE)
    texts, scores = ([each[key] for each in line["top_answers"]] for key in ("answer", "score"))
    places = [n for each in line["top_answers"] for n in range(each["start"], each["end"])]
    assert len(set(texts)) == len(texts) > 1 and len(set(places)) == len(places)
    assert scores == sorted(scores, reverse=True)
    assert sum(scores) < 1
    assert (texts[0], scores[0]) == (line["answer"], pytest.approx(line["score"]))


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.text(st.characters() | st.sampled_from(" \r\n."), max_size=60), st.text(max_size=9))
def test_any_text_gets_an_answer_from_its_offsets_or_an_error(windowed, passage, question):
    line = windowed.predict(question, passage)
    if "error" in line:
        assert list(line) == ["id", "error"]
        assert not (passage.strip() and question.strip() and (passage + question).isprintable())
    elif not line["answer"]:
        assert not any(each.isascii() and each.isalnum() for each in passage)
    for span in [line, *line["top_answers"]] if line.get("answer") else []:
        assert (
            span["answer"] == passage[span["start"] : span["end"]] == span["answer"].strip() != ""
        )


@pytest.mark.parametrize("threads", [1, 2, 4])
def test_a_request_of_several_batches_equals_its_lines_alone(archive, threads):
    predictor = load(archive, {"model.precision": "fp32"}, threshold=1)
    requests = [
        {"id": n, "question": QUESTION, "passage": f"{PASSAGE} {'Rain fell. ' * (n * 7 % 40)}"}
        for n in range(40)
    ]
    alone = [predictor.predict_json(request) for request in requests]
    torch.set_num_threads(threads)
    try:
        together = predictor.predict_batch_json(requests)
    finally:
        torch.set_num_threads(1)
    assert together == [pytest.approx(line, abs=1e-5) for line in alone]


@pytest.mark.parametrize("options", [{"threshold": 50}, {"threshold": "0.5"}, {"top_k": 0}])
def test_bad_options_are_refused(archive, options):
    with pytest.raises(SetupError, match=next(iter(options))):
        load(archive, **options)


def test_bad_lines_keep_their_place_in_a_folder_with_no_plugin_file(archive, tmp_path):
    good = {"passage": PASSAGE, "question": QUESTION}
    lines = [
        json.dumps({"id": "first", **good}),
        '{"id": "cut", "passage": "The',
        json.dumps({"id": 3, "context": PASSAGE, "question": QUESTION}),
        json.dumps({"id": "blank", "passage": "\n", "question": QUESTION}),
        "[1]",
        json.dumps(good),
    ]
    (tmp_path / "in.jsonl").write_text("\n".join(lines))
    command = ["predict", archive, "in.jsonl", "--output-file", "out.jsonl", "--batch-size", "4"]
    subprocess.run([*ALLENNLP, *command], cwd=tmp_path, check=True, capture_output=True)
    answers = read_lines(tmp_path / "out.jsonl")
    assert ["error" in line for line in answers] == [False, True, False, True, True, False]
    assert [answers[n]["id"] for n in (0, 2, 3, 5)] == ["first", 3, "blank", None]
    predictor = load(archive)
    alone = [predictor.predict_json(predictor.load_line(line)) for line in lines]
    assert answers == [pytest.approx(line, abs=1e-5) for line in alone]


def test_the_reference_prediction_file(archive):
    path = ROOT.parent / "shared" / "inputs" / "predict-mixed.jsonl"
    if not path.exists():
        pytest.skip("the reference files are not beside the checkout")
    predictor = load(archive)
    requests = map(predictor.load_line, path.read_text(encoding="utf-8").splitlines())
    lines = predictor.predict_batch_json(list(requests))
    assert ["error" in line for line in lines] == [False] * 3 + [True] * 3 + [False]
    assert [lines[n]["id"] for n in (0, 1, 6)] == ["q7", 8, "last"]
    assert lines[0]["answer"] == lines[1]["answer"] == lines[6]["answer"]


def test_the_trainer_the_evaluator_and_score_agree(archive, tmp_path, capsys):
    trained = json.loads((archive.parent / "metrics.json").read_text())
    batches = tmp_path / "batches.jsonl"
    evaluated = evaluate_from_archive(
        archive, str(DATA), predictions_output_file=str(batches), batch_size=3, auto_names="NONE"
    )
    assert len(read_lines(batches)) == 5
    predictor = load(archive)
    lines = map(predictor.predict_instance, predictor._dataset_reader.read(DATA))
    (tmp_path / "out.jsonl").write_text("".join(map(predictor.dump_line, lines)))
    written = [line for batch in read_lines(batches) for line in batch["prediction"]]
    marked = {line["id"] for line in read_lines(tmp_path / "out.jsonl") if "trained_on" in line}
    assert marked and marked == {line["id"] for line in written if line.get("trained_on")}
    capsys.readouterr()
    assert main(["score", str(DATA), str(tmp_path / "out.jsonl")]) == 0
    scored = json.loads(capsys.readouterr().out)
    assert scored["f1"] > 0
    for ours, official in (("f1", "f1"), ("em", "exact"), ("avna", "AvNA")):
        assert scored[official] == pytest.approx(trained[f"best_validation_{ours}"])
        assert scored[official] == pytest.approx(evaluated[ours])
