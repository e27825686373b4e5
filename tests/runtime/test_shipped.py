"""The readers in the package. Those that need their 400 MB of vectors are slow."""

import json
import zlib
from pathlib import Path

import numpy as np
import pytest

import qafeatures
from qafeatures.runtime import word_network
from qafeatures.runtime.manifest import LinkedVectors, copy_export, read_manifest
from qafeatures.runtime.shipped import FIRST_STAGES, NAMES, READERS, check_vectors, reader_path
from qafeatures.runtime.word_network import WordTable
from scripts import score_readers

ROOT = Path(__file__).parents[2]
PASSAGE = "The ferry was started by Ottoline Brack in 1924. In 1961, Desmond Achebe bought it."


def megabytes(folder):
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file()) / 1e6


class InventedTable(WordTable):
    def __init__(self, pipeline, sha256):
        self.table = np.random.default_rng(0).normal(0, 0.3, (999, 300))

    def rows(self, text, arrays):
        return np.array([zlib.crc32(word.encode()) % 999 for word in text.lowercase_words])


@pytest.mark.parametrize("name", FIRST_STAGES.values())
def test_it_is_small_links_its_vectors_and_runs(name, monkeypatch):
    folder = reader_path(name)
    assert megabytes(folder) <= 8
    manifest = read_manifest(folder)
    assert isinstance(manifest.vectors, LinkedVectors)
    assert (manifest.kind, manifest.text.layers, manifest.own.modules) == ("words", [], [])
    assert (manifest.no_answer_threshold == 1) == (name == "squad1")

    monkeypatch.setattr(word_network, "check_link", lambda link: None)
    monkeypatch.setattr(word_network, "_installed_table", InventedTable)
    found = qafeatures.load(name)("When was the ferry started?", PASSAGE, threshold=1)
    assert found["answer"] == PASSAGE[found["start"] : found["end"]] != ""
    assert 0 <= found["confidence"] <= 1
    with pytest.warns(UserWarning, match="does not look like English"):
        qafeatures.load(name)("Wer?", "Die Fähre wurde von einer Bäckerin gekauft.")


@pytest.mark.parametrize("name", FIRST_STAGES.values())
def test_its_weights_fit_the_fine_tuning_config(name, tmp_path):
    import torch
    from allennlp.common import Params
    from allennlp.data import Vocabulary
    from allennlp.models import Model

    import qafeatures.plugin  # noqa: F401
    from qafeatures.training.fine_tuning import as_run_folder

    keys = Params.from_file(ROOT / "training_config" / "fine_tune.jsonnet")["model"]
    del keys["text_field_embedder"]["token_embedders"]["tokens"]["pretrained_file"]
    run = as_run_folder(name, tmp_path)
    model = Model.from_params(keys, vocab=Vocabulary.from_files(run / "vocabulary"))
    missing, unexpected = model.load_state_dict(torch.load(run / "weights.th"), strict=False)
    assert (missing, unexpected) == (["embedder.words.embedding.weight"], [])


@pytest.mark.slow
def test_the_small_readers_answer():
    check_vectors()
    assert_real_answers(qafeatures.load("squad1"), qafeatures.load("squad2"))


def test_the_two_stage_readers_answer_with_no_pipeline_installed(monkeypatch):
    monkeypatch.setattr("qafeatures.text.pipelines.pipeline_directory", None)
    assert_real_answers(qafeatures.load(), qafeatures.load("squad2-plus"))


def test_they_share_one_small_encoder_and_table_which_a_copy_takes_along(tmp_path):
    encoder = megabytes(READERS / "shared" / "second_stage")
    assert encoder <= 25 and megabytes(READERS / "shared") - encoder <= 20
    assert all(megabytes(reader_path(name)) <= 8 for name in FIRST_STAGES)
    copy_export(reader_path("squad2-plus"), tmp_path)
    copy, shipped = (qafeatures.load(x)("When?", PASSAGE) for x in (tmp_path, "squad2-plus"))
    assert copy["score"] == shipped["score"]


def assert_real_answers(reader, careful):
    lines = (ROOT / "sample_data" / "questions.jsonl").read_text(encoding="utf-8").splitlines()
    answers = [each["answer"] for each in reader(map(json.loads, lines))]
    assert answers[:3] == ["Desmond Achebe", "1924", "Ottoline Brack"]
    assert reader("Who is the CEO of Apple?", "Ann Lee rowed home.")["answer"] == ""
    assert reader("What does the writer like?", "I love sailing.")["answer"]
    asked = ["When was the ferry started?", "Who painted the lighthouse?"]
    assert [each["answer"] for each in careful(asked, PASSAGE)] == ["1924", ""]


@pytest.mark.slow
@pytest.mark.parametrize("name", NAMES)
def test_the_model_card_has_its_scores(name):
    """After `qafeatures download squad1 squad2`. Another processor may round a few differently."""
    card = (reader_path(name) / "README.md").read_text(encoding="utf-8").splitlines()
    _, measured, *_ = score_readers.table(name, ROOT / "data")
    stated = next(line for line in card if line.startswith("| All |"))
    figures = ([float(cell) for cell in row.split("|")[3:5]] for row in (measured, stated))
    assert next(figures) == pytest.approx(next(figures), abs=0.15)
