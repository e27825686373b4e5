import pytest

import qafeatures
from qafeatures.errors import SetupError
from tests.models.encoders.tiny_encoders import KINDS, encoder_config, save_encoder
from tests.training.export.parity import assert_export_equals_model

SMALL = {"model.windows.size": 48, "model.windows.overlap": 8, "model.precision": "fp32"}
FEATURES = "features.uncased_match() + features.shape(4) + features.weighted_match()"
QUICK = ("bert", "modernbert", "xlm-roberta")


@pytest.mark.parametrize(
    "kind", [pytest.param(kind, marks=() if kind in QUICK else pytest.mark.slow) for kind in KINDS]
)
def test_an_encoder_with_features_gives_the_models_answers(kind, tmp_path):
    keys = SMALL | {"model.text_field_embedder.at": "input" if kind == "bert" else "head"}
    (tmp_path / "encoder").mkdir()
    params = encoder_config(save_encoder(tmp_path / "encoder", kind), keys, FEATURES)
    assert assert_export_equals_model(params, tmp_path).manifest.kind == "pieces"


def test_a_checkpoint_is_exported_once_and_needs_a_head(tmp_path):
    checkpoint = save_encoder(tmp_path, "distilbert")
    with pytest.raises(SetupError, match="no question-answering head"):
        qafeatures.load(checkpoint)

    save_encoder(tmp_path, "distilbert", head=True)
    first = qafeatures.load(checkpoint)
    written = (first.folder / "read.onnx").stat().st_mtime_ns
    found = qafeatures.load(str(checkpoint))("Who rowed?", "Ann Lee rowed home.")
    assert found["answer"] == "Ann Lee rowed home."[found["start"] : found["end"]] != ""
    assert (first.folder / "read.onnx").stat().st_mtime_ns == written
