"""Finding an encoder's files, and refusing what is not one. No test touches the network."""

import json
import shutil
from pathlib import Path

import huggingface_hub
import pytest
import requests
import sentencepiece
import torch
import transformers

from qafeatures.errors import MissingPiece, SetupError
from qafeatures.files import content_hash
from qafeatures.models.encoders.encoder import Encoder, load_checkpoint
from qafeatures.models.encoders.source import encoder_files
from qafeatures.training.checks import check_config
from qafeatures.training.inputs import find_inputs
from tests.models.encoders.tiny_encoders import encoder_config, fixture_texts, save_encoder


@pytest.fixture
def hub(monkeypatch, tmp_path):
    """A hub that has the folders in `hub.models`, and an empty cache."""
    real = huggingface_hub.snapshot_download

    def snapshot_download(name, local_files_only=False, allow_patterns=()):
        snapshot = tmp_path / "cache" / name
        if local_files_only:
            known = name in snapshot_download.models and snapshot.exists()
            return snapshot if known else real(name, local_files_only=True, cache_dir=tmp_path)
        snapshot_download.calls += 1
        if name not in snapshot_download.models:
            raise requests.ConnectionError
        snapshot.mkdir(parents=True, exist_ok=True)
        for pattern in allow_patterns:
            for file in Path(snapshot_download.models[name]).glob(pattern):
                shutil.copy(file, snapshot)
        return snapshot

    snapshot_download.models, snapshot_download.calls = {}, 0
    monkeypatch.setattr(huggingface_hub, "snapshot_download", snapshot_download)
    return snapshot_download


@pytest.fixture
def copy(encoder, tmp_path):
    return Path(shutil.copytree(encoder(), tmp_path / "copy"))


def identity(name, **options):
    inputs = find_inputs(encoder_config(name).as_dict(quiet=True), **options)
    assert not inputs.faults
    return inputs.portable, {role: content_hash(path) for role, path in inputs.paths.items()}


def test_an_encoder_is_known_by_its_files_and_not_by_its_name(encoder, copy, hub):
    (copy / "README.md").write_text("Notes.")
    hub.models["someone/tiny"] = copy
    assert identity(encoder()) == identity(copy) == identity("someone/tiny", download=True)
    assert identity("someone/tiny", download=True) == identity(copy)
    assert hub.calls == 1
    assert identity(save_encoder(copy, seed=1)) != identity(encoder())


def test_only_one_kind_of_weights_is_fetched(copy, hub):
    (copy / "pytorch_model.bin").touch()
    hub.models = {"someone/both": copy, "someone/old": copy}
    assert "pytorch_model.bin" not in encoder_files("someone/both", download=True)
    (copy / "model.safetensors").unlink()
    assert "pytorch_model.bin" in encoder_files("someone/old", download=True)


def test_a_config_is_checked_with_nothing_downloaded(hub):
    check_config(encoder_config("someone/tiny", plus="features.aligned()"), require_files=False)
    with pytest.raises(SetupError, match="cannot be"):
        check_config(encoder_config("someone/tiny", {"model.encoder.freeze": "x"}), False)
    (fault,) = find_inputs(encoder_config("someone/tiny").as_dict(quiet=True)).missing()
    assert "not been downloaded" in fault
    assert hub.calls == 0


@pytest.mark.parametrize(
    ("name", "message"), [("someone/tiny", "hub did not give it"), ("../a/b", "neither a folder")]
)
def test_a_wrong_name_stops_a_run_before_its_data_is_read(name, message, hub):
    with pytest.raises(MissingPiece, match=message):
        check_config(encoder_config(name))


class TransportError(Exception):
    """Like the errors of httpx and of hf_xet, it is no OSError."""


def test_a_failure_of_the_hubs_http_library_is_one_line(monkeypatch):
    def snapshot_download(name, local_files_only=False, **options):
        raise FileNotFoundError if local_files_only else TransportError

    monkeypatch.setattr(huggingface_hub, "snapshot_download", snapshot_download)
    with pytest.raises(MissingPiece, match=r"hub did not give it \(TransportError"):
        encoder_files("someone/tiny", download=True)


def test_a_checkpoint_saved_in_half_precision_is_trained_in_fp32(copy):
    transformers.AutoModel.from_pretrained(copy, dtype=torch.bfloat16).save_pretrained(copy)
    for with_weights in True, False:
        weights = load_checkpoint(str(copy), with_weights).model.parameters()
        assert {each.dtype for each in weights} == {torch.float32}


@pytest.mark.parametrize("labels", [1, 2])
def test_a_modernbert_classifiers_head_is_not_taken_for_a_span_head(labels, tmp_path):
    folder = save_encoder(tmp_path, "modernbert", head=True)
    assert load_checkpoint(folder, True).has_head
    classifier = transformers.AutoModelForSequenceClassification.from_config(
        transformers.AutoConfig.from_pretrained(folder, num_labels=labels)
    )
    classifier.save_pretrained(folder)
    checkpoint = load_checkpoint(folder, True)
    assert not checkpoint.has_head
    assert not torch.equal(checkpoint.head.weight[0], classifier.classifier.weight[0])


def test_a_sentencepiece_file_is_tokenizer_enough(tmp_path):
    save_encoder(tmp_path, "xlm-roberta")
    for path in (*tmp_path.glob("tokenizer*"), *tmp_path.glob("special_tokens*")):
        path.unlink()
    edit_config(tmp_path, vocab_size=200)
    with (tmp_path / "sentencepiece.bpe.model").open("wb") as file:
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(fixture_texts()), model_writer=file, vocab_size=90, minloglevel=2
        )
    pieces = load_checkpoint(str(tmp_path), False).tokenizer.encode("the harbour")
    assert "".join(pieces.tokens) == "<s>▁the▁harbour</s>"


def edit_config(folder, **changes):
    path = folder / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda folder: (folder / "tokenizer.json").unlink(), "has no tokenizer"),
        (lambda folder: (folder / "model.safetensors").unlink(), "has no PyTorch weights"),
        (lambda folder: (folder / "model.safetensors").write_text("cut"), "cannot be loaded"),
        (lambda folder: (folder / "config.json").write_text("{"), "cannot be loaded"),
        (lambda folder: edit_config(folder, num_hidden_layers=3), "do not fit"),
        (lambda folder: edit_config(folder, hidden_size=12), "do not fit"),
        (lambda folder: (folder / "tokenizer.json").write_text('{"a":1}'), "cannot be loaded"),
        (lambda folder: (folder / "model-00001-of-00002.safetensors").touch(), "set of shards"),
        (lambda folder: edit_config(folder, is_decoder=True), "cannot be read as an encoder"),
        (lambda folder: edit_config(folder, position_embedding_type="relative_key"), "not fit"),
        (lambda folder: edit_config(folder, model_type="gpt2"), 'type "gpt2"'),
        (lambda folder: edit_config(folder, model_type="vit"), 'type "vit"'),
    ],
)
def test_a_damaged_folder_is_refused_in_one_line(damage, message, copy):
    damage(copy)
    with pytest.raises(SetupError, match=message) as refusal:
        Encoder(str(copy))
    assert "\n" not in str(refusal.value)
