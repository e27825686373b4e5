import json

import pytest
from allennlp.common.util import import_module_and_submodules
from allennlp.models import load_archive
from allennlp.predictors import Predictor

from qafeatures.corpus import read_examples
from tests.tiny import CONFIGS, DATA, PRETRAINED, require_nltk, train

PASSAGE, QUESTION = "Bo Lind built the mill in 1790.", "Who built the mill?"
SHIPPED = [f"{path.parent.name}/{path.stem}" for path in sorted(CONFIGS.glob("[bfo]*/*.jsonnet"))]


def metrics(run):
    return json.loads((run / "metrics.json").read_text())


@pytest.mark.parametrize("name", [*SHIPPED, "quickstart", "best"])
def test_trains_saves_loads_and_predicts(name, tmp_path):
    overrides = {"model.text_field_embedder.hidden_size": 40, "dataset_reader.max_instances": 8}
    run = train(name, tmp_path / "run", overrides)
    assert metrics(run)["training_examples"] == 8
    assert metrics(run)["validation_questions"] == 15
    predictor = Predictor.from_archive(
        load_archive(run / "model.tar.gz"), extra_args={"threshold": 1}
    )
    line = predictor.predict(QUESTION, PASSAGE)
    assert line["answer"] == PASSAGE[line["start"] : line["end"]] != ""


@pytest.mark.parametrize("name", ["bidaf/exact_match", "fastqa/weissenborn"])
def test_learns_its_training_data(name, tmp_path):
    overrides = {
        PRETRAINED: None,
        "model.text_field_embedder.token_embedders.tokens.embedding_dim": 24,
        "model.text_field_embedder.hidden_size": 24,
        "model.text_field_embedder.dropout": 0,
        "model.null_token": True,
        "dataset_reader.filters": {},
        "data_loader.batch_size": 15,
        "trainer.optimizer": {"type": "fused_adam", "lr": 0.02},
        "trainer.learning_rate_scheduler": None,
        "trainer.checkpointer": None,
        "trainer.num_epochs": 70,
    }
    assert metrics(train(name, tmp_path / "run", overrides))["best_validation_f1"] > 90


def test_the_best_reader_fine_tunes_with_unanswerable_questions(tmp_path):
    small = {"model.text_field_embedder.hidden_size": 40, "model.hidden_size": 16}
    first = train("best", tmp_path / "first", small)
    overrides = small | {
        "fine_tune_from": str(first / "model.tar.gz"),
        "dataset_reader.filters.answerable_per_unanswerable": 6,
        "data_loader.batch_size": 15,
        "trainer.optimizer.lr": 0.02,
        "trainer.learning_rate_scheduler": None,
        "trainer.checkpointer": None,
        "trainer.num_epochs": 30,
    }
    second = train("best_squad2", tmp_path / "second", overrides)
    archive = load_archive(second / "model.tar.gz")
    seen = [example for example in read_examples(DATA) if not example.label]
    predictor = Predictor.from_archive(archive)
    assert {predictor.predict(each.question, each.passage)["answer"] for each in seen} == {""}
    assert metrics(second)["best_validation_f1"] > 100 * len(seen) / 15 + 10


def test_one_key_switches_both_readers_to_nltk(tmp_path):
    require_nltk()
    run = train("bidaf/exact_lemma", tmp_path / "run", {"dataset_reader.annotator.type": "nltk"})
    archive = load_archive(run / "model.tar.gz")
    for reader in (archive.dataset_reader, archive.validation_dataset_reader):
        assert type(reader.annotator).__name__ == "NltkAnnotator"


def qanet_encoder(blocks):
    sizes = ("input_dim", "hidden_dim", "attention_projection_dim", "feedforward_hidden_dim")
    counts = {"num_blocks": blocks, "num_convs_per_block": 1, "num_attention_heads": 2}
    return {"type": "qanet_encoder", "conv_kernel_size": 3, **dict.fromkeys(sizes, 8), **counts}


QANET = {
    "type": "qanet",
    "text_field_embedder": {  # AllenNLP's basic one
        "token_embedders": {
            "tokens": {"type": "word_vectors", "embedding_dim": 8},
            "exact_match": {"type": "values"},
            "pos": {"type": "pos"},
        }
    },
    "num_highway_layers": 1,
    "phrase_layer": qanet_encoder(1),
    "matrix_attention_layer": {"type": "dot_product"},
    "modeling_layer": qanet_encoder(2),
}


@pytest.mark.parametrize("overrides", [{}, {"model": QANET}], ids=["bidaf", "qanet"])
def test_stock_models_take_our_features_from_a_config_alone(overrides, tmp_path):
    import_module_and_submodules("allennlp_models.rc")
    run = train("stock/bidaf_features", tmp_path / "run", overrides)
    assert metrics(run)["training_examples"] == 13
    archive = load_archive(run / "model.tar.gz")
    assert type(archive.model).__module__.startswith("allennlp_models")
    predictor = Predictor.from_archive(archive, "reading_comprehension")
    line = json.loads(json.dumps(predictor.predict(QUESTION, PASSAGE), allow_nan=False))
    assert line["best_span_str"] in PASSAGE
    # Neither name is in the vocabulary, so only the match feature tells these questions apart.
    first, second = (predictor.predict(f"Is it {name}?", PASSAGE) for name in ("Lind", "Lund2"))
    assert first["span_start_logits"] != second["span_start_logits"]
