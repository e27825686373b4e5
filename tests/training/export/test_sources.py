"""`qafeatures export`, from each kind of source."""

import json
import shutil

import numpy as np
import onnx
import pytest
import spacy
from allennlp.modules import Highway
from allennlp.predictors import Predictor

import qafeatures
from qafeatures.commands import main
from qafeatures.corpus import parse_request
from qafeatures.errors import MissingPiece
from qafeatures.models.bidaf import Bidaf
from qafeatures.runtime.manifest import LinkedVectors, read_manifest
from qafeatures.study.best_run import study_row
from qafeatures.study.storage.folder import StudyFolder
from qafeatures.training.export.networks import quantize
from qafeatures.training.fine_tuning import find_starting_point
from qafeatures.training.inputs import check_inputs
from tests.study.running import study, write_study
from tests.tiny import DATA, PRETRAINED, ROOT, read_lines, train

RELEASED = ROOT / "fixtures" / "archive-v1"


def export(*arguments):
    return main(["export", *map(str, arguments)])


def test_a_released_archive_gives_the_answers_that_it_gave(tmp_path, capsys):
    assert export(RELEASED / "model.tar.gz", "-o", tmp_path / "reader") == 0
    assert capsys.readouterr().out.startswith("Wrote ")
    examples = map(parse_request, read_lines(RELEASED / "questions.jsonl"))
    lines = list(qafeatures.load(tmp_path / "reader").answer(examples))
    saved = (line | {"confidence": None} for line in read_lines(RELEASED / "answers.jsonl"))
    assert lines == [pytest.approx(line, abs=1e-4) for line in saved]


def test_int8_changes_scores_a_little(tmp_path):
    fixture = ROOT / "fixtures" / "export-v1"
    folder = shutil.copytree(fixture / "reader", tmp_path / "reader")
    quantize(folder / "read.onnx")
    operators = {node.op_type for node in onnx.load(folder / "read.onnx").graph.node}
    assert "DynamicQuantizeLSTM" in operators and "LSTM" not in operators
    examples = map(parse_request, read_lines(fixture / "questions.jsonl"))
    lines = list(qafeatures.load(folder).answer(examples))
    saved = (line | {"confidence": None} for line in read_lines(fixture / "answers.jsonl"))
    assert lines == [pytest.approx(line, abs=0.1) for line in saved]


def install_vectors(folder, monkeypatch, scale=1):
    """A spaCy pipeline that imports as the package tiny_vectors."""
    pipeline = spacy.blank("en")
    random = np.random.default_rng(0)
    for word in ["the", "harbour", "opened", "Ines", "wall", "in", "zebra", "Five", "five", "ID"]:
        pipeline.vocab.set_vector(word, scale * random.normal(size=6).astype(np.float32))
    pipeline.to_disk(folder / "tiny_vectors")
    (folder / "tiny_vectors" / "__init__.py").touch()
    monkeypatch.syspath_prepend(folder)


def test_installed_vectors_are_linked_checked_and_fine_tuned_from(tmp_path, monkeypatch, capsys):
    install_vectors(tmp_path, monkeypatch)
    keys = {PRETRAINED: "spacy:tiny_vectors", "model.hidden_size": 8}
    keys |= {"model.text_field_embedder.hidden_size": 40, "trainer.callbacks": []}
    run, folder = train("readers/trunk", tmp_path / "run", keys), tmp_path / "reader"
    assert export(run, "-o", folder, "--trainable", "--threshold", 0.9) == 0
    assert "needs the word vectors of spaCy's tiny_vectors" in capsys.readouterr().out
    reader = qafeatures.load(folder)
    assert isinstance(reader.manifest.vectors, LinkedVectors)
    assert reader.manifest.no_answer_threshold == 0.9
    assert not list(folder.rglob("vectors-*"))

    request = {"question": "Which ID?", "passage": "Five ZEBRA opened the wall of ﬁve in Vela."}
    expected = Predictor.from_path(run / "model.tar.gz").predict_json(request)["score"]
    assert reader(request)["score"] == pytest.approx(expected, rel=1e-3)
    keys |= {"fine_tune_from": str(folder), "trainer.optimizer.lr": 1e-9, PRETRAINED: None}
    keys["model.teacher"] = None
    tuned = train("readers/squad1", tmp_path / "tuned", keys)
    found = Predictor.from_path(tuned / "model.tar.gz").predict_json(request)["score"]
    assert found == pytest.approx(expected, rel=0.01)

    install_vectors(tmp_path, monkeypatch, scale=2)
    with pytest.raises(MissingPiece, match="not those that this reader was trained on"):
        qafeatures.load(folder)


