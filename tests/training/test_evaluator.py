import json

import pytest
from allennlp.commands.evaluate import evaluate_from_archive

from qafeatures.corpus import Example
from qafeatures.training.evaluator import check_gold
from tests.tiny import DATA, train


def test_a_file_of_unanswerable_questions_alone_is_pointed_out(capsys):
    check_gold([Example("a", "Al sat.", "Why?")], "dev.json")
    assert "abstaining scores 100" in capsys.readouterr().err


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
