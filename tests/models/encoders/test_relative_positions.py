"""BERT's relative positions, against archives that transformers 4.49 trained and answered with."""

from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file, save_file

import qafeatures
from qafeatures.corpus import parse_request
from qafeatures.models.encoders.encoder import Encoder
from tests.models.encoders.test_source import edit_config
from tests.models.encoders.test_training import RELEASED, lines_of
from tests.models.encoders.tiny_encoders import save_encoder
from tests.tiny import ROOT, read_lines

ARCHIVES = ROOT / "fixtures" / "archive-v2-relative"
REQUESTS = read_lines(RELEASED / "questions.jsonl")


def stored_answers(kind):
    return [pytest.approx(line, abs=1e-5) for line in read_lines(ARCHIVES / kind / "answers.jsonl")]


@pytest.mark.parametrize("kind", ["relative_key", "relative_key_query"])
def test_a_stored_archive_gives_the_answers_that_it_gave(kind):
    assert lines_of(ARCHIVES / kind / "model.tar.gz", REQUESTS) == stored_answers(kind)


def test_its_export_gives_them_too():
    reader = qafeatures.load(ARCHIVES / "relative_key_query" / "model.tar.gz")
    assert list(reader.answer(map(parse_request, REQUESTS))) == stored_answers("relative_key_query")


@pytest.mark.parametrize("kind", ["bert", "roberta", "electra"])
def test_a_checkpoint_keeps_its_vectors_for_distances(kind, tmp_path):
    folder = Path(save_encoder(tmp_path, kind))
    edit_config(folder, position_embedding_type="relative_key")
    name = "encoder.layer.{}.attention.self.distance_embedding.weight".format
    vectors = {name(layer): torch.randn(1023, 12) for layer in (0, 1)}
    save_file(load_file(folder / "model.safetensors") | vectors, folder / "model.safetensors")
    encoder = Encoder(str(folder))
    assert all(torch.equal(encoder.body.get_parameter(key), each) for key, each in vectors.items())
    pieces = encoder.table(torch.arange(9))
    encoder(pieces, torch.zeros(9, dtype=torch.long), [4, 5]).square().sum().backward()
    assert encoder.body.get_parameter(name(0)).grad.any()
