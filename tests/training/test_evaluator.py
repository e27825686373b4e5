import json

import pytest
from allennlp.commands.evaluate import evaluate_from_archive

from qafeatures.corpus import Example
from qafeatures.training.evaluator import check_gold
from tests.tiny import DATA, ROOT, train


def test_a_file_of_unanswerable_questions_alone_is_pointed_out(capsys):
    check_gold([Example("a", "Al sat.", "Why?")], "dev.json")
    assert "abstaining scores 100" in capsys.readouterr().err


def test_questions_with_no_label_change_no_score_and_are_counted(tmp_path, capsys):
    rows = [
        {"passage": "Al sat down.", "question": "Who sat?", "answer": "Al"},
        {"passage": "Al sat down.", "question": "Why?", "is_impossible": True},
        {"passage": "Bo ran off.", "question": "Who ran?"},
    ]
    labelled, mixed = tmp_path / "labelled.jsonl", tmp_path / "mixed.jsonl"
    lines = [json.dumps(each) for each in rows]
    labelled.write_text("\n".join(lines[:2]))
    mixed.write_text("\n".join(lines))
    archive = ROOT / "fixtures/archive-v2/model.tar.gz"
    scores = [evaluate_from_archive(archive, str(path)) for path in (labelled, mixed)]
    assert scores[1] == pytest.approx(scores[0], abs=1e-5)
    assert "left out of the scores: 1 of 3" in capsys.readouterr().err


def test_the_loss_is_the_same_at_any_batch_size(tmp_path):
    """Without the null token, the two unanswerable questions have no loss to add."""
    recipe = {
        "model.null_token": False,
        "validation_data_loader.batch_size": 2,
        "test_data_path": str(DATA),
        "evaluate_on_test": True,
    }
    run = train("bidaf/exact_match", tmp_path / "run", recipe)
    metrics = json.loads((run / "metrics.json").read_text())
    evaluate_from_archive(run, str(DATA), str(tmp_path / "one.json"), batch_size=1)
    losses = [
        metrics["validation_loss"],
        metrics["test_loss"],
        json.loads((tmp_path / "one.json").read_text())["loss"],
    ]
    whole = evaluate_from_archive(run, str(DATA), batch_size=15)["loss"]
    assert losses == pytest.approx([whole] * 3, abs=1e-5)
