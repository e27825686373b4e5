"""Each kind of network and of feature gives the model's own answers, through windows too."""

import pytest
import torch
from allennlp.data import TokenIndexer

from qafeatures.data.indexer import FeatureIndexer
from qafeatures.errors import SetupError
from qafeatures.features.catalogue import CLASSES
from qafeatures.features.pair import PairFeature
from qafeatures.runtime.reader import Reader
from tests.tiny import PRETRAINED, config
from tests.training.export.parity import assert_export_equals_model

SMALL = {"model.windows.size": 40, "model.windows.overlap": 10}


def has_digit(text):
    return [any(map(str.isdigit, word)) for word in text.words]


@TokenIndexer.register("word_length")
class WordLength(FeatureIndexer):
    def values(self, text, vocabulary):
        return [len(word) / 5 for word in text.words]


@PairFeature.register("by_chance")
class ByChance(PairFeature):
    def get_output_dim(self):
        return 1

    def forward(self, passage, question):
        scale = 9 if passage.vectors.sum() > 0 else 1
        return tuple(scale * side.vectors[..., :1] for side in (passage, question))


def test_the_layered_model_with_every_built_in_feature(tmp_path):
    (tmp_path / "names.txt").write_text("Ines Marr\nHolm\n")
    plus = (
        "features.lemma_match() + features.pos() + features.entity(4) + features.pipeline_tags(4)"
        " + features.characters(4) + features.aligned() + features.precomputed('mine')"
        f" + features.gazetteer('names', '{tmp_path / 'names.txt'}') + features.fusion('project')"
        " + features.shuffled(features.term_frequency()) + features.built_in('rare_match')"
        " + features.built_in('relation') + features.built_in('chunk_edges')"
    )
    params = config("readers/trunk", SMALL | {"model.hidden_size": 8}, plus)
    kinds = {each["type"] for each in params["dataset_reader"]["token_indexers"].as_dict().values()}
    assert kinds | {"term_frequency"} == set(CLASSES)
    reader = assert_export_equals_model(params, tmp_path)
    assert reader.manifest.own.modules == []
    (tmp_path / "names.txt").unlink()
    request = {"question": "Who?", "context": "Ines Marr rowed.", "features": {"mine": []}}
    assert Reader(reader.folder)(request) == reader(request)
    graph = (reader.folder / "read.onnx").read_bytes()
    assert b"qafeatures" not in graph and b"site-packages" not in graph


def test_smiths_bidaf_with_a_users_feature_and_a_stock_one(tmp_path):
    plus = """features.add('length', {type: 'word_length'}) + features.add(
        'letters',
        {type: 'characters', min_padding_length: 3},
        {type: 'character_encoding', embedding: {embedding_dim: 3, vocab_namespace:
         'token_characters'}, encoder: {type: 'boe', embedding_dim: 3}})"""
    plus += f" + features.own('{__name__}:has_digit')"
    params = config("bidaf/exact_match", SMALL, plus)
    reader = assert_export_equals_model(params, tmp_path, [__name__])
    assert sorted(reader.manifest.own.features) == ["length", "letters"]
    assert __name__ in reader.manifest.own.modules
    assert Reader(reader.folder)("Who?", "Ann rowed.") == reader("Who?", "Ann rowed.")


def test_seos_bidaf_with_trained_vectors_and_no_null_token(tmp_path):
    keys = {"model.form": "seo", "model.null_token": False, PRETRAINED: None}
    keys["model.text_field_embedder.token_embedders.tokens.embedding_dim"] = 8
    reader = assert_export_equals_model(config("bidaf/baseline", SMALL | keys), tmp_path)
    assert reader.manifest.vectors is None


def test_fastqa_with_a_shuffled_pair_feature(tmp_path):
    keys = {"dataset_reader.lowercase": True, "dataset_reader.drop_punctuation": True}
    plus = "features.shuffled(features.weighted_match())"
    reader = assert_export_equals_model(config("fastqa/weissenborn", SMALL | keys, plus), tmp_path)
    assert reader.manifest.conditional_end
    passage = "so " * 5000  # longer than the stretch over which the model scores ends at once
    assert reader("Who?", passage)["end"] <= len(passage)


def test_a_module_that_branches_on_values_is_refused_and_leaves_nothing(tmp_path):
    params = config("bidaf/baseline", plus="features.add_pair('mine', {type: 'by_chance'})")
    with torch.no_grad(), pytest.raises(SetupError, match="must not branch"):
        assert_export_equals_model(params, tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["run"]
