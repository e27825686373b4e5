"""Archives that a release wrote keep opening, and fine-tuning starts from them."""

import json
import shutil

import pytest
import torch
from allennlp.commands.train import train_model, train_model_from_file
from allennlp.models import load_archive
from allennlp.predictors import Predictor

from qafeatures.archive_format import FORMAT_VERSION
from qafeatures.errors import SetupError
from tests.tiny import (
    CONFIGS,
    DATA,
    PRETRAINED,
    ROOT,
    contained,
    read_lines,
    train,
    write_questions,
)

RELEASED = ROOT / "fixtures" / "archive-v1"


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_an_archive_of_each_version_gives_the_answers_that_it_gave(version):
    folder = ROOT / "fixtures" / f"archive-v{version}"
    predictor = Predictor.from_archive(load_archive(folder / "model.tar.gz"))
    answers = predictor.predict_batch_json(read_lines(folder / "questions.jsonl"))
    saved = (line | {"confidence": None} for line in read_lines(folder / "answers.jsonl"))
    assert answers == [pytest.approx(line, abs=1e-4) for line in saved]


def test_fine_tuning_from_a_version_1_archive_keeps_its_vectors(tmp_path):
    before = load_archive(RELEASED / "model.tar.gz")
    params = before.config.duplicate()
    params["fine_tune_from"] = str(RELEASED / "model.tar.gz")
    params["train_data_path"] = params["validation_data_path"] = str(DATA)
    params["trainer"]["num_epochs"] = 1
    with contained():
        train_model(params, tmp_path / "run")
    after, ids = load_archive(tmp_path / "run" / "model.tar.gz"), torch.arange(100)
    assert torch.equal(after.model.embedder.words(ids), before.model.embedder.words(ids))


def test_a_newer_archive_is_refused_before_its_unknown_keys_are(tmp_path):
    shutil.unpack_archive(RELEASED / "model.tar.gz", tmp_path)
    (tmp_path / "assets" / "format.json").write_text('{"format_version": 99, "qafeatures": "9.0"}')
    with pytest.raises(SetupError, match=r"format 99, from qafeatures 9\.0.*Upgrade"):
        load_archive(tmp_path, overrides={"dataset_reader.novelty": 1})


def test_the_fine_tuning_config_starts_from_the_archive_and_uses_long_passages(archive, tmp_path):
    shipped = (CONFIGS / "fine_tune.jsonnet").read_text()
    mine = shipped.replace("readers/squad1.jsonnet", (archive.parent / "config.json").as_posix())
    mine = mine.replace("'squad1'", f"'{archive.as_posix()}'")
    (tmp_path / "mine.jsonnet").write_text(mine.replace("'lib/", f"'{CONFIGS.as_posix()}/lib/"))
    answer = "a zebra " * 20 + "ran"
    data = write_questions(tmp_path / "q.jsonl", [("So it was. " * 400 + answer, "What?", answer)])
    overrides = {
        "train_data_path": data,
        "validation_data_path": data,
        "trainer.num_epochs": 1,
        "trainer.optimizer.lr": 1e-4,
        PRETRAINED: "no-longer-there.txt",
    }
    with contained():
        train_model_from_file(tmp_path / "mine.jsonnet", tmp_path / "run", overrides)
    assert json.loads((tmp_path / "run" / "metrics.json").read_text())["training_examples"] == 1
    before, after = (load_archive(each).model for each in (archive, tmp_path / "run/model.tar.gz"))
    torch.testing.assert_close(after.state_dict(), before.state_dict(), atol=2e-4, rtol=0)
    assert not torch.equal(after.pointer.start.weight, before.pointer.start.weight)
    assert torch.equal(after.embedder.words._table, before.embedder.words._table)


def test_fine_tuning_another_architecture_names_the_difference(archive, tmp_path):
    with pytest.raises(SetupError, match=r"differs.*word_projection"):
        train("bidaf/baseline", tmp_path / "run", {"fine_tune_from": str(archive)})


def test_fine_tuning_from_half_an_archive_is_refused(archive, tmp_path):
    (tmp_path / "cut.tar.gz").write_bytes(archive.read_bytes()[:9000])
    with pytest.raises(SetupError, match="not a whole model archive"):
        train(
            "bidaf/exact_match", tmp_path / "run", {"fine_tune_from": str(tmp_path / "cut.tar.gz")}
        )
