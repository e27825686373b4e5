import os
import shutil

import pytest

from qafeatures.data import reader
from qafeatures.errors import SetupError
from qafeatures.training.checks import check_config
from tests.tiny import DATA, PRETRAINED, config, train

EMBEDDER = "model.text_field_embedder."


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (
            {"dataset_reader.token_indexers.exact_match.type": "exact_mach"},
            "exact_mach.*exact_match",
        ),
        ({EMBEDDER + "token_embedders.exact_match.type": "valeus"}, "valeus"),
        ({"dataset_reader.token_indexers.pos": {"type": "pos"}}, "pos must be in both"),
        ({EMBEDDER + "hidden_size": 1}, "no room for words"),
        ({EMBEDDER + "fusion": "wide"}, "narrow, project, widen"),
        ({EMBEDDER + "token_embedders.exact_match": None}, "exact_match cannot be null"),
        ({"dataset_reader.token_indexers": None}, "token_indexers must be an object"),
        ({"model.precision": "fp16"}, "auto, fp32, bf16"),
        ({"train_path": "a.csv"}, '"train_path".*"train_data_path"'),
        ({"validation_dataset_reader.max_instance": 3}, "max_instance"),
        ({"vocabulary": {"min_counts": {"tokens": 2}}}, "min_counts"),
        ({"model.hiden_size": 3}, "hiden_size"),
        ({"trainer.num_epoch": 3}, "num_epoch"),
        ({"trainer.optimizer.type": "adan"}, "adan"),
        ({"trainer.validation_metric": "+F1"}, "F1"),
        ({"trainer.validation_metric": "-f1"}, r'worst f1. Write "\+f1"'),
        ({"trainer.scheduler_metric": "+loss"}, 'scheduler_metric.*Write "-loss"'),
        ({"model.no_answer_threshold": 50}, "from 0 to 1"),
        ({"dataset_reader.max_instances": 0}, "max_instances must be at least 1"),
        ({"validation_dataset_reader.max_instances": 0}, "max_instances must be at least 1"),
        (
            {"dataset_reader.token_indexers.tokens": {"type": "pretrained_transformer_mismatched"}},
            "encoder.jsonnet",
        ),
        ({EMBEDDER + "token_embedders.tokens.type": "pretrained_transformer"}, "encoder.jsonnet"),
        ({"trainer.cuda_device": 64}, "GPU 64.*-1 for the CPU"),
        ({"data_loader.batch_size": 0}, "batch_size"),
        ({"validation_data_path": "absent/dev-v1.1.json"}, "qafeatures download squad1"),
        ({"train_data_path": "absent.csv"}, "absent.csv is missing"),
        ({PRETRAINED: "absent.zip"}, "qafeatures download glove"),
        ({"validation_dataset_reader": None}, "every question"),
        ({"trainer.moving_average.type": "exponential"}, "fused_exponential"),
        (
            {"trainer.learning_rate_scheduler": {"type": "plateau"}, "validation_data_path": None},
            "plateau",
        ),
        ({"trainer.distributed": True, "evaluate_on_test": True}, "allennlp evaluate"),
        ({EMBEDDER + "token_embedders.exact_match": {"type": "word_vectors"}}, "share a namespace"),
        ({"include_in_archive": []}, "include_in_archive"),
    ],
)
def test_a_fault_stops_training_before_any_data_is_read(overrides, message, tmp_path, monkeypatch):
    monkeypatch.setattr(reader, "read_examples", lambda path: pytest.fail("read the data"))
    with pytest.raises(SetupError, match=message) as raised:
        train("bidaf/exact_match", tmp_path / "run", overrides)
    assert raised.value.code.startswith("error: ")
    assert "--force" in raised.value.code


def test_force_is_not_advised_for_a_run_that_has_started(tmp_path):
    data = shutil.copy(DATA, tmp_path)
    run = train("bidaf/exact_match", tmp_path / "run", {"train_data_path": data})
    os.remove(data)
    with pytest.raises(SetupError, match="is missing") as raised:
        train("bidaf/exact_match", run, {"train_data_path": data}, recover=True)
    assert "--force" not in raised.value.code


def test_missing_pieces_can_be_allowed_without_hiding_other_faults():
    absent = {PRETRAINED: "absent.zip", "dataset_reader.annotator.pipeline": "xx_absent"}
    check_config(config("bidaf/lemma_match", absent), require_files=False)
    with pytest.raises(SetupError, match="xx_absent"):
        check_config(config("bidaf/lemma_match", absent))
    with pytest.raises(SetupError, match="smith, seo"):
        check_config(config("bidaf/lemma_match", absent | {"model.form": "x"}), require_files=False)


def test_a_stock_model_cannot_be_distributed():
    import allennlp_models.rc  # noqa: F401

    with pytest.raises(SetupError, match="Remove `distributed`"):
        check_config(config("stock/bidaf_features", {"trainer.distributed": True}))
