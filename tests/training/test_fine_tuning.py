"""Fine-tuning with features that the archive lacks, and unpacking that archive."""

import io
import json
import tarfile
from contextlib import nullcontext

import pytest
import torch
from allennlp.common.params import Params, evaluate_snippet
from allennlp.models import load_archive
from allennlp.predictors import Predictor

import qafeatures
from qafeatures.corpus import read_examples
from qafeatures.corpus.fingerprint import read_fingerprint
from qafeatures.errors import SetupError
from qafeatures.training.fine_tuning import as_run_folder, starting_point
from tests.tiny import CONFIGS, DATA, VECTORS, train, write_questions

LIMIT = "dataset_reader.max_instances"
TABLE = {"type": "word_vectors", "vocab_namespace": "more", "pretrained_file": str(VECTORS)}
SECOND_TABLE = f"features.add('more', {{type: 'words', namespace: 'more'}}, {json.dumps(TABLE)})"
#: Together far wider than the model, and one has a namespace that the archive lacks.
ADDED = f"features.shape() + features.aligned() + features.pos() + {SECOND_TABLE}"


def lines_of(archive):
    requests = [{"passage": e.passage, "question": e.question} for e in read_examples(DATA)]
    return Predictor.from_archive(load_archive(archive)).predict_batch_json(requests)


def fine_tune(archive, run, plus, epochs):
    overrides = {"fine_tune_from": str(archive), "trainer.num_epochs": epochs}
    return train("bidaf/exact_match", run, overrides, plus) / "model.tar.gz"


def test_added_features_change_nothing_at_first(archive, tmp_path):
    tuned = fine_tune(archive, tmp_path / "run", ADDED, epochs=0)
    assert lines_of(tuned) == lines_of(archive)
    model = load_archive(tuned).model
    assert model.vocab.get_token_index("Xxxx", "shapes") > 1
    assert model.embedder.features["more"].embedding is None  # so it has the file's vectors


def test_a_model_knows_the_questions_that_it_and_its_starting_model_were_trained_on(
    archive, tmp_path
):
    rows = [(f"Ann Lee rowed home in {1900 + n}.", "Who rowed?", "Ann Lee") for n in range(6)]
    data = write_questions(tmp_path / "more.jsonl", rows)
    overrides = {"fine_tune_from": str(archive), "train_data_path": data}
    run = train("bidaf/exact_match", tmp_path / "run", overrides | {LIMIT: 4})
    old, new = read_examples(DATA)[:2], read_examples(data)
    trained = qafeatures.load(run / "model.tar.gz").trained_on([*old, *new])
    assert all(trained[:2]) and sum(trained[2:]) == 4
    requests = [{"passage": each.passage, "question": each.question} for each in (*old, *new)]
    lines = Predictor.from_archive(load_archive(run / "model.tar.gz")).predict_batch_json(requests)
    assert ["trained_on" in line for line in lines] == trained
    run = train("bidaf/exact_match", tmp_path / "idle", overrides | {"trainer.num_epochs": 0})
    assert [each in read_fingerprint(run) for each in (old[0], new[0])] == [True, False]


def test_added_features_learn_and_the_result_can_gain_another(archive, tmp_path):
    tuned = fine_tune(archive, tmp_path / "first", ADDED, epochs=1)
    projections = load_archive(tuned).model.embedder.zero_start
    assert len(projections) == 4
    assert all(each.weight.any() for each in projections.values())
    again = fine_tune(tuned, tmp_path / "second", f"{ADDED} + features.term_frequency()", epochs=0)
    assert lines_of(again) == lines_of(tuned)


@pytest.mark.parametrize(
    ("loader", "whole"),
    [("distractors", True), ("qafeatures.data.repeating.RepeatingLoader", True), ("simple", False)],
)
def test_each_process_must_count_a_new_features_values_in_all_the_data(
    archive, loader, whole, tmp_path, monkeypatch
):
    monkeypatch.setattr("qafeatures.training.fine_tuning.is_distributed", lambda: True)
    params = Params.from_file(as_run_folder(str(archive), tmp_path) / "config.json")
    params["model"]["text_field_embedder"]["token_embedders"]["new"] = {"type": "empty"}
    params["data_loader"] = {"type": loader}
    outcome = nullcontext() if whole else pytest.raises(SetupError, match="Distributed")
    with outcome, starting_point(str(archive), params, str(tmp_path / "run")) as (weights, _):
        assert weights


def test_the_fine_tuning_recipe_leaves_an_encoder_its_own_rates():
    def trainer(source):
        return json.loads(evaluate_snippet(str(CONFIGS / "mine.jsonnet"), source))["trainer"]

    plain = trainer("import 'encoder.jsonnet'")
    tuned = trainer("(import 'encoder.jsonnet') + (import 'lib/fine_tune.libsonnet')")
    assert tuned == plain | {"num_epochs": 5}


def test_unpacking_needs_no_filter_from_tarfile(archive, tmp_path, monkeypatch):
    """Python 3.11.2's `extractall` has none."""
    extractall = tarfile.TarFile.extractall
    monkeypatch.setattr(tarfile.TarFile, "extractall", lambda self, path: extractall(self, path))
    weights = torch.load(as_run_folder(str(archive), tmp_path) / "weights.th")
    torch.testing.assert_close(weights, torch.load(archive.parent / "best.th"))


@pytest.mark.parametrize("name", ["../outside", "link"])
def test_an_archive_writes_nothing_outside_its_folder(name, tmp_path):
    member = tarfile.TarInfo(name)
    if name == "link":
        member.type, member.linkname = tarfile.SYMTYPE, "../outside"
    with tarfile.open(tmp_path / "odd.tar.gz", "w:gz") as packed:
        packed.addfile(member, io.BytesIO())
    (tmp_path / "folder").mkdir()
    with pytest.raises(SetupError, match="not a model archive"):
        as_run_folder(str(tmp_path / "odd.tar.gz"), tmp_path / "folder")
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["folder", "odd.tar.gz"]