def test_a_study_row_is_its_best_seed_decoded_in_its_own_way(tmp_path, capsys):
    variants = "seeds: [1, 2], variants: { short: { model+: { decoder+: { beam: 2 } } } }"
    assert study(write_study(tmp_path, variants)) == 0
    folder = tmp_path / "study"
    run, decoding, choice = study_row(folder, "short")
    assert decoding["decoder"]["beam"] == 2
    selection = StudyFolder(folder).read_manifest().selection_set.name
    f1s = {
        record["run"]["seed"]: np.mean(record["answers"][selection]["f1"])
        for record in (json.loads(p.read_text()) for p in folder.glob("records/short-*"))
    }
    seed = max(sorted(f1s), key=f1s.get)
    assert run.name.startswith(f"baseline-seed{seed}-") and f"Seed {seed} of short" in choice

    assert export(folder, "-o", tmp_path / "reader", "--variant", "short") == 0
    assert qafeatures.load(tmp_path / "reader").manifest.decoder["beam"] == 2


@pytest.mark.parametrize(
    ("source", "more", "message"),
    [
        (ROOT / "fixtures/study-v2", [], "Give --variant, as one of: "),
        (ROOT / "fixtures/study-v1", ["--variant", "baseline"], "Records alone hold no model"),
        (RELEASED / "model.tar.gz", ["--variant", "x"], "--variant is for a study"),
        (RELEASED / "model.tar.gz", ["--threshold", "2"], "from 0 to 1"),
        (ROOT / "fixtures/export-v1/reader", [], "exported reader already"),
        (ROOT / "fixtures", [], "holds no trained model"),
        (DATA, [], "not a whole model archive"),
        (ROOT / "runs/absent/model.tar.gz", [], "is no file or folder"),
    ],
)
def test_a_wrong_source_is_named(source, more, message, tmp_path, capsys):
    assert export(source, "-o", tmp_path / "reader", *more) == 1
    assert message in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


def test_a_folder_in_use_is_left_alone(tmp_path, capsys):
    (tmp_path / "notes.txt").write_text("mine")
    assert export(RELEASED / "model.tar.gz", "-o", tmp_path) == 1
    assert "in use" in capsys.readouterr().err
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]


def test_what_a_killed_export_left_does_not_block_the_next(tmp_path, monkeypatch):
    def write(trained, folder, *_):  # tracing is slow, and tested above
        return read_manifest(shutil.copytree(ROOT / "fixtures/export-v1/reader", folder))

    monkeypatch.setattr("qafeatures.training.export.writing._write", write)
    for left in "reader/.reader.k1ll3d_0.partial", ".reader.k1ll3d_1.partial":
        (tmp_path / left / "reader").mkdir(parents=True)
    assert export(RELEASED / "model.tar.gz", "-o", tmp_path / "reader") == 0
    assert not list(tmp_path.rglob("*.partial"))


@pytest.fixture
def written(tmp_path, monkeypatch):
    """The exports that `load` makes, with an empty cache."""
    folders = []

    def write_reader(trained, folder):  # tracing is slow, and tested above
        folders.append(shutil.copytree(ROOT / "fixtures/export-v1/reader", folder))

    monkeypatch.setattr("qafeatures.training.export.writing.write_reader", write_reader)
    monkeypatch.setenv("QAFEATURES_CACHE", str(tmp_path / "cache"))
    return folders


def test_a_network_of_the_users_own_is_exported_from_its_code_each_time(
    written, tmp_path, monkeypatch
):
    monkeypatch.setattr(Highway, "__module__", "my_layers")
    for _ in range(2):
        qafeatures.load(RELEASED / "model.tar.gz")
    assert len(written) == 2
    assert not list((tmp_path / "cache").rglob("*.onnx"))


def test_a_cached_export_is_rebuilt_if_damaged_and_the_cache_is_optional(
    written, tmp_path, monkeypatch, capsys
):
    folder = qafeatures.load(RELEASED / "model.tar.gz").folder
    assert qafeatures.load(RELEASED / "model.tar.gz").folder == folder and len(written) == 1
    graph = (folder / "read.onnx").read_bytes()
    (folder / "read.onnx").write_bytes(graph[:9000] + b"flip" + graph[9004:])
    qafeatures.load(RELEASED / "model.tar.gz")
    assert (folder / "read.onnx").read_bytes() == graph

    (tmp_path / "file").touch()
    monkeypatch.setenv("QAFEATURES_CACHE", str(tmp_path / "file"))
    assert qafeatures.load(RELEASED / "model.tar.gz")("Who?", "Ann rowed.")["score"] > 0
    assert "Set QAFEATURES_CACHE" in capsys.readouterr().err


def test_a_predictor_of_the_users_own_is_not_dropped_in_silence(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(Bidaf, "default_predictor", "mine")
    assert export(RELEASED / "model.tar.gz", "-o", tmp_path / "reader") == 1
    assert "has its own predictor" in capsys.readouterr().err


def test_recovery_knows_an_export_by_its_weights(tmp_path):
    hashes = check_inputs({"fine_tune_from": str(ROOT / "fixtures/export-v1/reader")}, tmp_path)
    assert list(hashes) == ["fine_tune_from/weights.npz"]


def test_a_run_folder_comes_before_a_shipped_reader_of_its_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert find_starting_point("squad1").parent.name == "readers"
    shutil.unpack_archive(RELEASED / "model.tar.gz", tmp_path / "squad1")
    assert find_starting_point("squad1").resolve() == tmp_path / "squad1"
